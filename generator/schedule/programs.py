"""Lowers each stage, for each choice of types, to a program in the kernel IR.

Choices that give equal programs share one. That is how moves are shared between dtypes of one width.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..errors import SpecError
from ..ir.dtypes import BOOL, I64, DType
from ..ir.expressions import TRUE, Axis, Expr, Integer, Load, axes_of, walk
from ..ir.op import Op
from ..ir.packed import PackedDType
from ..ir.signature import Signature
from .accesses import Accesses
from .bodies import Body
from .body_builder import BodyBuilder
from .reductions import FoldLowering, Reduction
from .stage import Stage
from .stages import Schedule
from .turns import local_temporaries

VECTOR_BYTES = 16
_PACKED_SIZE = 2  # Values of a packed dtype get as many lanes as elements of this size.
MAX_ROW_BYTES = 320  # A block's rows must fit in a GPU's shared memory.
Kind = Literal["map", "audit", "atomic", "segments", "rows", "turns"]


@dataclass(frozen=True)
class Table:
    """A tensor that is read through indices."""

    has_lanes: bool
    may_be_transposed: bool  # It has one index, which may run along adjacent elements.


@dataclass(frozen=True)
class Program:
    name: str
    kind: Kind
    text: str  # For a comment.
    operands: int
    has_lanes: bool
    has_outer_lanes: bool  # They are seldom adjacent.
    tables: tuple[Table, ...]  # In the order of the operands.
    needs_atomics: bool  # Whether it runs only on the route with atomics.
    computes: bool  # Whether what it stores went through arithmetic.
    lanes: int
    fixed_length: int  # Of the axis that is reduced, or 0 if calls differ in it.
    store: Body
    reduction: Reduction | None
    is_in_long_op: bool = False  # Whether its op has several reductions by unsorted keys.
    is_in_loop: bool = False  # Whether it runs along the turns of a loop.
    local_operands: int = 0  # A bit for each temporary that stays within its pass.
    still_operands: int = 0  # A bit for each that stays put: from term to term, or throughout a map.
    ends_pass: bool = False  # A GPU kernel of its own then runs it,
    earlier: tuple["Program", ...] = ()  # after these.

    @property
    def output(self) -> DType:
        return self.store.value.dtype

    @property
    def stages_of_pass(self) -> "tuple[Program, ...]":
        return (*self.earlier, self)

    @property
    def packed(self) -> list[PackedDType]:
        """The packed dtypes that it reads."""
        bodies = (self.store, *([self.reduction.term] if self.reduction else []))
        dtypes = (read.packed for body in bodies for reads in (body.reads, body.lane_reads) for read in reads)
        return list(dict.fromkeys(filter(None, dtypes)))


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
    absorbed = (name for stage in schedule.stages for name in stage.absorbed)
    added = dict.fromkeys((*schedule.tensors, *absorbed), I64) | schedule.narrow
    added |= {"accumulate": BOOL} if op.accumulates else {}
    local = local_temporaries(schedule.stages, op.args)
    for chosen in op.signatures:
        signature = replace(chosen, dtypes=added | chosen.dtypes)
        stages = [
            _StageLowering(op, signature, *pair) for pair in zip(schedule.stages, accesses, strict=True)
        ]
        has_atomics = any(stage.can_add_atomically for stage in stages)
        has_kernels = (s.stage.has_kernels and (has_atomics or s.stage.route != "atomic") for s in stages)
        programs = [s.program(local) if runs else None for s, runs in zip(stages, has_kernels, strict=True)]
        programs = list(_with_passes(schedule.stages, programs))
        for program in filter(None, programs):
            users[program].append(signature)
        numbers = tuple(list(users).index(program) if program else -1 for program in programs)
        lowerings.append(Lowering(signature, numbers, has_atomics, *_precision(op, signature, stages)))
    is_long = sum(bool(stage.fold and stage.fold.sort is not None) for stage in schedule.stages) > 1
    named: dict[Program, Program] = {}
    for number, (program, signatures) in enumerate(users.items()):
        name = "_".join([program.name, *_shared_types(signatures)])
        name = f"{name}_{number}" if any(name == other.name for other in named.values()) else name
        earlier = tuple(named[each] for each in program.earlier)
        named[program] = replace(program, name=name, is_in_long_op=is_long, earlier=earlier)
    return list(named.values()), lowerings


def _with_passes(stages: Sequence[Stage], programs: Sequence[Program | None]) -> Iterator[Program | None]:
    for at, (stage, program) in enumerate(zip(stages, programs, strict=True)):
        if program and stage.loop and not any(later.place for later in stages[at + 1 : at + 2]):
            yield replace(
                program, ends_pass=True, earlier=tuple(filter(None, programs[at - stage.place : at]))
            )
        else:
            yield program


def _precision(
    op: Op, signature: Signature, stages: "list[_StageLowering]"
) -> tuple[DType | None, DType | None]:
    lines = [stage for stage in stages if stage.stage.line]
    has_reals = any(signature.type_of(node).is_float for line in op.lines for node in walk(line.value))
    computes = any(line.store.computes or line.terms.computes for line in lines)
    accumulators = [line.fold.accumulator for line in lines if line.fold and not line.fold.moves]
    accumulator = max(accumulators, key=lambda dtype: dtype.is_float, default=None)
    return (signature.real if has_reals else I64) if computes else None, accumulator


def _shared_types(signatures: list[Signature]) -> list[str]:
    """Gives `bf16` for a variable with one dtype, and `x16` for one with one width."""
    choices = [set(dtypes) for dtypes in zip(*(s.variables for s in signatures), strict=True)]
    alike = [list(dtypes) for dtypes in choices if len({dtype.bits for dtype in dtypes}) == 1]
    return [dtypes[0].name if len(dtypes) == 1 else f"x{dtypes[0].bits}" for dtypes in alike]


class _StageLowering:
    def __init__(self, op: Op, signature: Signature, stage: Stage, accesses: Accesses) -> None:
        self.op, self.signature, self.stage, self.accesses = op, signature, stage, accesses
        self.output = signature.dtypes[stage.target.tensor] if stage.target else I64
        self.terms = BodyBuilder(op, signature, accesses, accesses.term_steps)
        self.store = BodyBuilder(op, signature, accesses, accesses.store_steps)
        self.fold = FoldLowering(stage, stage.fold, self.terms, self.output) if stage.fold else None
        if self.fold:
            self.store.known.update({node: self.fold.result(node) for node in self.fold.folded})

    @property
    def can_add_atomically(self) -> bool:
        """Narrower outputs would be rounded at every term."""
        is_real = self.output == self.signature.real == self.signature.type_of(self.stage.value)
        return self.stage.is_atomic and is_real

    def program(self, local: Collection[str]) -> Program:
        stage, lanes = self.stage, self.accesses.lanes
        loads = [node for node in self.accesses.operands if isinstance(node, Load)]
        dtypes = (self.signature.dtypes[load.tensor] for load in loads if lanes.vary(load))
        sizes = [_PACKED_SIZE if dtype.is_packed else dtype.size for dtype in dtypes]
        kind, store = self._store()
        reduction = self.fold.reduction(self._has_one_default()) if self.fold else None
        if reduction and reduction.term.row_bytes > MAX_ROW_BYTES:
            cause = "a term has too many parts that are the same along a row"
            raise SpecError(self.op.location("formula"), cause, "Split it with a temporary.")
        length = self.op.rules.get(stage.fold.axis) if stage.fold else None
        return Program(
            name=stage.name,
            kind=kind,
            text=stage.text,
            operands=len(self.accesses.operands),
            has_lanes=lanes.axis is not None,
            has_outer_lanes=lanes.is_outer,
            tables=tuple(self._table(load) for load in loads if load.indices and not store.target_offset),
            needs_atomics=stage.route == "atomic",
            computes=self.store.computes,
            lanes=VECTOR_BYTES // max(sizes, default=VECTOR_BYTES),
            fixed_length=length.number if isinstance(length, Integer) else 0,
            store=store,
            reduction=reduction,
            is_in_loop=bool(stage.loop),
            local_operands=sum(1 << self.accesses.operands.index(x) for x in loads if x.tensor in local),
            still_operands=sum(
                1 << k for k, node in enumerate(self.accesses.operands) if self._is_still(node)
            ),
        )

    def _is_still(self, node: Expr | None) -> bool:
        if not isinstance(node, Load | Axis):
            return False
        direct = [s for s in node.subscripts if s not in node.indices] if isinstance(node, Load) else [node]
        moving = {self.stage.fold.axis} if self.stage.fold else set(self.stage.axes)
        return not any(moving.intersection(axes_of(part)) for part in direct)

    def _table(self, load: Load) -> Table:
        has_any_strides = load.tensor in self.op.args  # A temporary is dense.
        may_be_adjacent = has_any_strides or load.subscripts[-1] in load.indices
        return Table(self.accesses.lanes.vary(load), len(load.indices) == 1 and may_be_adjacent)

    def _store(self) -> tuple[Kind, Body]:
        stage, store = self.stage, self.store
        if not stage.target:
            index, bound = store.value(stage.value, I64), store.value(stage.writes, I64)
            return "audit", replace(store.body(TRUE, index), bound=bound)
        if stage.is_atomic:
            body = store.body(stage.writes, store.value(stage.value, self.output))
            return "atomic", replace(body, target_offset=store.offset(stage.target))
        kind: Kind = "map" if not stage.fold else "segments" if stage.fold.key else "rows"
        value, offset = store.stored(stage.value, self.output), store.shared_offset(stage.target)
        return kind, replace(store.body(stage.writes, value), target_offset=offset)

    def _has_one_default(self) -> bool:
        line = self.stage.line
        if not line or line.loop:
            return False
        reads = {step.node for step in self.accesses.store_steps}
        # Unless it is inout, the target is read only to accumulate, and that skips elements with no terms.
        is_read = "inout" in self.op.tensors[line.target.tensor].words
        return reads <= {self.stage.target} and not is_read and not (line.reduce and line.reduce.keeps)
