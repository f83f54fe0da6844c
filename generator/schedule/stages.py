"""Splits an op into stages: those of its lines, and those that prepare for them."""

from dataclasses import dataclass, replace

from ..ir.arguments import Dim, Tensor
from ..ir.bad_indices import Audit, SavedTest, audits_of, is_bad
from ..ir.dtypes import DTYPES, DType
from ..ir.expressions import (
    FALSE,
    TRUE,
    WRAPS,
    Apply,
    Axis,
    Expr,
    IdKey,
    Index,
    Integer,
    Line,
    Load,
    Loop,
    SegmentOf,
    Size,
    all_of,
    axes_of,
    conjuncts,
    names_read,
    negate,
    rewrite,
    select,
    walk,
)
from ..ir.formula_printer import print_head, print_value
from ..ir.limits import check_limit
from ..ir.op import Op
from ..rewrites.counts import known_counts
from ..rewrites.simplify import simplify_test, simplify_value
from ..rewrites.strides import with_strides
from .accesses import find_accesses
from .fusion import fuse
from .lines import atomic_stages, flags_stage, fold_line, is_in_memory, line_stage, without_fold
from .splitting import split_last_axis
from .stage import SEARCHED, Fold, Stage, overwritten_with
from .turns import in_passes, in_turns, rows_of, with_counts


@dataclass(frozen=True)
class Schedule:
    stages: tuple[Stage, ...]
    tensors: dict[str, Tensor]  # The op's, then the temporaries that stages add.
    narrow: dict[str, DType]  # Those of the latter that are not i64.

    @property
    def name(self) -> str:
        return "+".join(s.schedule for s in self.stages if s.line or s.schedule == "unique")


def schedule_op(op: Op) -> Schedule:
    planner = _Planner(op)
    fused = fuse(op, planner.stages)
    written = {stage.target.tensor for stage in fused if stage.target}
    tensors = {name: tensor for name, tensor in planner.tensors.items() if name in op.args or name in written}
    check_limit("temporaries", len(tensors.keys() - op.args.keys()), op.location("formula"))
    check_limit("sorts", len(planner.sorts), op.location("formula"))
    final = [
        _simplified(split_last_axis(op, stage).changed(lambda e: with_strides(e, op.sizes)))
        for stage in fused
    ]
    final = in_passes(final, [len(find_accesses(op, stage).operands) if stage.loop else 0 for stage in final])
    # A loop's sort can carry 32 bits of each term.
    narrow = {load.tensor: DTYPES["i32"] for load in planner.searched.values() if planner.loops}
    narrow |= {load.tensor: DTYPES["u32"] for load in planner.rows_of_terms}
    return Schedule(tuple(final), tensors, narrow)


class _Planner:
    """Lists the stages of each line, after those that prepare for it."""

    def __init__(self, op: Op) -> None:
        self.op, counts = op, known_counts(op)
        self.stages: list[Stage] = []
        self.tensors = dict(op.tensors)
        self.searched: dict[Expr, Load] = {}
        self.sorts: dict[object, int] = {}
        self.loops: dict[Loop, Stage] = {}  # With the stage that sorts each one's ids.
        self.rows_of_terms: list[Load] = []  # The keys of those that do not read ids where they are.
        self._keys: dict[object, Load] = {}
        self._in_turns: set[str] = set()  # The temporaries of loops.
        audits = audits_of(op.lines, [overwritten_with(op, line.target.tensor) for line in op.lines])
        for number, line in enumerate(op.lines):
            self._line = line
            # Before the line, which may overwrite the indices.
            for stage in (_audit(i, audit) for i, audit in enumerate(audits) if audit.line == number):
                self._add(stage)
            for saved in (saved for audit in audits for saved in audit.saved if saved.line == number):
                self._add(_saved_test(saved))
            if line.heads and line.target == line.heads.hits:
                self._add_loop(line.heads, number)
            elif not line.heads and line.target not in counts:
                self._add_searches(line)
                (self._add_in_turns if line.loop else self._add_line)(line, number)

    def _add(self, stage: Stage) -> Stage:
        """The stages of a loop stay together. Whatever prepares for them goes before its sort."""
        stage, loop = stage.changed(lambda root: with_counts(root, self.loops)), self._line.loop
        if stage.target and (
            stage.target.tensor not in self.tensors or stage.target.tensor in self._in_turns
        ):
            name, dims = stage.target.tensor, tuple(self.op.sizes[axis] for axis in stage.axes)
            self.tensors[name] = Tensor(name, self._line.location, "", dims)
        at = self.stages.index(self.loops[loop]) if loop and not stage.loop else len(self.stages)
        self.stages.insert(at, stage)
        return stage

    def _add_searches(self, line: Line) -> None:
        """A search for each term, not for each element. No spec's name has two underscores in a row."""
        for node in walk(line.value):
            if isinstance(node, SegmentOf) and node not in self.searched:
                number, axis = len(self.searched) + 1, node.term.size
                found = self.searched[node] = Load(f"{SEARCHED}{number}", (node.term,))
                self._add(Stage(f"search{number}", "search", print_value(node), (axis,), found, TRUE, node))

    def _rewritten(self, key: IdKey, number: int) -> frozenset[str]:
        return frozenset(names_read(key.index) & {line.target.tensor for line in self.op.lines[:number]})

    def _with_stored_key(self, fold: Fold, key: IdKey, number: int) -> Fold:
        if is_in_memory(self.op, key):
            return fold
        axes = tuple(dict.fromkeys((*axes_of(key.index), fold.axis)))
        new = Load(f"key__{len(self._keys) + 1}", tuple(map(Axis, axes)))
        if (ids := self._keys.setdefault((key.index.value, axes, self._rewritten(key, number)), new)) == new:
            self._add(_resolve(_key_stage(f"key{number + 1}", key, ids), self.searched))
        return replace(fold, key=IdKey(Index(ids, key.index.bound, key.index.wraps), key.segment))

    def _add_line(self, line: Line, number: int) -> None:
        op, stage = self.op, line_stage(self.op, f"line{number + 1}", line)
        is_lone_term = stage.fold and op.rules.get(stage.fold.axis) == Integer(1)
        if stage.fold and is_lone_term and line.written and line.written.scatters == ():
            stage = without_fold(stage, stage.fold)
        if stage.fold and isinstance(key := stage.fold.key, IdKey) and stage.schedule == "scatter_reduce":
            fold = self._with_stored_key(stage.fold, key, number)
            group_axes = tuple(axis for axis in stage.axes if axis in fold.groups)
            sort = (fold.key, fold.axis, group_axes, self._rewritten(key, number))
            stage = replace(stage, fold=replace(fold, sort=self.sorts.setdefault(sort, len(self.sorts))))
        if line.is_checked:  # This too comes before the line overwrites anything.
            self._add(_resolve(flags_stage(op, f"flags{number + 1}", line, stage), self.searched))
        stage = _resolve(stage, self.searched)
        atomic = atomic_stages(stage, line) if len(op.lines) == 1 else []
        stage = _spare_ids(stage) if stage.fold and stage.fold.sort is not None else stage
        for each in (replace(stage, route="ordered" if atomic else "either"), *atomic):
            self._add(each)

    def _add_loop(self, loop: Loop, number: int) -> None:
        fold, rows = fold_line(self.op, self._line).fold, rows_of(loop)
        assert fold and isinstance(fold.key, IdKey)
        if not is_in_memory(self.op, fold.key):
            index, ids = fold.key.index, Load(f"row__{loop.number}", (Axis(fold.axis),))
            is_good = all_of(negate(is_bad(index)), Apply("valid", (index,)))
            row = select(is_good, Apply("position", (index,)), Size(index.bound))
            text = "Works out each term's row."
            self._add(
                _resolve(Stage(f"key{number + 1}", "map", text, (fold.axis,), ids, TRUE, row), self.searched)
            )
            self.rows_of_terms.append(ids)
            fold = replace(fold, key=IdKey(Index(ids, index.bound, wraps=False), loop.segment))
        self.tensors[rows.tensor] = Tensor(rows.tensor, self._line.location, "", (Dim(loop.turns, 1),))
        stage = Stage(
            f"unique{loop.number}", "unique", print_head(loop), (loop.turns,), rows, TRUE, TRUE, fold
        )
        self.loops[loop] = self._add(stage)

    def _add_in_turns(self, line: Line, number: int) -> None:
        assert line.loop
        stage = line_stage(self.op, f"line{number + 1}", line)
        flags = [flags_stage(self.op, f"flags{number + 1}", line, stage)] if line.is_checked else []
        has_room = (test for test in conjuncts(line.when) if test != line.loop.hits)
        for each in (*flags, replace(stage, writes=all_of(*has_room, stage.writes))):
            self._in_turns |= {each.target.tensor} - self.op.args.keys() if each.target else set()
            self._add(in_turns(_spare_ids(_resolve(each, self.searched)), line.loop, self._in_turns))


def _saved_test(saved: SavedTest) -> Stage:
    name, text = saved.flags.tensor.replace("__", ""), "Notes where an index is used, for its audit."
    flag = select(saved.test, TRUE, FALSE)
    return _resolve(Stage(name, "map", text, axes_of(saved.flags), saved.flags, TRUE, flag), {})


def _simplified(stage: Stage) -> Stage:
    fold = stage.fold
    fold = fold and replace(fold, counts=simplify_test(fold.counts), term=simplify_value(fold.term))
    writes = simplify_test(stage.writes) if stage.target else simplify_value(stage.writes)
    return replace(stage, writes=writes, value=simplify_value(stage.value), fold=fold)


def _audit(number: int, audit: Audit) -> Stage:
    names = ", ".join(dict.fromkeys(n.tensor for n in walk(audit.value) if isinstance(n, Load)))
    text = f"Counts the bad indices from {names or print_value(audit.value)}."
    return _resolve(
        Stage(f"audit{number + 1}", "audit", text, audit.axes, None, audit.bound, audit.value), {}
    )


def _resolve(stage: Stage, searched: dict[Expr, Load]) -> Stage:
    """Reads what searches have found. Marks on checked loads go, since the tests for them are in place."""

    def resolve(node: Expr) -> Expr:
        return node.args[0] if isinstance(node, Apply) and node.op == "checked" else searched.get(node, node)

    return stage.changed(lambda root: rewrite(root, resolve))


def _key_stage(name: str, key: IdKey, ids: Load) -> Stage:
    """No bad id matches a segment, even if it wraps."""
    value = select(is_bad(key.index), Integer(-(1 << 63)), key.index.value)
    return Stage(name, "map", "Works out each term's segment.", axes_of(ids), ids, TRUE, value)


def _spare_ids(stage: Stage) -> Stage:
    """Unless it wrapped, a term's id is its segment. After a sort, reading it would be a random access."""
    fold = stage.fold
    if not fold or not isinstance(key := fold.key, IdKey) or key.index.value != key.ids:
        return stage
    known = select(WRAPS, key.ids, Axis(key.segment))
    counts, term = (rewrite(e, lambda n: known if n == key.ids else n) for e in (fold.counts, fold.term))
    return replace(stage, fold=replace(fold, counts=counts, term=term))
