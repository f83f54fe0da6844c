"""Lowers each stage, for each choice of types, to the C text that CPU and CUDA kernels share.

Choices that give the same text share one program. That is how moves are shared between dtypes of one width.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from ..errors import SpecError
from ..ir.dtypes import BOOL, I64, DType
from ..ir.expressions import FALSE, TRUE, Axis, IdKey, Load, axes_of, folded_in, walk
from ..ir.op import Op
from ..ir.signature import Signature
from .accesses import Accesses
from .bodies import Body, BodyWriter
from .c_expression import C_TYPES, arithmetic, bare, call, literal, word_type
from .stages import CARRIES, STORED, TALLY, Fold, Schedule, Stage

VECTOR_BYTES = 16
MAX_ROW_BYTES = 320  # A block's rows must fit in a GPU's shared memory.
_COMBINERS = {"sum": "add", "mean": "add", "prod": "mul", "max": "maximum", "min": "minimum"}


@dataclass(frozen=True)
class Reduction:
    term: Body
    accumulator: str
    accumulator_bytes: int
    identity: str
    tags: str  # none, shared or each
    merge_value: str  # Of `a` and `b`, whose tags are `a_tag` and `b_tag`.
    merge_tag: str
    has_one_default: bool  # Unless they are skipped, all elements with no terms get the same value.
    has_ids: bool
    was_sorted: bool
    has_batches: bool
    may_update: bool  # In some calls, the result depends on what the output held.
    reads_group: bool  # A term depends on the output that it goes to, and not only on its column.

    @property
    def shares_rows(self) -> bool:
        """Whether a term's row takes a load to work out, so that threads should share that work."""
        return any(read.is_load for read in self.term.reads)

    @property
    def may_sort(self) -> bool:
        """Whether its ids are declared sorted, so that a sort is only the fallback."""
        return self.has_ids and not self.was_sorted

    @property
    def jumps(self) -> bool:
        """Whether one term's row says nothing of where the next one lies."""
        return self.shares_rows or self.was_sorted


@dataclass(frozen=True)
class Program:
    name: str
    kind: str  # map, audit, atomic, segments or rows
    text: str
    operands: int
    has_lanes: bool
    gathers: bool
    computes: bool  # Whether what it stores went through arithmetic.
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
    added = dict.fromkeys(schedule.tensors, I64) | ({"accumulate": BOOL} if op.accumulates else {})
    for chosen in op.signatures:
        signature = replace(chosen, dtypes=added | chosen.dtypes)
        stages = [_Stage(op, signature, *pair) for pair in zip(schedule.stages, accesses, strict=True)]
        has_atomics = any(stage.can_add_atomically for stage in stages)
        programs = [s.program() if has_atomics or s.stage.route != "atomic" else None for s in stages]
        for program in filter(None, programs):
            users[program].append(signature)
        numbers = tuple(list(users).index(program) if program else -1 for program in programs)
        lowerings.append(Lowering(signature, numbers, has_atomics, *_precision(op, signature, stages)))
    named: dict[str, Program] = {}
    for number, (program, signatures) in enumerate(users.items()):
        name = "_".join([program.name, *_shared_types(signatures)])
        name = f"{name}_{number}" if name in named else name
        named[name] = replace(program, name=name)
    return list(named.values()), lowerings


def _precision(op: Op, signature: Signature, stages: "list[_Stage]") -> tuple[DType | None, DType | None]:
    lines = [stage for stage in stages if stage.stage.name.startswith("line")]
    has_reals = any(signature.type_of(node).is_float for line in op.lines for node in walk(line.value))
    computes = any(line.store.computes or line.term.computes for line in lines)
    accumulators = [line.accumulator for line in lines if line.accumulator]
    accumulator = max(accumulators, key=lambda dtype: dtype.is_float, default=None)
    return (signature.real if has_reals else I64) if computes else None, accumulator


def _shared_types(signatures: list[Signature]) -> list[str]:
    """`bf16` for a variable with one dtype, `x16` for one with one width."""
    choices = [set(dtypes) for dtypes in zip(*(s.variables for s in signatures), strict=True)]
    alike = [list(dtypes) for dtypes in choices if len({dtype.bits for dtype in dtypes}) == 1]
    return [dtypes[0].name if len(dtypes) == 1 else f"x{dtypes[0].bits}" for dtypes in alike]


class _Stage:
    def __init__(self, op: Op, signature: Signature, stage: Stage, accesses: Accesses) -> None:
        self.op, self.signature, self.stage, self.accesses = op, signature, stage, accesses
        self.output = signature.dtypes[stage.target.tensor] if stage.target else I64
        self.accumulator: DType | None = None
        self.term = BodyWriter(op, signature, accesses, accesses.term_steps)
        self.store = BodyWriter(op, signature, accesses, accesses.store_steps)
        self.folded = folded_in(stage.writes) | folded_in(stage.value)
        # It would take 2^31 terms of 32 bits for a sum to wrap.
        self.has_carries = bool(
            stage.fold and CARRIES in self.folded and signature.may_exceed(stage.fold.term, 32)
        )
        for node in self.folded:
            self.store.name_folded(node, self.has_carries)

    @property
    def can_add_atomically(self) -> bool:
        """Narrower outputs would be rounded at every term."""
        is_real = self.output == self.signature.real == self.signature.type_of(self.stage.value)
        return self.stage.is_atomic and is_real

    def program(self) -> Program:
        stage, lanes = self.stage, self.accesses.lanes
        loads = [node for node in self.accesses.operands if isinstance(node, Load)]
        sizes = [self.signature.dtypes[load.tensor].size for load in loads if lanes.vary(load)]
        kind, store = self._store()
        reduction = self._reduction(stage.fold) if stage.fold else None
        if reduction and reduction.term.row_bytes > MAX_ROW_BYTES:
            cause = "a term has too many parts that are the same along a row"
            raise SpecError(self.op.location("formula"), cause, "Split it with a temporary.")
        return Program(
            name=stage.name,
            kind=kind,
            text=stage.text,
            operands=len(self.accesses.operands),
            has_lanes=lanes.axis is not None,
            gathers=any(load.indices for load in loads),
            computes=self.store.computes,
            lanes=VECTOR_BYTES // max(sizes, default=VECTOR_BYTES),
            output=C_TYPES[self.output] if stage.is_atomic else word_type(self.output),
            store=store,
            reduction=reduction,
        )

    def _store(self) -> tuple[str, Body]:
        stage, spell = self.stage, self.store
        if not stage.target:
            return "audit", spell.body(TRUE, spell.value(stage.value, I64), spell.value(stage.writes, I64))
        if stage.is_atomic:
            value = spell.value(stage.value, self.output)
            return "atomic", spell.body(stage.writes, value, spell.offset(stage.target))
        kind = "map" if not stage.fold else "segments" if stage.fold.key else "rows"
        return kind, spell.body(stage.writes, spell.stored(stage.value, self.output))

    def _has_one_default(self) -> bool:
        target = self.stage.target
        line = next((line for line in self.op.lines if line.target == target), None)
        if not line:
            return False
        reads = {step.node for step in self.accesses.store_steps}
        # Unless it is inout, the target is read only to accumulate, and that skips them.
        is_read = "inout" in self.op.tensors[line.target.tensor].words
        return reads <= {target} and not is_read and not (line.reduce and line.reduce.keeps)

    def _reduction(self, fold: Fold) -> Reduction:
        spell, dtype = self.term, self.signature.promoted(fold.term)
        if STORED in self.folded:
            accumulator, kind = word_type(self.output), f"x{self.output.bits}"
            term, identity = spell.stored(fold.term, self.output), "0"
        else:
            self.accumulator, accumulator, kind = dtype, C_TYPES[dtype], dtype.name
            term, identity = spell.value(fold.term, dtype), literal(_identity(fold.reducer, dtype), dtype)

        # The sum wraps: before a GPU has seen that ids are out of order, a tag may hold any number.
        tag, merge_tag = "1", "ixsi_add(a_tag, b_tag)"
        if fold.reducer in _COMBINERS:
            merge_value = bare(arithmetic(_COMBINERS[fold.reducer], dtype, "a", "b"))
        elif not fold.tags_position:
            merge_value = f"ixsi_pick_{kind}(b_tag != 0, b, a)"
        else:  # The tag is one past the position of the term that was picked, and 0 for none.
            takes = _takes(fold, kind)
            merge_value = f"ixsi_pick_{kind}({takes}, b, a)"
            merge_tag = f"ixsi_pick_i64({takes}, b_tag, a_tag)"
            tag = f"{spell.value(Axis(fold.axis), I64)} + 1"
        if self.has_carries:
            tag, merge_tag = str(int(TALLY in self.folded)), "ixsi_merge_carries(a, a_tag, b, b_tag)"
        # A row that does not count is skipped. A lane that does not gives the identity, to the same effect.
        _, lane_counts = spell.split(fold.counts)
        if lane_counts != TRUE:
            term = call(f"ixsi_pick_{kind}", spell.test(lane_counts), term, identity)
            tag = call("ixsi_pick_i64", spell.test(lane_counts), tag, "0")
        has_tags = TALLY in self.folded or fold.reducer == "last" or self.has_carries
        tags_vary = self.accesses.lanes.in_tally or self.has_carries
        columns = (axis for axis in self.stage.axes if not fold.key or axis != fold.key.segment)
        key = self.accesses.key
        groups = {*axes_of(key), fold.key.segment} - {fold.axis} if fold.key and key else set()
        return Reduction(
            term=spell.body(fold.counts, term, tag, once=(fold.axis, *columns)),
            accumulator=accumulator,
            accumulator_bytes=(self.accumulator or self.output).size,
            identity=identity,
            tags="none" if not has_tags else "each" if tags_vary else "shared",
            merge_value=merge_value,
            merge_tag=merge_tag,
            has_one_default=self._has_one_default(),
            has_ids=isinstance(fold.key, IdKey),
            was_sorted=fold.sort is not None,
            has_batches=isinstance(fold.key, IdKey) and axes_of(fold.key.ids) != (fold.axis,),
            may_update=self.stage.updates or self.stage.skips_empty != FALSE,
            reads_group=any(groups.intersection(axes_of(step.node)) for step in self.accesses.term_steps),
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
