"""Registers each op of a library with PyTorch's dispatcher."""

import os
import threading
import warnings
import zlib
from functools import partial
from typing import Any

import torch

from .._frameworks import allocate_like
from .._library import Library, find_library
from .._op import Op
from .._registry import Parameter
from .._status import Error, Status
from ._autograd import Gradient

Path = str | os.PathLike[str] | None

_NUMBERS = {"bool": "bool", "f32": "float", "f64": "float"}
_lock = threading.Lock()
_namespaces: dict[str, str] = {}  # By the library's path.
_registrations: list[torch.library.Library] = []  # PyTorch forgets the ops of one that is freed.


def load(path: Path = None) -> Any:
    """The ops of a build, as a namespace of torch.ops. The first that is loaded is torch.ops.indexsmith."""
    return getattr(torch.ops, _namespace_of(None if path is None else os.fspath(path)))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _namespace_of(path: str | None) -> str:
    with _lock:
        if (known := _namespaces.get(path or "")) and (not path or os.path.isabs(path)):
            return known
        found = find_library(path)
        found = os.path.realpath(found) if os.sep in found else found
        if found not in _namespaces:
            namespace = f"indexsmith_{zlib.crc32(os.fsencode(found)):08x}" if _namespaces else "indexsmith"
            _register(Library(found), namespace)
            _namespaces[found] = namespace
        _namespaces[path or ""] = _namespaces[found]
        return _namespaces[found]


def _register(library: Library, namespace: str) -> None:
    registration = torch.library.Library(namespace, "FRAGMENT")
    _registrations.append(registration)
    for op in library.ops.values():
        name = f"{namespace}::{op.name}"
        registration.define(_schema(op), tags=(torch.Tag.pt2_compliant_tag,))
        for device in ("CPU", "CUDA"):
            registration.impl(op.name, partial(_kernel, op, False), device)
        torch.library.register_fake(name, partial(_kernel, op, True), lib=registration)
        gradient = Gradient(op, library, getattr(torch.ops, namespace))
        torch.library.register_autograd(
            name, gradient.backward, setup_context=gradient.remember, lib=registration
        )


def _schema(op: Op) -> str:
    signature = op._signature
    types = {parameter.name: _type_of(parameter) for parameter in signature.inputs}
    types |= {size: "SymInt[]" if is_variadic else "SymInt" for size, is_variadic in signature.sizes.items()}
    types |= dict.fromkeys(signature.types, "ScalarType")
    arguments = [
        f"{types[name]} {name}"
        if name in signature.required
        else f"{types[name]}? {name}=None"
        if name in types
        else f"bool {name}=True"
        for name in signature.names
    ]
    return f"{op.name}({', '.join(arguments)}) -> ({', '.join(['Tensor'] * len(signature.outputs))})"


def _type_of(parameter: Parameter) -> str:
    if parameter.kind == "tensor":
        return "Tensor"
    if parameter.type_variable:
        return "Scalar"
    return "SymInt" if parameter.kind == "size" else _NUMBERS.get(parameter.dtype or "", "int")


def _kernel(op: Op, is_fake: bool, *args: Any) -> Any:
    """It changes no argument: an inout one is copied first. An output that is left out comes back empty."""
    signature = op._signature
    values = dict(zip(signature.names, args, strict=False))
    like = next(value for value in args if isinstance(value, torch.Tensor))
    for output in signature.outputs:
        if "inout" in output.flags:
            values[output.name] = values[output.name].clone(memory_format=torch.contiguous_format)
    signature.add_outputs(values, partial(allocate_like, like), are_symbols=is_fake)
    if not is_fake:
        _run(op, like, values)
    results = [values[p.name] if p.name in values else like.new_empty(0) for p in signature.outputs]
    return results[0] if len(results) == 1 else tuple(results)


def _run(op: Op, like: Any, values: dict[str, Any]) -> None:
    """Copies the inputs whose layout the library refuses: PyTorch's users have little say in that."""
    try:
        op._run_beside(like, values)
    except Error as error:
        tensors = {name: value for name, value in values.items() if isinstance(value, torch.Tensor)}
        copied = []
        if error.status == Status.UNSUPPORTED:  # The axes that are reduced must be evenly spaced.
            copied = [name for name, tensor in tensors.items() if not tensor.is_contiguous()]
        elif error.status == Status.MISALIGNED:  # Weights that are mapped from a checkpoint may lie anywhere.
            copied = [name for name, tensor in tensors.items() if tensor.data_ptr() % tensor.element_size()]
            cause = (
                "indexsmith copies a misaligned tensor for each call. Clone it once: p.data = p.data.clone()"
            )
            warnings.warn(cause, stacklevel=1)
        if not copied:
            raise
        _run(
            op,
            like,
            values | {name: tensors[name].clone(memory_format=torch.contiguous_format) for name in copied},
        )
