"""Which GPU kernels a program gets, and how much each thread has in flight."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..ir.op import Op
from ..schedule.bodies import Body
from ..schedule.programs import Program
from ..schedule.reductions import Reduction
from .archs import Arch

_REGISTER_FILE = 65536
_SINGLY_ROW_ROOM = 32 << 10  # Of shared memory, for two rows a thread.


@dataclass(frozen=True)
class Kernel:
    skeleton: str  # A template in runtime/cuda/.
    threads: int
    units: int  # Its third argument.
    blocks: int = 0  # That must fit on a multiprocessor, which caps the registers; 0 leaves that to nvcc.
    parameter: str = "Launch"  # The template of what it is told.


def kernels_of(program: Program, arch: Arch) -> list[Kernel | None]:
    """In the order of the variants in runtime/core/launch.h."""
    tuning = arch.tuning
    if program.kind == "audit":
        return [Kernel("audit", tuning["map_threads"], 1)]
    if program.kind == "atomic":
        return [Kernel("scatter_atomic", tuning["map_threads"], tuning["elements"])]
    if program.kind == "rows":
        vectors = Kernel("reduce_rows", tuning["reduce_threads"], program.lanes)
        return [Kernel("reduce_rows", tuning["reduce_threads"], 1), vectors if program.lanes > 1 else None]
    return _segments(program, program.reduction, tuning) if program.reduction else _map(program, tuning)


def has_gates(op: Op, programs: Sequence[Program]) -> bool:
    """Whether the order of ids or offsets may call the op's kernels off."""
    return bool(op.offsets) or any(program.reduction and program.reduction.may_sort for program in programs)


def _loads(body: Body) -> int:
    return max(sum(bool(read.element) for read in body.lane_reads), 1)


def _map(program: Program, tuning: dict[str, int]) -> list[Kernel | None]:
    threads, loads = tuning["map_threads"], _loads(program.store)
    vectors = max(tuning["vectors"] + 1 - loads, 1)
    registers = 2 if program.lanes == 2 else 1  # For one element.
    row_elements = tuning["row_elements"] // registers // (1 if loads == 1 else 2)
    lanes, gathers = program.has_lanes, program.gathers
    rows, row_words, clipped = _dense(program, tuning, row_elements) if lanes else (None, None, None)
    return [
        Kernel("map_elements", threads, tuning["elements"]),
        Kernel("map_vectors", threads, vectors) if lanes else None,
        Kernel("map_strided", threads, 2 if loads == 1 else 1) if lanes else None,
        rows,
        Kernel("gather_batched", threads, row_elements // 2) if lanes and gathers else None,
        Kernel("gather_shared", threads, tuning["elements"]) if gathers else None,
        Kernel("gather_shared_transposed", threads, tuning["elements"]) if lanes and gathers else None,
        row_words,
        Kernel("map_small", threads, loads, parameter="SmallMap") if lanes else None,
        Kernel("gather_shared_batched", tuning["row_threads"], 4) if lanes and gathers else None,
        clipped,
    ]


def _dense(program: Program, tuning: dict[str, int], elements: int) -> tuple[Kernel | None, ...]:
    """The kernels of runtime/cuda/map/shared_rows.cuh."""
    threads, loads, lanes = tuning["row_threads"], _loads(program.store), program.lanes
    has_small_rows = loads == 1 and not (program.store.first_load and program.store.values)
    # Narrow elements need more in flight for the same bytes, if their rows leave the registers for it.
    in_rows = elements * 3 // 2 if lanes >= 8 and has_small_rows else elements
    in_words = elements // 2 if lanes == 4 else elements * 3 // 4
    in_clipped = max(2 * tuning["row_elements"] // lanes, 1)
    # A choice between a few loads fits in the 32 registers that fill a multiprocessor. nvcc takes just more.
    is_choice = 1 < loads <= 3 and not (program.computes or program.gathers or program.store.values)
    return (
        Kernel("map_shared_rows", threads, in_rows, _REGISTER_FILE // threads // 32 if is_choice else 0),
        Kernel("map_row_words", threads, in_words) if lanes > 2 else None,
        Kernel("map_unaligned_words", threads, in_clipped) if lanes > 4 and not has_small_rows else None,
    )


def _segments(program: Program, reduction: Reduction, tuning: dict[str, int]) -> list[Kernel | None]:
    threads, loads, lanes = tuning["reduce_threads"], _loads(reduction.term), program.lanes
    tags = {"none": 0, "shared": 1, "each": lanes}[reduction.tags]
    state = lanes * max(reduction.accumulator_bytes // 4, 1) + 2 * tags
    shared = len(reduction.term.values)
    is_plain_half = lanes == state == 8 and loads == 1
    narrow_terms = min(tuning["terms"] * (1 if loads > 1 or reduction.jumps else 2), 16)
    has_table = reduction.jumps and not reduction.has_ids
    fills = reduction.has_one_default and reduction.has_ids
    fits_singly = 2 * tuning["long_bag_threads"] * reduction.term.row_bytes <= _SINGLY_ROW_ROOM
    singly_spare = (12 if is_plain_half else 20) + (8 if shared or tags > 1 else 0)

    def with_teams(skeleton: str, words: int, spare: int, threads: int = threads) -> Kernel | None:
        """`words` registers hold one load of one term. Left alone, nvcc takes more than it needs."""
        batch = tuning["terms"] if loads * words <= 4 else max(tuning["terms"] // 2, 4)
        registers = spare + batch * (loads * words + shared) + 3 * state // 2
        blocks = _REGISTER_FILE // threads // min(registers, 255)
        return Kernel(skeleton, threads, batch, blocks) if program.has_lanes else None

    return [
        with_teams("reduce_striped", max(lanes, 4), 40),
        with_teams("reduce_vectors", 4, 20 if is_plain_half else 32),  # Halves are widened one by one.
        Kernel("reduce_elements", tuning["element_threads"], narrow_terms),
        None if reduction.was_sorted else Kernel("reduce_no_workspace", threads, tuning["terms"]),
        Kernel("reduce_small", tuning["small_threads"], 32 if loads == 1 and not shared else 16, 1),
        with_teams("reduce_words", 4, 40) if lanes > 4 else None,
        Kernel("fill_empty", tuning["map_threads"], 4) if fills else None,
        _tiles(reduction, tuning) if reduction.has_ids else None,
        with_teams("reduce_long_bags", 4, singly_spare, tuning["long_bag_threads"])
        if has_table and fits_singly
        else None,
        Kernel("reduce_after_sort", tuning["map_threads"], 4, 4) if reduction.may_sort else None,
    ]


def _tiles(reduction: Reduction, tuning: dict[str, int]) -> Kernel:
    """A tile's values must fit in shared memory, several blocks at a time."""
    elements = 16 if reduction.tags == "none" and reduction.accumulator_bytes <= 4 else 8
    is_plain = reduction.tags == "none" and not reduction.jumps and not reduction.reads_group
    resident = 1280 if is_plain else 1024  # Threads on a multiprocessor.
    return Kernel("reduce_tiles", tuning["tile_threads"], elements, resident // tuning["tile_threads"])
