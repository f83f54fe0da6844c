"""Registers each op of a library with PyTorch's dispatcher."""

import os
import threading
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .._library import Library
from .._loader import find_library
from .._op import Op
from ._autograd import Gradient, autograd_kernel
from ._checked import CHECKED_OPS
from ._kernels import fake_kernel, kernel, schema_of

Path = str | os.PathLike[str] | None

_lock = threading.Lock()
_by_stamp: dict[tuple[str | None, str], str] = {}  # By the path as it was given, and the stamp of its file.
_by_handle: dict[int, str] = {}  # The dynamic linker gives one handle for all paths to a file.
_registrations: list[torch.library.Library] = []  # PyTorch forgets the ops of one that is freed.


def load(path: Path = None) -> Any:
    """The ops that a file holds now, as a namespace of torch.ops. The first is torch.ops.indexsmith."""
    name = None if path is None else os.fspath(path)
    return load_stamped(name, stamp_of(name))


def load_stamped(path: Path, stamp: str) -> Any:
    """Looks at the file only if this stamp is new, so a module keeps its code through a rebuild."""
    return getattr(torch.ops, _namespace_of(None if path is None else os.fspath(path), stamp))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def stamp_of(path: str | None) -> str:
    """Tells one build at a path from the next. It is empty if there is none."""
    try:
        status = os.stat(find_library(path))
    except OSError:
        return ""
    return f"{status.st_dev}:{status.st_ino}:{status.st_mtime_ns}"


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _namespace_of(path: str | None, stamp: str) -> str:
    with _lock:
        if (path, stamp) not in _by_stamp:
            library = Library(path)
            if library._dll._handle not in _by_handle:
                namespace = _new_namespace(os.path.realpath(find_library(path)))
                _register(library, namespace)
                _by_handle[library._dll._handle] = namespace
            # If the file is deleted, the code that was last loaded from it still serves.
            _by_stamp[path, stamp] = _by_stamp[path, ""] = _by_handle[library._dll._handle]
        return _by_stamp[path, stamp]


def _new_namespace(path: str) -> str:
    """An exported program names its ops, so a path gives the same name in every process."""
    name = f"indexsmith_{zlib.crc32(os.fsencode(path)):08x}" if _by_handle else "indexsmith"
    return f"{name}_{len(_by_handle)}" if name in _by_handle.values() else name


def _register(library: Library, namespace: str) -> None:
    registration, ops = torch.library.Library(namespace, "FRAGMENT"), getattr(torch.ops, namespace)
    _registrations.append(registration)

    def define(
        name: str, op: Op, extras: tuple[str, ...], run: Callable[..., Any], gradient: Gradient
    ) -> None:
        registration.define(name + schema_of(op, extras), tags=(torch.Tag.pt2_compliant_tag,))
        for device in ("CPU", "CUDA"):
            registration.impl(name, partial(run, op), device)
        fake = partial(fake_kernel, op, len(extras))
        torch.library.register_fake(f"{namespace}::{name}", fake, lib=registration)
        recording = autograd_kernel(getattr(ops, name).default, gradient)
        registration.impl(name, recording, "Autograd", with_keyset=True)

    for op in library.ops.values():
        define(op.name, op, (), kernel, Gradient(op, library, ops))
    for name, checked in CHECKED_OPS.items():
        if base := library.ops.get(checked.op):
            gradient = checked.gradient(base, library, ops, len(checked.extras))
            define(name, base, checked.extras, checked.kernel, gradient)
