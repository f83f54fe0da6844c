"""Gives each source of ops its namespace: a library's file, some specs, or the shipped specs."""

import os
import zlib
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from .._generator import generator
from .._library import Library
from .._loader import find_library, has_default_library
from .._on_demand import build_missing_cells, shipped_op
from .._op import Op
from ._namespaces import NAMESPACES, Namespace, lock

Path = str | os.PathLike[str] | None
_Function = TypeVar("_Function", bound=Callable[..., Any])

_by_stamp: dict[tuple[str | None, str], str] = {}  # By the path as it was given, and the stamp of its file.
_by_handle: dict[
    int, tuple[str, Library]
] = {}  # The dynamic linker gives one handle for all paths to a file.
_by_specs: dict[object, str] = {}  # None stands for the shipped ones.


def constant(function: _Function) -> _Function:
    """As torch.compiler.assume_constant_result, which takes seconds to import the compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def load(path: Path = None) -> Any:
    """The ops that a file holds now, as a namespace of torch.ops. The first is torch.ops.indexsmith.

    With no path and no library at hand, they are the shipped ops, built on demand.
    """
    name = None if path is None else os.fspath(path)
    return getattr(torch.ops, namespace_of_file(name, stamp_of(name)))


@constant
def stamp_of(path: str | None) -> str:
    """Tells one build at a path from the next. It is empty if there is none."""
    if path is None and not has_default_library():
        return ""
    try:
        status = os.stat(find_library(path))
    except OSError:
        return ""
    return f"{status.st_dev}:{status.st_ino}:{status.st_mtime_ns}"


@constant
def namespace_of_file(path: str | None, stamp: str) -> str:
    """Looks at the file only if this stamp is new, so a module keeps its code through a rebuild."""
    if (path, stamp) not in _by_stamp:
        with lock:
            is_on_demand = path is None and not has_default_library()
            name = (
                _of_shipped_specs() if is_on_demand else _of_library(Library(path), is_default=path is None)
            )
            # If the file is deleted, the code that was last loaded from it still serves.
            _by_stamp[path, stamp] = _by_stamp[path, ""] = name
    return _by_stamp[path, stamp]


def namespace_of_op(op: Op, origin: object) -> str:
    """As a Function has them."""
    with lock:
        if isinstance(origin, Library):
            return _of_library(origin, is_default=True)
        if origin is None:
            return _of_shipped_specs()
        with generator("project.on_demand") as on_demand:
            name = f"indexsmith_{on_demand.key_of_specs(origin)}"
        return name if name in NAMESPACES else Namespace(name, op._siblings.get).name


def _of_shipped_specs() -> str:
    if None not in _by_specs:
        _by_specs[None] = Namespace(_new_name(""), shipped_op).name
    return _by_specs[None]


def _of_library(library: Library, is_default: bool) -> str:
    handle = library._dll._handle
    if handle not in _by_handle:
        namespace = Namespace(_new_name(os.path.realpath(library._path)), library.ops.get)
        namespace._register_all(library.ops)
        _by_handle[handle] = namespace.name, library
    name, first = _by_handle[handle]
    if is_default:
        build_missing_cells(first)
        NAMESPACES[name]._find = lambda op: first.ops.get(op) or shipped_op(op)
    return name


def _new_name(path: str) -> str:
    """An exported program names its ops, so a path gives the same name in every process."""
    name = f"indexsmith_{zlib.crc32(os.fsencode(path)):08x}" if "indexsmith" in NAMESPACES else "indexsmith"
    return f"{name}_{len(NAMESPACES)}" if name in NAMESPACES else name
