"""What a Function does with tensors, where autograd, autocast or a compiler takes part."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch.autograd import forward_ad

from .. import _abi
from .._function import FUNCTIONS
from ._autograd import is_transformed
from ._custom_op import CustomOp
from ._derivatives import scalar_error
from ._namespaces import NAMESPACES, call
from ._ops import constant, namespace_of_op

_DTYPES = {name: getattr(torch, long_name) for name, (_, _, long_name) in _abi.DTYPES.items()}


class _Target(NamedTuple):
    """The custom op of a Function."""

    namespace: str
    name: str
    names: tuple[str, ...]  # Of its arguments, of which the first are required.
    required: int
    kinds: tuple[str, ...]  # "tensor", "dtype" or "other"
    defaults: tuple[Any, ...]
    switches: tuple[int | None, ...]  # The argument that leaves each output out. Empty if there is none.


@cache
def _find_target(key: str) -> _Target:
    function = FUNCTIONS[key]
    signature = function._load()._signature
    switches = {output: signature.names.index(switch) for output, switch in signature.switches.items()}
    return _Target(
        namespace_of_op(*function._find()),
        function.__name__,
        signature.names,
        len(signature.required),
        tuple(
            "tensor" if name in signature.shapes.tensors else "dtype" if name in signature.types else "other"
            for name in signature.names
        ),
        signature.defaults,
        tuple(switches.get(output.name) for output in signature.outputs) if switches else (),
    )


@constant
def _target_fields(key: str) -> tuple[Any, ...]:
    return tuple(_find_target(key))


def _as_number(op: str, name: str, value: torch.Tensor) -> Any:
    """It stays a tensor for the one derivative that a number can have: the first, in eager reverse mode."""
    is_recorded = value.requires_grad and torch.is_grad_enabled()
    if torch.compiler.is_dynamo_compiling():
        is_lost = is_recorded
    else:
        is_lost = is_transformed() and value.is_floating_point() and (is_recorded or _may_have_tangent(value))
    if is_lost:
        raise scalar_error(op, name)
    return value if is_recorded else value.item()


def _may_have_tangent(value: torch.Tensor) -> bool:
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(value)
    return is_wrapped or forward_ad.unpack_dual(value).tangent is not None


def _call_target(target: tuple[Any, ...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Answers NotImplemented for arguments that the custom op lacks, such as outputs and NumPy arrays."""
    namespace, name, names, required, kinds, defaults, switches = target
    given = len(args)
    if given > len(names) or (kwargs and any([key not in names[given:] for key in kwargs])):
        return NotImplemented
    values = [*args, *[kwargs.get(names[at], defaults[at]) for at in range(given, len(names))]]
    for at, value in enumerate(values):
        if value is None:
            if at < required:
                return NotImplemented
        elif kinds[at] == "tensor":
            if not isinstance(value, (torch.Tensor, torch.fx.Proxy)):
                return NotImplemented
        elif kinds[at] == "dtype" and isinstance(value, str):
            values[at] = _DTYPES.get(value, value)
        elif isinstance(value, torch.Tensor):
            values[at] = _as_number(name, names[at], value)
    result = call(namespace, name, *values)
    if not switches:
        return result
    if len(switches) == 1:
        return result if values[switches[0]] else None
    return tuple(
        [result[at] if switches[at] is None or values[switches[at]] else None for at in range(len(switches))]
    )


def call_traced(key: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """torch.compile reads this function's code."""
    result = _call_target(_target_fields(key), args, kwargs)
    return _call_outside_graph(key, args, kwargs) if result is NotImplemented else result


def _call_outside_graph(key: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    reason = "an op that is given its outputs, or arguments that it lacks, cannot be part of a graph"
    return torch.compiler.disable(FUNCTIONS[key]._call_slowly, reason=reason)(args, kwargs)


def caller_on_tensors(key: str) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
    return partial(_call_target, tuple(_find_target(key)))


def recorder_of(key: str) -> Callable[..., Any] | None:
    """None for an in-place form, or an op that may leave an output out. Those need `_call_target`."""
    target = _find_target(key)
    form = NAMESPACES[target.namespace]._form(target.name)
    return form.record if isinstance(form, CustomOp) and not target.switches else None
