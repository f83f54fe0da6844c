"""Tells a spec's author what the generator makes of it."""

from dataclasses import dataclass, replace

from ..codegen.archs import cpu_arch_names
from ..codegen.descriptors import Tables
from ..codegen.render import render
from ..ir.expressions import Axis, Expr, IdKey, Index, Load, axes_of, walk
from ..schedule.accesses import Accesses
from ..schedule.stages import Stage
from .lowered import LoweredOp

_SCHEDULES = {
    "map": "map",
    "gather": "gather",
    "segment_reduce": "segment reduce, in leaves of 128 terms",
    "scatter_reduce": "scatter reduce: a stable sort of the ids, then a segment reduce",
    "row_reduce": "row reduce",
    "audit": "audit, only with ctx.faults",
}


@dataclass(frozen=True)
class _StageText:
    title: str
    text: str
    accesses: list[tuple[str, str]]


def explain(lowered: LoweredOp) -> str:
    op, schedule = lowered.op, lowered.schedule
    has_atomics = any(lowering.has_atomics for lowering in lowered.lowerings)
    stages = [
        _describe(stage, accesses, has_atomics)
        for stage, accesses in zip(schedule.stages, lowered.accesses, strict=True)
        if stage.route != "atomic"
    ]
    return render(
        "explanation.txt.j2",
        op=op,
        schedule=schedule.name,
        stages=stages,
        width=max(len(label) for stage in stages for label, _ in stage.accesses),
        archs=cpu_arch_names(),
        prototype=render("args.h.j2", op=op, tables=Tables(op, schedule, lowered.accesses)),
    )


def _describe(stage: Stage, accesses: Accesses, has_atomics: bool) -> _StageText:
    title = _SCHEDULES[stage.schedule]
    if stage.route == "ordered" and has_atomics:
        title += " (or a GPU's atomics, with ctx.allow_atomics)"
    if not stage.target:
        return _StageText(title, stage.text, [])
    lanes = accesses.lanes.axis
    title += f"; vectors run along {lanes.lower()}" if lanes else "; no axis can run in vectors"
    if accesses.lanes.in_rows or (accesses.key and lanes in axes_of(accesses.key)):
        title += " only where the indices have a stride of 0 along it"
        accesses = replace(accesses, lanes=replace(accesses.lanes, axis=None))
    steps = (*accesses.term_steps, *accesses.store_steps)
    loads = dict.fromkeys(step.node for step in steps if isinstance(step.node, Load))
    rows = [(_spell(load), f"read {_manner(load, accesses)}") for load in loads]
    if accesses.key and stage.fold:
        is_ids = isinstance(stage.fold.key, IdKey)
        rows.insert(0, (_spell(accesses.key), "the key: " + ("each term's segment" if is_ids else "offsets")))
    rows.append((_spell(stage.target), f"written {_manner(stage.target, accesses)}"))
    return _StageText(title, stage.text, rows)


def _manner(load: Load, accesses: Accesses) -> str:
    """For a dense tensor. Other strides are found at run time."""
    indirect = ", through an index" if load.indices else ""
    if not accesses.lanes.axis:
        return f"element by element{indirect}"
    if not accesses.lanes.vary(load):
        return f"once a row{indirect}"
    is_last = [number for number, part in enumerate(load.subscripts) if accesses.lanes.axis in axes_of(part)]
    if is_last == [len(load.subscripts) - 1]:
        return f"contiguously, in vectors{indirect}"
    return f"element by element, unless it is stored with {accesses.lanes.axis} innermost{indirect}"


def _spell(node: Expr) -> str:
    match node:
        case Load(tensor=name, subscripts=subscripts):
            return f"{name.partition('__')[0]}[{', '.join(map(_spell, subscripts))}]"
        case Index(value=value):
            return _spell(value)
        case Axis(size=size):
            return size.lower()
    loads = [part for part in walk(node) if isinstance(part, Load)]
    inner = {part for load in loads for index in load.indices for part in walk(index)}
    parts = dict.fromkeys(
        _spell(load) if not load.indices else f"{load.tensor}[...]" for load in loads if load not in inner
    )
    return f"f({', '.join(parts or map(str.lower, axes_of(node)))})"
