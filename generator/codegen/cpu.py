"""How a program's CPU kernels cut a row up, and which loops they get."""

from dataclasses import dataclass

from ..ir.dtypes import F32
from ..schedule.bodies import Body, Read
from ..schedule.kernel_ir import (
    ALWAYS,
    Convert,
    Decode,
    Encode,
    Lane,
    Operation,
    Value,
    Variable,
    operation,
    walk_values,
)
from ..schedule.programs import VECTOR_BYTES, Program
from ..schedule.reductions import Reduction
from .archs import Arch
from .cpu_chunks import Chunk, lift_conversions

# As in runtime/cpu/.
_CHUNK_BYTES, _STRIP_BYTES, _STATE_BYTES, _STATE_TAGS, _ROW_ACCUMULATORS = 64, 4096, 8192, 512, 128
RUN = 16  # Values of a packed dtype that are decoded together.
_MOST_READS_WITH_IDS = 5
_MOST_HELD_STEPS = 6  # Unrolling a longer term costs build time, and gains little.


@dataclass(frozen=True)
class CpuKernels:
    lanes: int
    strip: int
    held: tuple[int, ...]  # Counts of chunks, falling, that have a loop with accumulators in registers.
    touches_rows: bool  # Whether the first of several such loops may look up a table's pages in batches.
    ids: tuple[int, ...]  # Operands whose dtype is tested once, before a register loop for each signed dtype.
    store: Chunk
    term: Chunk | None
    copies: Value | None = None  # Where this test of a row holds, a map stores what its one load decodes.
    steady: tuple[Read, ...] = ()  # Those that are the same for all terms of a group.

    @property
    def id_dtypes(self) -> tuple[str, ...]:
        return ("IXS_I32", "IXS_I64") if self.ids else ()


def cpu_kernels(program: Program, arch: Arch) -> CpuKernels:
    lanes = program.lanes * _CHUNK_BYTES // VECTOR_BYTES if program.has_lanes else 1
    strip = lanes * _STRIP_BYTES // _CHUNK_BYTES if program.has_lanes else 1
    lane_bytes = _CHUNK_BYTES // lanes if program.has_lanes else 1
    store = lift_conversions(program.store.value, lane_bytes)
    reduction = program.reduction
    if not reduction:
        is_plain = [bool(read.packed) for read in program.store.lane_reads] == [
            True
        ] and not program.store.tests_lanes
        return CpuKernels(
            lanes, strip, (), False, (), store, None, _copies(program.store.value) if is_plain else None
        )
    most = _STATE_TAGS if reduction.tags == "each" else _STATE_BYTES // reduction.accumulator_bytes
    is_held = program.has_lanes and _suits_registers(reduction)
    chunk_bytes = lanes * reduction.accumulator_bytes
    # Rows and bins take their terms one by one.
    is_settled = program.kind == "segments" and not reduction.has_ids
    steady = _steady(reduction.term, program.still_operands) if is_settled else ()
    counts: tuple[int, ...] = (8, 4, 2, 1)
    if program.kind == "rows":  # All of its accumulators are held, or none. Its terms must share no lookup.
        is_held &= reduction.tags == "none" and not reduction.term.reads
        counts = (_ROW_ACCUMULATORS // lanes,)
    return CpuKernels(
        lanes=lanes,
        strip=min(strip, most),
        held=tuple(n for n in counts if is_held and n * chunk_bytes <= arch.tuning["held_bytes"]),
        # Rows that need no widening take so few instructions that several are waited for at once.
        touches_rows=is_held and reduction.shares_rows and chunk_bytes > _CHUNK_BYTES,
        ids=_ids([read for read in reduction.term.reads if read not in steady]),
        steady=steady,
        store=store,
        term=lift_conversions(reduction.term.value, lane_bytes),
    )


def _copies(value: Value) -> Value | None:
    match value:
        case Encode(args=(Decode(args=(Variable(lane=Lane.OWN),)) as load,)) if (
            value.target == load.source == F32
        ):
            return ALWAYS
        case Operation(op="select", args=(Variable(lane=Lane.NONE) as test, then, otherwise)):
            for side, reaches in ((then, test), (otherwise, operation("not", test))):
                if rest := _copies(side):
                    return reaches if rest == ALWAYS else operation("and", reaches, rest)
    return None


def _suits_registers(reduction: Reduction) -> bool:
    """Other terms cost much more than their accumulators' loads and stores, and so do other reducers."""
    term, merge = reduction.term, reduction.merge_value
    sizes = [read.element.size for read in term.lane_reads if read.element]
    is_light = len(sizes) <= 1 and _steps(term.value) <= _MOST_HELD_STEPS and reduction.tags != "each"
    is_sum = isinstance(merge, Operation) and merge.op == "add"
    if (
        reduction.was_sorted
        and reduction.has_ids
        and (reduction.shares_rows or sizes != [reduction.accumulator_bytes])
    ):
        return False
    return is_light and is_sum and (reduction.accumulator_bytes <= 4 or reduction.shares_rows)


def _steps(value: Value) -> int:
    """Counts the operations and the conversions of floats."""
    return sum(bool(part.args) and not isinstance(part, Convert) for part in walk_values(value))


def _steady(term: Body, still_operands: int) -> tuple[Read, ...]:
    found: dict[str, Read] = {}
    for read in term.reads:
        parts = (part for root in (read.guard, read.offset, read.value) if root for part in walk_values(root))
        is_still = read.kind == "index" or (read.kind != "search" and still_operands >> read.operand & 1)
        if is_still and all(part.name in found for part in parts if isinstance(part, Variable)):
            found[read.name] = read
    return tuple(found.values())


def _ids(reads: list[Read]) -> tuple[int, ...]:
    """Beside many other reads, the test of a dtype costs too little to earn a second loop."""
    is_short = len(reads) <= _MOST_READS_WITH_IDS
    return tuple(read.operand for read in reads if read.kind == "id" and is_short)
