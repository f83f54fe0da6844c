"""Splits an op into stages, and states for each what is written, when, and from which terms."""

from dataclasses import dataclass, replace

from ..errors import SpecError
from ..ir.arguments import Tensor
from ..ir.bad_indices import Audit, audits_of, bad_flag, is_bad, reached
from ..ir.expressions import (
    FALSE,
    TRUE,
    WRAPS,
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
    folded_in,
    negate,
    rewrite,
    select,
    walk,
)
from ..ir.formula_printer import print_line
from ..ir.index_flow import checked
from ..ir.limits import check_limit
from ..ir.op import Op
from ..rewrites.counts import known_counts
from ..rewrites.simplify import simplify_test, simplify_value

COUNT, LENGTH, STORED, CARRIES = map(Folded, ("count", "length", "stored", "carries"))


@dataclass(frozen=True)
class Fold:
    reducer: str
    axis: str
    key: IdKey | OffsetKey | None
    counts: Expr  # Whether a term takes part.
    term: Expr
    sort: int | None = None  # Folds with the same number share one.

    @property
    def tags_position(self) -> bool:
        """A row's terms are not merged in order, so there even `last` must know where each stood."""
        return self.reducer.startswith("arg") or (self.reducer == "last" and not self.key)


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
    skips_empty: Expr = FALSE  # Or TRUE, or the accumulate flag.
    updates: bool = False  # Whether the target's old contents may show, even without that flag.
    # A sum may have an `ordered` stage and `atomic` ones, of which a call runs one kind.
    route: str = "either"
    line: Line | None = None  # The line that it carries out, unless it only prepares for one or replaces it.

    @property
    def is_atomic(self) -> bool:
        return self.schedule == "scatter_atomic"


@dataclass(frozen=True)
class Schedule:
    stages: tuple[Stage, ...]
    tensors: dict[str, Tensor]  # The op's, then the i64 temporaries that stages add.

    @property
    def name(self) -> str:
        return "+".join(stage.schedule for stage in self.stages if stage.line)


def schedule_op(op: Op) -> Schedule:
    stages: list[Stage] = []
    counts = known_counts(op)
    tensors = {name: t for name, t in op.tensors.items() if all(name != count.tensor for count in counts)}
    searched: dict[Expr, Load] = {}
    sorts: dict[object, int] = {}
    audits = audits_of(op.lines, [_overwritten(op, line.target.tensor) for line in op.lines])

    def add(stage: Stage, line: Line) -> None:
        if stage.target and stage.target.tensor not in tensors:
            dims = tuple(op.sizes[axis] for axis in stage.axes)
            tensors[stage.target.tensor] = Tensor(stage.target.tensor, line.location, "", dims)
        stages.append(stage)

    for number, line in enumerate(op.lines):
        # Before the line, which may overwrite the indices.
        stages += [_audit(i, audit) for i, audit in enumerate(audits) if audit.line == number]
        for saved in (saved for audit in audits for saved in audit.saved if saved.line == number):
            name, text = saved.flags.tensor.replace("__", ""), "Notes where an index is used, for its audit."
            flag = select(saved.test, TRUE, FALSE)
            add(_resolve(Stage(name, "map", text, axes_of(saved.flags), saved.flags, TRUE, flag), {}), line)
        if line.target in counts:
            continue
        for node in walk(line.value):
            if isinstance(node, SegmentOf) and node not in searched:
                # A search for each term, not for each element. No spec's name has two underscores in a row.
                searched[node] = Load(f"segment_of__{len(searched) + 1}", (node.term,))
                text = f"segment_of({node.offsets}, {node.term.size.lower()})"
                axes = (node.term.size,)
                add(Stage(f"search{len(searched)}", "map", text, axes, searched[node], TRUE, node), line)
        stage = _line(op, f"line{number + 1}", line)
        if stage.fold and isinstance(key := stage.fold.key, IdKey) and stage.schedule == "scatter_reduce":
            fold = stage.fold
            if is_bad(key.index) != FALSE:
                masking, key = _mask_key(f"key{number + 1}", key)
                if key.ids.tensor not in tensors:
                    add(masking, line)
            group_axes = tuple(a for a in stage.axes if a == key.segment or a in axes_of(key.ids))
            is_rewritten = any(earlier.target.tensor == key.ids.tensor for earlier in op.lines[:number])
            sort = sorts.setdefault((key, fold.axis, group_axes, is_rewritten), len(sorts))
            stage = replace(stage, fold=replace(fold, key=key, sort=sort))
        if line.is_checked:  # This too comes before the line overwrites anything.
            add(_resolve(_flags(op, f"flags{number + 1}", line, stage), searched), line)
        stage = _resolve(stage, searched)
        atomic = _atomic_stages(stage, line) if len(op.lines) == 1 else []
        stages += [replace(_spare_ids(stage), route="ordered" if atomic else "either"), *atomic]
    check_limit("temporaries", len(tensors.keys() - op.args.keys()), op.location("formula"))
    return Schedule(tuple(map(_simplified, stages)), tensors)


def _simplified(stage: Stage) -> Stage:
    fold = stage.fold
    fold = fold and replace(fold, counts=simplify_test(fold.counts), term=simplify_value(fold.term))
    writes = simplify_test(stage.writes) if stage.target else simplify_value(stage.writes)
    return replace(stage, writes=writes, value=simplify_value(stage.value), fold=fold)


def _overwritten(op: Op, target: str) -> set[str]:
    """The target, and the inputs that may be the very same view."""
    names = op.may_overwrite(target) if target in op.outputs else ()
    return {
        target,
        *(n for n in names if any(s.dtypes[n].bits == s.dtypes[target].bits for s in op.signatures)),
    }


def _audit(number: int, audit: Audit) -> Stage:
    names = ", ".join(dict.fromkeys(n.tensor for n in walk(audit.value) if isinstance(n, Load)))
    text = f"Counts the bad indices from {names or 'an expression'}."
    return _resolve(
        Stage(f"audit{number + 1}", "audit", text, audit.axes, None, audit.bound, audit.value), {}
    )


def _resolve(stage: Stage, searched: dict[Expr, Load]) -> Stage:
    """Reads what searches have found. Marks on checked loads go, since the tests for them are in place."""

    def resolve(node: Expr) -> Expr:
        return node.args[0] if isinstance(node, Apply) and node.op == "checked" else searched.get(node, node)

    fold = stage.fold
    fold = fold and replace(fold, counts=rewrite(fold.counts, resolve), term=rewrite(fold.term, resolve))
    return replace(
        stage, writes=rewrite(stage.writes, resolve), value=rewrite(stage.value, resolve), fold=fold
    )


def _mask_key(name: str, key: IdKey) -> tuple[Stage, IdKey]:
    """A sort reads its ids from memory, so it gets a copy in which no bad one matches, even if it wraps."""
    ids = Load(f"{key.ids.tensor}_as_key__ids", key.ids.subscripts)
    value = select(is_bad(key.index), Integer(-(1 << 63)), key.ids)
    stage = Stage(name, "map", f"Leaves the bad ids out of {key.ids.tensor}.", axes_of(ids), ids, TRUE, value)
    return stage, IdKey(replace(key.index, value=ids), ids, key.segment)


def _flags(op: Op, name: str, line: Line, stage: Stage) -> Stage:
    """Notes which elements of a line's target are bad as indices."""
    fallible = {earlier.target.tensor for earlier in op.lines[: op.lines.index(line)] if earlier.is_checked}
    folded = _fold_line(op, line)
    bad = all_of(negate(folded.unvisited), is_bad(checked(folded.value, fallible)))
    fold = stage.fold if folded_in(bad) else None
    text = f"Notes where {line.target.tensor} is bad as an index."
    return Stage(
        name, stage.schedule if fold else "map", text, stage.axes, bad_flag(line.target), TRUE, bad, fold
    )


def _spare_ids(stage: Stage) -> Stage:
    """Unless it wrapped, a term's id is its segment. After a sort, reading it would be a random access."""
    fold = stage.fold
    if not fold or fold.sort is None or not isinstance(key := fold.key, IdKey) or key.index.value != key.ids:
        return stage
    known = select(WRAPS, key.ids, Axis(key.segment))
    counts, term = (rewrite(e, lambda n: known if n == key.ids else n) for e in (fold.counts, fold.term))
    return replace(stage, fold=replace(fold, counts=counts, term=term))


@dataclass(frozen=True)
class _FoldedLine:
    """A line in terms of what its fold leaves, before any rule for bad indices."""

    value: Expr
    adds: Expr
    fold: Fold | None = None
    unvisited: Expr = FALSE
    skips_empty: Expr = FALSE


def _fold_line(op: Op, line: Line) -> _FoldedLine:
    accumulable = "accumulable" in op.tensors[line.target.tensor].words
    adds: Expr = TRUE if line.adds else ScalarValue("accumulate") if accumulable else FALSE
    value, reduce = line.value, line.reduce
    if not reduce:
        return _FoldedLine(value, adds)
    counts = all_of(*_passed(reduce.filters), negate(is_bad(reduce.term)))
    is_counted = counts != TRUE or reduce.reducer in ("argmax", "argmin", "last")
    count = COUNT if is_counted else LENGTH
    is_reached = any_of(*(all_of(*_passed(guards)) for node, guards in reached(value) if node == reduce))
    keeps = is_reached if reduce.keeps else FALSE
    result = _result(reduce, count, is_moved=op.moves_term(line))
    known: dict[Expr, Expr] = {reduce: result, **dict.fromkeys(known_counts(op), LENGTH)}
    value, keeps = (rewrite(e, lambda node: known.get(node, node)) for e in (value, keeps))
    fold = Fold(reduce.reducer, reduce.axis, reduce.key, counts, reduce.term)
    unvisited = all_of(any_of(adds, keeps), Apply("eq", (count, Integer(0))))
    return _FoldedLine(value, adds, fold, unvisited, TRUE if keeps == TRUE else adds)


def _passed(tests: tuple[Expr, ...]) -> list[Expr]:
    """A test that meets a bad index has no outcome."""
    return [part for test in tests for part in (negate(is_bad(test)), test)]


def _line(op: Op, name: str, line: Line) -> Stage:
    folded = _fold_line(op, line)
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


def _atomic_stages(stage: Stage, line: Line) -> list[Stage]:
    """Another way to a plain sum over unsorted ids: clear the output, and add each term where it belongs."""
    fold, reduce = stage.fold, line.reduce
    if not fold or not isinstance(fold.key, IdKey) or fold.sort is None or fold.reducer != "sum":
        return []
    key, used = fold.key, (*axes_of(fold.counts), *axes_of(fold.term))
    if not reduce or line.value != reduce or reduce.default or reduce.keeps or key.segment in used:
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
        return "gather" if any(isinstance(n, Load) and n.indices for n in walk(line.value)) else "map"
    key = reduce.key
    if isinstance(key, OffsetKey):
        return "segment_reduce"
    if key:
        is_sorted = "sorted" in op.tensors[key.ids.tensor].words and key.ids.subscripts == (
            Axis(reduce.axis),
        )
        return "segment_reduce" if is_sorted else "scatter_reduce"
    rows = [n for n in walk(reduce) if isinstance(n, Load) and reduce.axis in axes_of(n)]
    if rows and not any(reduce.axis in axes_of(row.subscripts[-1]) for row in rows):
        cause = f"this reduction fits no schedule: it has no key, and {reduce.axis} is no tensor's last axis"
        remedy = f"Declare the tensor with {reduce.axis} last (any strides will do), or key it with offsets."
        raise SpecError(line.location, cause, remedy)
    return "row_reduce"
