"""Lowers each stage, for each choice of types, to the C text that CPU and CUDA kernels share.

Choices that give the same text share one program. That is how moves are shared between dtypes of one width.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from .accesses import Accesses, Step
from .c_expression import C_TYPES, Speller, arithmetic, bare, call, literal, word_type
from .dtypes import BOOL, I64, INDEX_DTYPES, DType
from .op import Op
from .schedule import LENGTH, STORED, TALLY, Fold, Schedule, Stage
from .signature import Signature
from .tree import TRUE, Axis, Expr, Folded, IdKey, Index, Load, SegmentOf, all_of, axes_of, conjuncts, walk

VECTOR_BYTES = 16
_COMBINERS = {"sum": "add", "mean": "add", "prod": "mul", "max": "maximum", "min": "minimum"}


@dataclass(frozen=True)
class Read:
    kind: str  # A load (id, single, row), an axis (counter, counters), a search or an index.
    name: str
    phase: int
    operand: int = 0
    element: str = ""
    guard: str = ""
    expression: str = ""  # A load's offset; the value of an index; the arguments of a search.

    @property
    def is_load(self) -> bool:
        return self.kind in ("id", "single", "row")


@dataclass(frozen=True)
class Body:
    reads: tuple[Read, ...]
    value: str
    row_test: str  # A store happens where both hold.
    lane_test: str
    tag: str  # Of a term; for an audit, the bound; for atomics, the offset of the target.

    @property
    def phases(self) -> list[tuple[list[Read], list[Read]]]:
        """For each phase, the loads that have arrived and the reads that start."""
        count = 1 + max((read.phase + read.is_load for read in self.reads), default=0)
        return [
            (
                [r for r in self.reads if r.is_load and r.phase == n - 1],
                [r for r in self.reads if r.phase == n],
            )
            for n in range(count)
        ]


@dataclass(frozen=True)
class Reduction:
    term: Body
    accumulator: str
    identity: str
    tags: str  # none, shared or each
    merge_value: str  # Of `a` and `b`, whose tags are `a_tag` and `b_tag`.
    merge_tag: str
    was_sorted: bool
    has_batches: bool


@dataclass(frozen=True)
class Program:
    name: str
    kind: str  # map, audit, atomic, segments or rows
    text: str
    operands: int
    has_lanes: bool
    lanes: int
    output: str
    store: Body
    reduction: Reduction | None


@dataclass(frozen=True)
class Lowering:
    """What one choice of types runs."""

    signature: Signature
    programs: tuple[int, ...]  # For each stage; -1 on a route that these types lack.
    has_atomics: bool
    math: DType | None
    accumulator: DType | None


def lower(op: Op, schedule: Schedule, accesses: list[Accesses]) -> tuple[list[Program], list[Lowering]]:
    users: dict[Program, list[Signature]] = defaultdict(list)
    lowerings = []
    for chosen in op.signatures:
        added = dict.fromkeys(schedule.tensors, I64) | ({"accumulate": BOOL} if op.accumulates else {})
        signature = replace(chosen, dtypes=added | chosen.dtypes)
        stages = [_Stage(op, signature, *pair) for pair in zip(schedule.stages, accesses, strict=True)]
        has_atomics = any(stage.can_add_atomically for stage in stages)
        programs = [s.program() if has_atomics or s.stage.route != "atomic" else None for s in stages]
        for program in filter(None, programs):
            users[program].append(signature)
        lines = [stage for stage in stages if stage.stage.name.startswith("line")]
        has_reals = any(signature.type_of(n).is_float for line in op.lines for n in walk(line.value))
        computes = any(line.speller.computes for line in lines)
        accumulators = sorted(
            (line.accumulator for line in lines if line.accumulator), key=lambda d: d.is_float
        )
        numbers = tuple(list(users).index(program) if program else -1 for program in programs)
        math_type = (signature.real if has_reals else I64) if computes else None
        lowerings.append(
            Lowering(signature, numbers, has_atomics, math_type, accumulators[-1] if accumulators else None)
        )
    named: dict[str, Program] = {}
    for number, (program, signatures) in enumerate(users.items()):
        name = "_".join([program.name, *_shared_types(signatures)])
        name = f"{name}_{number}" if name in named else name
        named[name] = replace(program, name=name)
    return list(named.values()), lowerings


def _shared_types(signatures: list[Signature]) -> list[str]:
    """`bf16` for a variable with one dtype, `x16` for one with one width."""
    choices = [set(dtypes) for dtypes in zip(*(s.variables for s in signatures), strict=True)]
    alike = [dtypes for dtypes in choices if len({dtype.bits for dtype in dtypes}) == 1]
    return [d.name if len(dtypes) == 1 else f"x{d.bits}" for dtypes in alike for d in [next(iter(dtypes))]]


class _Stage:
    def __init__(self, op: Op, signature: Signature, stage: Stage, accesses: Accesses) -> None:
        self.op, self.signature, self.stage, self.accesses = op, signature, stage, accesses
        self.output = signature.dtypes[stage.target.tensor] if stage.target else I64
        self.accumulator: DType | None = None
        self.labels = self._labels()
        names = {node: label + "[v]" * accesses.lanes.vary(node) for node, label in self.labels.items()}
        self.folded = {n for root in (stage.writes, stage.value) for n in walk(root) if isinstance(n, Folded)}
        for node in self.folded:
            lane = "[v]" if accesses.lanes.vary(node) else "[0]"
            names[node] = "length" if node == LENGTH else ("tally" if node == TALLY else "folded") + lane
        self.speller = Speller(op, signature, names, {node for node in self.labels if self._is_id(node)})

    def _labels(self) -> dict[Expr, str]:
        labels: dict[Expr, str] = {}
        for step in (*self.accesses.term_steps, *self.accesses.store_steps):
            node = step.node
            if isinstance(node, Index):
                labels.setdefault(node, f"index{sum(isinstance(known, Index) for known in labels)}")
            else:
                stem = (
                    node.tensor
                    if isinstance(node, Load)
                    else node.size
                    if isinstance(node, Axis)
                    else "segment"
                )
                labels[node] = f"{stem.lower().split('__')[0]}_{self.accesses.operands.index(node)}"
        return labels

    def _is_id(self, node: Expr) -> bool:
        """One kernel serves all index dtypes where a row reads one index: the test for which is free."""
        if (
            not isinstance(node, Load)
            or self.accesses.lanes.vary(node)
            or node.tensor not in self.op.spec.args
        ):
            return False
        dtypes = self.op.spec.dtypes_of(self.op.tensors[node.tensor].type)
        return len(dtypes) > 1 and INDEX_DTYPES.issuperset(dtypes)

    @property
    def can_add_atomically(self) -> bool:
        """Narrower outputs would be rounded at every term."""
        return self.stage.is_atomic and self.output == self.signature.real == self.signature.type_of(
            self.stage.value
        )

    def program(self) -> Program:
        stage, lanes, spell = self.stage, self.accesses.lanes, self.speller
        rows = [n for n in self.accesses.operands if isinstance(n, Load) and lanes.vary(n)]
        widest = max((self.signature.dtypes[row.tensor].size for row in rows), default=VECTOR_BYTES)
        reads = tuple(map(self._read, self.accesses.store_steps))
        kind = (
            "audit"
            if not stage.target
            else "map"
            if not stage.fold
            else "segments"
            if stage.fold.key
            else "rows"
        )
        if stage.target and stage.is_atomic:
            kind, value = "atomic", spell.value(stage.value, self.output)
            store = Body(reads, value, bare(spell.test(stage.writes)), "", self._offset(stage.target))
        elif stage.target:
            tests = conjuncts(stage.writes)
            row_test = bare(spell.test(all_of(*(test for test in tests if not lanes.vary(test)))))
            lane_test = bare(spell.test(all_of(*filter(lanes.vary, tests))))
            store = Body(reads, spell.stored(stage.value, self.output), row_test, lane_test, "")
        else:
            store = Body(reads, spell.value(stage.value, I64), "", "", spell.value(stage.writes, I64))
        return Program(
            name=stage.name,
            kind=kind,
            text=stage.text,
            operands=len(self.accesses.operands),
            has_lanes=lanes.axis is not None,
            lanes=VECTOR_BYTES // widest,
            output=C_TYPES[self.output] if stage.is_atomic else word_type(self.output),
            store=store,
            reduction=self._reduction(stage.fold) if stage.fold else None,
        )

    def _read(self, step: Step) -> Read:
        node, name, spell = step.node, self.labels[step.node], self.speller
        if isinstance(node, Index):
            wraps = "frame->wraps" if node.wraps else "false"
            index = call("ixsi_index", spell.value(node.value, I64), spell.size(node.bound), wraps)
            return Read("index", name, step.phase, expression=index)
        number, has_lanes = self.accesses.operands.index(node), self.accesses.lanes.vary(node)
        if isinstance(node, Axis):
            return Read("counters" if has_lanes else "counter", name, step.phase, number)
        if isinstance(node, SegmentOf):
            arguments = f"&operand[{number}], {spell.size(node.segments)}, {self.labels[node.term]}"
            return Read("search", name, step.phase, number, expression=arguments)
        kind = "row" if has_lanes else "id" if self._is_id(node) else "single"
        element = "" if kind == "id" else word_type(self.signature.dtypes[node.tensor])
        return Read(kind, name, step.phase, number, element, bare(spell.test(step.guard)), self._offset(node))

    def _offset(self, load: Load) -> str:
        operand = f"operand[{self.accesses.operands.index(load)}]"
        moves = [
            f"{self.labels[index]} * {operand}.index_stride[{k}]" for k, index in enumerate(load.indices)
        ]
        return " + ".join(moves) or "0"

    def _reduction(self, fold: Fold) -> Reduction:
        spell, dtype = self.speller, self.signature.promoted(fold.term)
        if STORED in self.folded:
            accumulator, kind = word_type(self.output), f"x{self.output.bits}"
            term, identity = spell.stored(fold.term, self.output), "0"
        else:
            self.accumulator, accumulator, kind = dtype, C_TYPES[dtype], dtype.name
            term, identity = spell.value(fold.term, dtype), literal(_identity(fold.reducer, dtype), dtype)

        tag, merge_tag = "1", "a_tag + b_tag"
        if fold.reducer in _COMBINERS:
            merge_value = bare(arithmetic(_COMBINERS[fold.reducer], dtype, "a", "b"))
        elif not fold.tags_position:
            merge_value = f"ixsi_pick_{kind}(b_tag != 0, b, a)"
        else:  # The tag is one past the position of the term that was picked, and 0 for none.
            takes = _takes(fold, kind)
            merge_value, merge_tag = (
                f"ixsi_pick_{kind}({takes}, b, a)",
                f"ixsi_pick_i64({takes}, b_tag, a_tag)",
            )
            tag = f"{spell.value(Axis(fold.axis), I64)} + 1"
        if fold.counts != TRUE:
            term = call(f"ixsi_pick_{kind}", spell.test(fold.counts), term, identity)
            tag = call("ixsi_pick_i64", spell.test(fold.counts), tag, "0")
        has_tags = TALLY in self.folded or fold.reducer == "last"
        tags = "none" if not has_tags else "each" if self.accesses.lanes.in_tally else "shared"
        body = Body(tuple(map(self._read, self.accesses.term_steps)), bare(term), "", "", tag)
        has_batches = isinstance(fold.key, IdKey) and axes_of(fold.key.ids) != (fold.axis,)
        return Reduction(
            body, accumulator, identity, tags, merge_value, merge_tag, fold.sort is not None, has_batches
        )


def _takes(fold: Fold, kind: str) -> str:
    if fold.reducer == "last":
        return "b_tag > a_tag"
    beats = f"ixsi_{'above' if fold.reducer == 'argmax' else 'below'}_{kind}"
    wins_tie = "" if fold.key else f" | ((!{beats}(a, b)) & (b_tag < a_tag))"
    return f"(b_tag != 0) & ((a_tag == 0) | {beats}(b, a){wins_tie})"


def _identity(reducer: str, dtype: DType) -> float:
    if reducer.endswith("max"):
        return -math.inf if dtype.is_float else -(1 << 63)
    if reducer.endswith("min"):
        return math.inf if dtype.is_float else (1 << 63) - 1
    return int(reducer == "prod")
