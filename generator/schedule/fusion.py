"""Works a temporary out where it is read, if that is faster than storing it. Its bits stay the same."""

from collections.abc import Sequence
from dataclasses import replace

from ..ir.bad_indices import is_bad_flag
from ..ir.expressions import (
    TRUE,
    Apply,
    Expr,
    Held,
    Load,
    SegmentOf,
    axes_of,
    folded_in,
    loads_in,
    rewrite,
    substitute,
    walk,
)
from ..ir.limits import LIMITS
from ..ir.op import Op
from ..ir.operators import OPERATORS, Result
from .stage import STORED, Stage, overwritten_with, sums_copies

# A stage that would outgrow these runs short of registers.
_MOST_LOADS, _MOST_STEPS = 10, 28
_LIGHT_LOADS = 2


def fuse(op: Op, stages: Sequence[Stage]) -> list[Stage]:
    """Maps go first, since they may stand between a reduction and its one reader."""
    result = list(stages)
    for is_fold in (False, True):
        at = 0
        while at < len(result):
            fused = _without_stage(op, result, at, is_fold)
            result, at = fused or result, at + (not fused)
    return result


def _without_stage(op: Op, stages: list[Stage], at: int, is_fold: bool) -> list[Stage] | None:
    producer = stages[at]
    target = producer.target
    if not target or target.tensor in op.args or producer.writes != TRUE or bool(producer.fold) != is_fold:
        return None
    if not producer.has_kernels or producer.schedule == "turn_reduce":
        return None
    readers = [number for number, stage in enumerate(stages) if target.tensor in stage.names_read]
    uses = sum(len(_uses(stages[number], target)) for number in readers if stages[number].target)
    if not readers or (is_fold and (len(readers) > 1 or any(s.fold for s in stages[at + 1 : readers[0]]))):
        return None
    result = list(stages)
    for number in readers:
        reader = stages[number]
        # Other turns may have updated what a line before the loop reads.
        crosses = reader.loop != producer.loop and producer.names_read.intersection(op.outputs)
        if sums_copies(op, reader) or crosses:
            return None
        new = _with_fold(producer, target, reader) if is_fold else _with_map(producer, target, reader, uses)
        if not new or not _fits(new) or not _keeps_its_inputs(op, producer, stages[at + 1 : number], new):
            return None
        result[number] = replace(new, absorbed=(*producer.absorbed, target.tensor, *reader.absorbed))
    return result[:at] + result[at + 1 :]


def _uses(reader: Stage, target: Load) -> list[Load]:
    return [
        load
        for load in loads_in(*reader.parts, *filter(None, [reader.target]))
        if load.tensor == target.tensor
    ]


def _with_map(producer: Stage, target: Load, reader: Stage, uses: int) -> Stage | None:
    value, fold = producer.value, reader.fold
    is_key = fold and fold.key_load and fold.key_load.tensor == target.tensor
    if is_key or any(isinstance(node, SegmentOf) for node in walk(value)):
        return None
    loops = {*reader.axes, *([fold.axis] if fold else [])} - {fold and fold.segment}
    is_repeated = uses > 1 or any(
        load.indices or loops - set(axes_of(load)) for load in _uses(reader, target)
    )
    if is_repeated and reader.target and not _is_light(value):
        return None

    def inlined(node: Expr) -> Expr:
        if not isinstance(node, Load) or node.tensor != target.tensor:
            return node
        own = substitute(value, dict(zip(axes_of(target), node.subscripts, strict=True)))
        return own if is_bad_flag(node) else Held(node.tensor, own)

    new = reader.changed(lambda root: rewrite(root, inlined))
    return None if fold and _has_lanes(reader) and not _has_lanes(new) else new


def _with_fold(producer: Stage, target: Load, reader: Stage) -> Stage | None:
    """The reader must be a map over the same elements, which then finishes the reduction."""
    if reader.fold or not reader.target or set(reader.axes) != set(producer.axes) or reader.target.indices:
        return None
    if (
        _uses(reader, target) != [target]
        or STORED in folded_in(producer.value)
        or reader.target.tensor in reader.names_read
    ):
        return None
    held = Held(target.tensor, producer.value)
    new = reader.changed(lambda root: rewrite(root, lambda node: held if node == target else node))
    indices = [index for load in loads_in(*new.parts) for index in load.indices]
    new = replace(new, fold=producer.fold, schedule=producer.schedule)
    is_picked = producer.fold and producer.fold.key and any(map(folded_in, indices))
    return None if is_picked or (_has_lanes(producer) and not _has_lanes(new)) else new


def _is_light(value: Expr) -> bool:
    """Whether working it out again costs about as much as reading it."""
    ops = [OPERATORS[node.op] for node in walk(value) if isinstance(node, Apply)]
    is_costly = any(op.result == Result.REAL or not op.is_exact for op in ops)
    loads = loads_in(value)
    in_indices = loads_in(*(index for load in loads for index in load.indices))
    return not is_costly and len(set(loads) - set(in_indices)) <= _LIGHT_LOADS


def _has_lanes(stage: Stage) -> bool:
    """Of a reduction: whether no index runs along the axis of its vectors."""
    assert stage.fold
    columns = (
        [axis for axis in stage.axes if axis not in stage.fold.groups]
        if stage.fold.key
        else [stage.fold.axis]
    )
    indices = (index for load in loads_in(*stage.parts) for index in load.indices)
    return not any(
        axis in axes_of(index) and (loads_in(index) or not index.is_proved)
        for index in indices
        for axis in columns[-1:]
    )


def _fits(stage: Stage) -> bool:
    nodes = {node for part in stage.parts for node in walk(part)}
    loads = loads_in(*stage.parts)
    steps = sum(isinstance(node, Apply) and OPERATORS[node.op].result != Result.BOOL for node in nodes)
    most_indices = max((len(load.indices) for load in loads), default=0)
    return (
        len(loads) <= _MOST_LOADS and steps <= _MOST_STEPS and most_indices <= LIMITS["indirect subscripts"]
    )


def _keeps_its_inputs(op: Op, producer: Stage, between: Sequence[Stage], reader: Stage) -> bool:
    """Whether what the producer read is still there when the reader needs it."""
    inputs = producer.names_read
    if any(stage.target and inputs & overwritten_with(op, stage.target.tensor) for stage in between):
        return False
    target = reader.target
    changed = inputs & overwritten_with(op, target.tensor) if target else set()
    loads = [load for load in loads_in(*reader.parts) if load.tensor in changed]
    return not changed or not (
        reader.fold or any(target and load.subscripts != target.subscripts for load in loads)
    )
