"""Tells a spec's author what the generator makes of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..codegen.archs import cpu_arch_names
from ..codegen.cpu import RUN
from ..codegen.descriptors import Tables
from ..codegen.render import render
from ..ir.expressions import Affine, Axis, IdKey, Integer, Load, axes_of, names_read
from ..ir.op import Op
from ..ir.packed import PackedDType
from ..schedule.accesses import Accesses, Lanes
from ..schedule.decoders import lower_decoder
from ..schedule.stage import Stage
from ..schedule.turns import local_temporaries
from .lowered import LoweredOp
from .spelling import Speller, plain_names

_SCHEDULES = {
    "map": "map",
    "gather": "gather",
    "segment_reduce": "segment reduce, in leaves of 128 terms",
    "scatter_reduce": "scatter reduce: a stable sort of the ids, then a segment reduce",
    "row_reduce": "row reduce",
    "column_reduce": "column reduce, in leaves of 128 terms",
    "scatter": "scatter with no sort, since no element has two terms",
    "search": "search of the offsets, once for each term",
    "unique": "touched rows: a stable sort of the ids, then a turn for each distinct one",
    "turn_reduce": "reduce of the turn's terms, in leaves of 128",
    "audit": "audit, only with ctx.faults",
}


@dataclass(frozen=True)
class _StageText:
    title: str
    text: str
    accesses: list[tuple[str, str]]
    notes: list[str]


def explain(lowered: LoweredOp) -> str:
    op, schedule = lowered.op, lowered.schedule
    has_atomics = any(lowering.has_atomics for lowering in lowered.lowerings)
    stages, local = [], local_temporaries(schedule.stages, op.args)
    for at, (stage, accesses) in enumerate(zip(schedule.stages, lowered.accesses, strict=True)):
        if stage.route != "atomic":
            words = Speller(op, stage, next((later for later in schedule.stages[at:] if later.line), stage))
            stages.append(_describe(op, stage, accesses, words, has_atomics))
            if stage.loop and stage.target and stage.target.tensor not in (*op.args, *local):
                stages[-1].notes.append(
                    "Slow path: a later visit reads this, so it has room for a turn of each id."
                )
    return render(
        "explanation.txt.j2",
        op=op,
        schedule=schedule.name,
        stages=stages,
        width=max(len(label) for stage in stages for label, _ in stage.accesses),
        archs=cpu_arch_names(),
        prototype=render("args.h.j2", op=op, tables=Tables(op, schedule, lowered.accesses)),
    )


def explain_dtype(dtype: PackedDType) -> str:
    decoder, used = lower_decoder(dtype, RUN), names_read(dtype.decoder.lines[0].value)
    in_vectors = {window.name.rpartition("_")[0] for window in decoder.windows if not window.is_shared}

    def manner(name: str) -> str:
        if name in decoder.scattered:
            return "read element by element, which is a slow path"
        if name in in_vectors:
            return "read in vectors"
        return f"read once for {RUN} values" if name in used else "unused"

    fields = [(part, manner(part.name)) for part in dtype.fields]
    width = max(len(part.name) for part in dtype.fields)
    return render("dtype_explanation.txt.j2", dtype=dtype, fields=fields, width=width)


def _describe(op: Op, stage: Stage, accesses: Accesses, words: Speller, has_atomics: bool) -> _StageText:
    title = _SCHEDULES[stage.schedule]
    if stage.route == "ordered" and has_atomics:
        title += " (or a GPU's atomics, with ctx.allow_atomics)"
    if stage.loop:
        title = f"{'in the same visit' if stage.place else 'in a new visit to each row'}: {title}"
    if not stage.target or not stage.has_kernels:
        return _StageText(title, plain_names(stage.text), [], [])
    lanes, fold = accesses.lanes, stage.fold
    steps = (*accesses.term_steps, *accesses.store_steps)
    loads = list(dict.fromkeys(step.node for step in steps if isinstance(step.node, Load)))
    if lanes.is_outer:
        title += f"; subscripts are worked out once for several {words.axis(lanes.axis)}"
    elif lanes.axis:
        title += f"; vectors run along {words.axis(lanes.axis)}"
    else:
        title += "; no axis can run in vectors"
    if lanes.in_rows or (fold and lanes.axis in fold.groups):
        title += " only where the indices have a stride of 0 along it"
        lanes = replace(lanes, axis=None)
    rows = [(words.spell(load), f"read {_manner(words, load, lanes)}") for load in loads]
    if accesses.key and fold:
        role = "each term's segment" if isinstance(fold.key, IdKey) else "offsets"
        rows.insert(0, (words.spell(accesses.key), f"the key: {role}"))
    rows.append((words.spell(stage.target), f"written {_manner(words, stage.target, lanes)}"))
    return _StageText(title, plain_names(stage.text), rows, list(_notes(op, stage, words, lanes, loads)))


def _notes(op: Op, stage: Stage, words: Speller, lanes: Lanes, loads: list[Load]) -> Iterator[str]:
    if absorbed := [name for name in stage.absorbed if "__" not in name]:
        yield f"Worked out here, and not stored: {', '.join(absorbed)}."
    for name in dict.fromkeys(load.tensor for load in loads if load.tensor in op.args):
        packed = [dtype for dtype in op.dtypes_of(op.tensors[name].type) if isinstance(dtype, PackedDType)]
        if packed:
            yield f"Where {name} is packed, its values are decoded as they are read."
        for dtype in (dtype for dtype in packed if lower_decoder(dtype, RUN).scattered):
            yield f"Slow path: {dtype.name} reads some of a block element by element."
    if stage.split:
        size, divisor = stage.split.size, stage.split.divisor
        yield f"Where {size} is no multiple of {divisor}, the rest takes a second pass."
    fold = stage.fold
    last = fold.axis if fold and not fold.key else next(reversed(stage.axes), None)
    blocking = [load for load in loads if any(last in axes_of(index) for index in load.indices)]
    if blocking and lanes.axis != last and not (fold and last in fold.groups):
        culprit, axis = words.spell(blocking[0]), words.axis(last)
        yield f"Slow path: a subscript of {culprit} is worked out anew along {axis}, not in vectors."
    for load in loads if lanes.axis and not lanes.is_outer else ():
        if lanes.vary(load) and not _is_contiguous(load, lanes):
            yield f"Slow path: the elements that a vector takes from {words.spell(load)} are not adjacent."


def _is_contiguous(load: Load, lanes: Lanes) -> bool:
    *outer, last = load.subscripts
    if isinstance(last, Affine):
        last = next(
            (
                a
                for a, step in zip(last.axes, last.steps, strict=True)
                if a.size == lanes.axis and step == Integer(1)
            ),
            last,
        )
    return last == Axis(str(lanes.axis)) and not any(lanes.axis in axes_of(part) for part in outer)


def _manner(words: Speller, load: Load, lanes: Lanes) -> str:
    """For a dense tensor. Other strides are found at run time."""
    is_tested = not all(index.is_proved for index in load.indices)
    indirect = ", through an index" + " that needs no test" * (not is_tested) if load.indices else ""
    if not lanes.axis or (lanes.is_outer and lanes.vary(load)):
        return f"element by element{indirect}"
    if lanes.is_outer:
        return f"once for several {words.axis(lanes.axis)}{indirect}"
    if not lanes.vary(load):
        return f"once a row{indirect}"
    if not _is_contiguous(load, lanes):
        return f"element by element, unless it is adjacent along {words.axis(lanes.axis)}{indirect}"
    last = load.subscripts[-1]
    is_shifted = isinstance(last, Affine) and last.start != Integer(0)
    return f"contiguously, in vectors{' (on a GPU, if the shift leaves them aligned)' * is_shifted}{indirect}"
