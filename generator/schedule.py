"""Splits an op into stages, and states for each what is written, when, and from which terms."""

from dataclasses import dataclass, replace

from .arguments import Tensor
from .errors import SpecError
from .guards import Audit, is_bad, reached
from .op import Op
from .tree import (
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
    SegmentOf,
    all_of,
    any_of,
    axes_of,
    negate,
    rewrite,
    select,
    walk,
)

TALLY, LENGTH, STORED = Folded("tally"), Folded("length"), Folded("stored")


@dataclass(frozen=True)
class Fold:
    reducer: str
    axis: str
    key: IdKey | OffsetKey | None
    counts: Expr  # Whether a term takes part.
    term: Expr
    skips_empty: Expr  # TRUE, FALSE, or the accumulate flag.


@dataclass(frozen=True)
class Stage:
    """One pass over `axes`. An audit has no target: `writes` is then the bound that `value` breaks, or -1."""

    name: str
    schedule: str
    text: str
    axes: tuple[str, ...]
    target: Load | None
    writes: Expr
    value: Expr
    fold: Fold | None = None


@dataclass(frozen=True)
class Schedule:
    stages: tuple[Stage, ...]
    tensors: dict[str, Tensor]  # The op's, then the i64 temporaries that stages add.

    @property
    def name(self) -> str:
        return "+".join(stage.schedule for stage in self.stages if stage.name.startswith("line"))


def schedule_op(op: Op) -> Schedule:
    stages: list[Stage] = []
    tensors = dict(op.tensors)
    searched: dict[Expr, Load] = {}
    for number, line in enumerate(op.lines):
        # Before the line, which may overwrite the indices.
        stages += [_audit(i, audit) for i, audit in enumerate(op.audits) if audit.line == number]
        for node in walk(line.value):
            if isinstance(node, SegmentOf) and node not in searched:
                # A search for each term, not for each element. No spec's name has two underscores in a row.
                name = f"segment_of__{len(searched) + 1}"
                tensors[name] = Tensor(name, line.place, "", (op.spec.sizes[node.term.size],))
                searched[node] = Load(name, (node.term,))
                text = f"segment_of({node.offsets}, {node.term.size.lower()})"
                axes = (node.term.size,)
                stages.append(Stage(f"search{len(searched)}", "map", text, axes, searched[node], TRUE, node))
        stages.append(_read_searches(_line(op, f"line{number + 1}", line), searched))
    return Schedule(tuple(stages), tensors)


def _audit(number: int, audit: Audit) -> Stage:
    names = ", ".join(dict.fromkeys(n.tensor for n in walk(audit.value) if isinstance(n, Load)))
    text = f"Counts the bad indices from {names or 'an expression'}."
    return Stage(f"audit{number + 1}", "audit", text, audit.axes, None, audit.bound, audit.value)


def _read_searches(stage: Stage, searched: dict[Expr, Load]) -> Stage:
    def read(node: Expr) -> Expr:
        return rewrite(node, lambda part: searched.get(part, part))

    fold = stage.fold and replace(stage.fold, counts=read(stage.fold.counts), term=read(stage.fold.term))
    return replace(stage, writes=read(stage.writes), value=read(stage.value), fold=fold)


def _line(op: Op, name: str, line: Line) -> Stage:
    accumulable = "accumulable" in op.tensors[line.target.tensor].words
    adds: Expr = TRUE if line.adds else ScalarValue("accumulate") if accumulable else FALSE
    value, reduce, fold = line.value, line.reduce, None
    unvisited: Expr = FALSE
    if reduce:
        tests = [part for test in reduce.filters for part in (negate(is_bad(test)), test)]
        counts = all_of(*tests, negate(is_bad(reduce.term)))
        has_tally = counts != TRUE or reduce.reducer in ("argmax", "argmin", "last")
        count = TALLY if has_tally else LENGTH
        is_reached = any_of(*(all_of(*guards) for node, guards in reached(value) if node == reduce))
        keeps = is_reached if reduce.keeps else FALSE
        result = _result(reduce, count, is_moved=adds == FALSE and _is_only_stored(reduce, value))
        value, keeps = (rewrite(e, lambda node: result if node == reduce else node) for e in (value, keeps))
        unvisited = all_of(any_of(adds, keeps), Apply("eq", (count, Integer(0))))
        skips_empty = TRUE if keeps == TRUE else adds
        fold = Fold(reduce.reducer, reduce.axis, reduce.key, counts, reduce.term, skips_empty)

    bad = is_bad(value)
    keeps_bad = TRUE if op.spec.bad_index == "keep" else adds
    writes = all_of(negate(unvisited), negate(all_of(keeps_bad, bad)))
    plain = value if keeps_bad == TRUE else select(bad, Integer(0), value)
    stored = select(adds, Apply("add", (line.target, value)), plain)
    return Stage(
        name, _schedule_of(op, line), line.text, axes_of(line.target), line.target, writes, stored, fold
    )


def _result(reduce: Reduce, count: Expr, is_moved: bool) -> Expr:
    """The reducer's value, from what the fold leaves."""
    result: Expr = STORED if reduce.reducer == "last" and is_moved else Folded("value", reduce.term)
    if reduce.reducer == "mean":
        result = Apply("div", (result, count))
    elif reduce.reducer.startswith("arg"):
        result = Apply("sub", (TALLY, Integer(1)))
    if reduce.default is None and reduce.reducer not in ("mean", "max", "min"):
        return result  # The identity is what an empty reduction gives.
    return select(Apply("ne", (count, Integer(0))), result, reduce.default or Integer(0))


def _is_only_stored(reduce: Reduce, node: Expr) -> bool:
    if isinstance(node, Apply) and node.op == "if":
        test, *branches = node.args
        return reduce not in walk(test) and all(_is_only_stored(reduce, branch) for branch in branches)
    return node == reduce or reduce not in walk(node)


def _schedule_of(op: Op, line: Line) -> str:
    reduce = line.reduce
    if not reduce:
        return "gather" if any(isinstance(n, Load) and n.indices for n in walk(line.value)) else "map"
    key = reduce.key
    if isinstance(key, OffsetKey):
        return "segment_reduce"
    if key and "sorted" in op.tensors[key.ids.tensor].words and key.ids.subscripts == (Axis(reduce.axis),):
        return "segment_reduce"
    remedy = "Key it with ids that are declared 'sorted', or with offsets."
    raise SpecError(line.place, "this reduction fits no schedule", remedy)
