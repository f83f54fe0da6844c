"""Restates one line as a stage, with the op's rule for bad indices applied."""

from dataclasses import dataclass, replace

from ..ir.bad_indices import bad_flag, is_bad, reached
from ..ir.dtypes import INDEX_DTYPES
from ..ir.expressions import (
    FALSE,
    TRUE,
    Apply,
    Axis,
    Expr,
    Folded,
    IdKey,
    Integer,
    Line,
    Load,
    OffsetKey,
    Reduce,
    ScalarValue,
    all_of,
    any_of,
    axes_of,
    folded_in,
    loads_in,
    negate,
    rewrite,
    select,
    substitute,
)
from ..ir.formula_printer import print_line
from ..ir.index_flow import checked
from ..ir.op import Op
from ..ir.order import is_row_reduce, largest_loads
from ..rewrites.counts import known_counts
from .stage import CARRIES, COUNT, LENGTH, STORED, EvenKey, Fold, Stage


@dataclass(frozen=True)
class FoldedLine:
    """A line in terms of what its fold leaves, before any rule for bad indices."""

    value: Expr
    adds: Expr
    fold: Fold | None = None
    unvisited: Expr = FALSE
    skips_empty: Expr = FALSE


def fold_line(op: Op, line: Line) -> FoldedLine:
    accumulable = "accumulable" in op.tensors[line.target.tensor].words
    adds: Expr = TRUE if line.adds else ScalarValue("accumulate") if accumulable else FALSE
    value, reduce = line.value, line.reduce
    if not reduce:
        return FoldedLine(value, adds)
    counts = all_of(*_passed(reduce.filters), negate(is_bad(reduce.term)))
    count = _count_of(reduce, counts)
    is_reached = any_of(*(all_of(*_passed(guards)) for node, guards in reached(value) if node == reduce))
    keeps = is_reached if reduce.keeps else FALSE
    result = _result(reduce, count, is_moved=op.moves_term(line))
    known: dict[Expr, Expr] = {reduce: result, **dict.fromkeys(known_counts(op), LENGTH)}
    value, keeps = (rewrite(e, lambda node: known.get(node, node)) for e in (value, keeps))
    fold = Fold(reduce.reducer, reduce.axis, reduce.key or _even_key(line, reduce), counts, reduce.term)
    unvisited = all_of(any_of(adds, keeps), Apply("eq", (count, Integer(0))))
    return FoldedLine(value, adds, fold, unvisited, TRUE if keeps == TRUE else adds)


def _count_of(reduce: Reduce, counts: Expr) -> Expr:
    """A fold is faster if it need not count its terms, as where all of them take part or none does."""
    if reduce.reducer in ("argmax", "argmin", "last") or reduce.axis in axes_of(counts):
        return COUNT
    return LENGTH if counts == TRUE else COUNT if reduce.key else select(counts, LENGTH, Integer(0))


def _even_key(line: Line, reduce: Reduce) -> EvenKey | None:
    """The columns are the axes that follow the terms in a large load."""
    if is_row_reduce(line):
        return None

    def columns(load: Load) -> set[str]:
        last = max(at for at, subscript in enumerate(load.subscripts) if reduce.axis in axes_of(subscript))
        return {axis for subscript in load.subscripts[last + 1 :] for axis in axes_of(subscript)}

    following = set().union(*map(columns, largest_loads(reduce)))
    return EvenKey(tuple(axis for axis in axes_of(line.target) if axis not in following))


def _passed(tests: tuple[Expr, ...]) -> list[Expr]:
    """A test that meets a bad index has no outcome."""
    return [part for test in tests for part in (negate(is_bad(test)), test)]


def line_stage(op: Op, name: str, line: Line) -> Stage:
    folded = fold_line(op, line)
    value, adds, bad = folded.value, folded.adds, is_bad(folded.value)
    # A temporary has no old value to keep.
    keeps = op.bad_index == "keep" and line.target.tensor in op.args
    keeps_bad = TRUE if keeps else adds
    writes = all_of(negate(folded.unvisited), negate(all_of(keeps_bad, bad)))
    plain = value if keeps_bad == TRUE else select(bad, Integer(0), value)
    stored = select(adds, Apply("add", (line.target, value)), plain)
    may_keep = bool(line.reduce and line.reduce.keeps) or (keeps and bad != FALSE)
    updates = line.adds or may_keep or "inout" in op.tensors[line.target.tensor].words
    return Stage(
        name=name,
        schedule=_schedule_of(op, line),
        text=print_line(line),
        axes=axes_of(line.target),
        target=line.target,
        writes=writes,
        value=stored,
        fold=folded.fold,
        skips_empty=folded.skips_empty,
        updates=updates,
        line=line,
    )


def atomic_stages(stage: Stage, line: Line) -> list[Stage]:
    """Another way to a plain sum over unsorted ids: clear the output, and add each term where it belongs."""
    fold, reduce = stage.fold, line.reduce
    if not fold or not isinstance(fold.key, IdKey) or fold.sort is None or fold.reducer != "sum":
        return []
    key, used = fold.key, (*axes_of(fold.counts), *axes_of(fold.term))
    if not reduce or line.value != reduce or reduce.default or reduce.keeps or key.segment in used:
        return []
    if line.target.indices or not isinstance(key.ids, Load) or fold.axis not in axes_of(key.ids):
        return []
    clear = Stage("clear", "map", "Clears the output for atomics.", stage.axes, line.target, TRUE, Integer(0))
    subscripts = tuple(key.index if s == Axis(key.segment) else s for s in line.target.subscripts)
    axes = tuple(fold.axis if axis == key.segment else axis for axis in stage.axes)
    writes = all_of(Apply("valid", (key.index,)), fold.counts)
    add = Stage(
        "atomic",
        "scatter_atomic",
        print_line(line),
        axes,
        Load(line.target.tensor, subscripts),
        writes,
        fold.term,
    )
    clears = [] if stage.skips_empty == TRUE else [replace(clear, skips_empty=stage.skips_empty)]
    return [replace(each, route="atomic") for each in (*clears, add)]


def _result(reduce: Reduce, count: Expr, is_moved: bool) -> Expr:
    """The reducer's value, from what the fold leaves."""
    result: Expr = STORED if is_moved else Folded("value", reduce.term)
    if reduce.reducer == "mean":
        result = Apply("mean", (result, count, CARRIES))
    elif reduce.reducer.startswith("arg"):
        result = Apply("sub", (COUNT, Integer(1)))
    if reduce.default is None and reduce.reducer not in ("mean", "max", "min"):
        return result  # The identity is what an empty reduction gives.
    return select(Apply("ne", (count, Integer(0))), result, reduce.default or Integer(0))


def _schedule_of(op: Op, line: Line) -> str:
    reduce = line.reduce
    if not reduce:
        is_indirect = any(
            not i.is_proved or loads_in(i) for load in loads_in(line.value) for i in load.indices
        )
        return "gather" if is_indirect else "map"
    match reduce.key:
        case OffsetKey():
            return "segment_reduce"
        case IdKey(ids=Load(name, (Axis(axis),))) as key if axis == reduce.axis and is_in_memory(op, key):
            return "segment_reduce" if "sorted" in op.tensors[name].words else "scatter_reduce"
        case IdKey():
            return "scatter_reduce"
    return "row_reduce" if is_row_reduce(line) else "column_reduce"


def flags_stage(op: Op, name: str, line: Line, stage: Stage) -> Stage:
    """Notes which elements of a line's target are bad as indices."""
    fallible = {earlier.target.tensor for earlier in op.lines[: op.lines.index(line)] if earlier.is_checked}
    folded = fold_line(op, line)
    bad = all_of(negate(folded.unvisited), is_bad(checked(folded.value, fallible)))
    fold = stage.fold if folded_in(bad) else None
    text = f"Notes where {line.target.tensor} is bad as an index."
    return Stage(
        name, stage.schedule if fold else "map", text, stage.axes, bad_flag(line.target), TRUE, bad, fold
    )


def without_fold(stage: Stage, fold: Fold) -> Stage:
    """A scatter whose elements have one term at most is a map, which stores where its index says."""
    assert isinstance(fold.key, IdKey)
    index = replace(fold.key.index, is_proved=False)
    result = Apply("add", (Integer(0), fold.term)) if fold.reducer == "sum" else fold.term

    def unfolded(node: Expr) -> Expr:
        return node if not isinstance(node, Folded) else Integer(1) if node in (COUNT, LENGTH) else result

    writes = all_of(negate(is_bad(index)), Apply("valid", (index,)), fold.counts)
    axes = tuple(axis for axis in stage.axes if axis != fold.segment)
    value = rewrite(stage.value, unfolded)
    stage = replace(
        stage, schedule="scatter", axes=axes, writes=writes, value=value, fold=None, skips_empty=FALSE
    )
    return stage.changed(lambda root: substitute(root, {str(fold.segment): index}))


def is_in_memory(op: Op, key: IdKey) -> bool:
    """Whether a sort can read the ids where they are."""
    ids = key.ids
    if not isinstance(ids, Load) or ids.indices or is_bad(key.index) != FALSE:
        return False
    return all(signature.dtypes[ids.tensor] in INDEX_DTYPES for signature in op.signatures)
