"""Ops with no built library. Their registry is built first, and then each cell when a call needs it."""

import sys
from collections.abc import Callable, Collection
from functools import cache, partial
from itertools import count, takewhile
from typing import Any

from ._arrays import ON_CPU
from ._generator import generator
from ._library import Library
from ._loader import has_default_library
from ._op import Op, Types
from ._registry import Cell

Specs = tuple[Any, ...]  # The generator's SpecFiles: an op's, and then those of its gradient ops.


def described_ops(specs: Specs, derivative: str = "") -> dict[str, Op]:
    """The first is the first spec's, or else the derivative."""
    with generator("project.on_demand") as on_demand:
        ops = Library(on_demand.description_of(specs, derivative)).ops
    for op in ops.values():
        op._runner, op._dtype_files = cache(partial(_build_cell, specs, derivative)), specs[0].dtypes
    return ops


def with_derivatives(find: Callable[[str], Op | None], name: str) -> Op | None:
    """Also finds `f_backward` and `f_jvp`, for any op `f`."""
    if op := find(name):
        return op
    with generator("derivatives.names") as names:
        parts = names.parts_of(name)
    forward = with_derivatives(find, parts.forward) if parts else None
    has_derivatives = forward and any("differentiable" in p.flags for p in forward.parameters.values())
    return _derivative(forward, name) if forward and has_derivatives else None


def derivative_name(op: Op, kind: str, outputs: Collection[str], inputs: Collection[str]) -> str:
    with generator("derivatives.names") as names:
        return str(names.partial_name(op.name, kind, list(op.parameters), outputs, inputs))


@cache
def _derivative(forward: Op, name: str) -> Op:
    texts = takewhile(bool, map(forward._struct.specs.__getitem__, count()))
    with generator("project.on_demand") as on_demand:
        specs = tuple(on_demand.SpecFile(f"<{forward.name}>", text, forward._dtype_files) for text in texts)
    return described_ops(specs, name)[name]


def _cell_for(op: Op, types: Types, device: str) -> Cell | None:
    cells = (cell for cell in op.cells if cell.device == device)
    return next((c for c in cells if types <= set(zip(op.type_variables, c.types, strict=True))), None)


def _build_cell(specs: Specs, derivative: str, op: Op, types: Types, gpu: int) -> Op:
    """If the op takes no such types, the description's own refusal says why."""
    cell = _cell_for(op, types, "cpu")
    if not cell:
        return op
    major, minor = (0, 0) if gpu == ON_CPU else sys.modules["torch"].cuda.get_device_capability(gpu)
    with generator("project.on_demand") as on_demand:
        wanted = on_demand.Cell(op.name, cell.types, 10 * major + minor)
        return Library(on_demand.library_of(specs, derivative, wanted)).ops[op.name]


def shipped_index() -> Any:
    with generator("project.on_demand") as on_demand:
        return on_demand.shipped_ops()


_described: dict[str, Op] = {}


def shipped_op(name: str) -> Op | None:
    if name not in _described and (entry := shipped_index().get(name)):
        with generator("project.on_demand") as on_demand:
            specs = on_demand.shipped_specs(entry["files"])
        for op in described_ops(specs).values():
            _described.setdefault(op.name, op)
    return _described.get(name)


@cache
def default_library() -> Library | None:
    """The library at hand, if any. Cells that it lacks are built on demand."""
    return build_missing_cells(Library()) if has_default_library() else None


def build_missing_cells(library: Library) -> Library:
    for op in library.ops.values():
        op._runner = _own_or_shipped_cell
    return library


@cache
def _own_or_shipped_cell(op: Op, types: Types, gpu: int) -> Op:
    if _cell_for(op, types, "cpu" if gpu == ON_CPU else "cuda"):
        return op
    whole = with_every_cell(op)
    return whole._runner(whole, types, gpu) if whole is not op and whole._runner else op


def with_every_cell(op: Op) -> Op:
    """The shipped op that builds what this one lacks, or else this one."""
    shipped = shipped_op(op.name) if op._runner is _own_or_shipped_cell else None
    return shipped if shipped and (shipped.formula, shipped.parameters) == (op.formula, op.parameters) else op
