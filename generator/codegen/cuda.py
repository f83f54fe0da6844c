"""The shape of each GPU variant: its threads, and how much each has in flight."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..ir.op import Op
from ..schedule.bodies import Body
from ..schedule.kernel_ir import walk_values
from ..schedule.programs import Program
from ..schedule.reductions import Reduction

Tuning = Mapping[str, int]

_REGISTER_FILE = 65536
_LONG_BAG_ROW_ROOM = 32 << 10  # Of shared memory, for two rows a thread.


@dataclass(frozen=True)
class Shape:
    threads: int
    units: int  # The skeleton's third argument.
    blocks: int = 0  # So many must fit on a multiprocessor, which caps the registers. 0 leaves that to nvcc.
    parameter: str = "Launch"  # The template of what it is told.


def has_gates(op: Op, programs: Sequence[Program]) -> bool:
    """Whether the order of ids or offsets, or a crowded bucket, may call the op's kernels off."""
    return bool(op.offsets) or any(program.reduction and program.reduction.has_ids for program in programs)


def _loads(body: Body) -> int:
    return max(sum(bool(read.element) for read in body.lane_reads), 1)


# ---- Maps ----


def audit_indices(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["map_threads"], 1)


def map_elements(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["map_threads"], tuning["elements"])


def map_vectors(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["map_threads"], max(tuning["vectors"] + 1 - _loads(program.store), 1))


def map_small(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["map_threads"], _loads(program.store), parameter="SmallMap")


def map_strided(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["map_threads"], 2 if _loads(program.store) == 1 else 1)


def _has_small_rows(program: Program) -> bool:
    """Whether a row shares no more than one address, or some values, with its lanes."""
    return _loads(program.store) == 1 and not (program.store.first_load and program.store.values)


def _row_elements(program: Program, tuning: Tuning) -> int:
    registers = 2 if program.lanes == 2 else 1  # For one element.
    return tuning["row_elements"] // registers // (1 if _loads(program.store) == 1 else 2)


def map_shared_rows(program: Program, tuning: Tuning) -> Shape:
    threads, elements = tuning["row_threads"], _row_elements(program, tuning)
    # Narrow elements need more in flight for the same bytes, if their rows leave the registers for it.
    units = elements * 3 // 2 if program.lanes >= 8 and _has_small_rows(program) else elements
    # A choice between a few loads fits in the 32 registers that fill a multiprocessor. nvcc takes just more.
    is_choice = 1 < _loads(program.store) <= 3 and not (
        program.computes or program.tables or program.store.values
    )
    return Shape(threads, units, _REGISTER_FILE // threads // 32 if is_choice else 0)


def map_repeated_rows(program: Program, tuning: Tuning) -> Shape:
    units = tuning["terms"] if program.has_outer_lanes else tuning["elements"]
    return Shape(tuning["row_threads"], units if _loads(program.store) <= 4 else units // 2)


def gather_batched(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["map_threads"], _row_elements(program, tuning) // 2)


def gather_shared_batched(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["row_threads"], 4)


# ---- Reductions ----


def _reduction(program: Program) -> Reduction:
    assert program.reduction
    return program.reduction


def _tags(program: Program) -> int:
    return {"none": 0, "shared": 1, "each": program.lanes}[_reduction(program).tags]


def _state_registers(program: Program) -> int:
    return program.lanes * max(_reduction(program).accumulator_bytes // 4, 1) + 2 * _tags(program)


def _is_plain_half(program: Program) -> bool:
    """Such halves are widened one by one, which takes few registers."""
    return program.lanes == _state_registers(program) == 8 and _loads(_reduction(program).term) == 1


def _in_subwarps(program: Program, tuning: Tuning, threads: int, words: int, spare: int) -> Shape:
    """`words` registers hold one load of one term. Left alone, nvcc takes more than it needs."""
    term = _reduction(program).term
    in_term = _loads(term) * words
    batch = tuning["terms"] if in_term <= 4 else max(tuning["terms"] // 2, 4)
    registers = spare + batch * (in_term + len(term.values)) + 3 * _state_registers(program) // 2
    return Shape(threads, batch, _REGISTER_FILE // threads // min(registers, 255))


def reduce_vectors(program: Program, tuning: Tuning) -> Shape:
    return _in_subwarps(program, tuning, tuning["reduce_threads"], 4, 20 if _is_plain_half(program) else 32)


def reduce_words(program: Program, tuning: Tuning) -> Shape:
    return _in_subwarps(program, tuning, tuning["reduce_threads"], 4, 40)


def reduce_striped(program: Program, tuning: Tuning) -> Shape:
    return _in_subwarps(program, tuning, tuning["reduce_threads"], max(program.lanes, 4), 40)


def has_room_for_long_bags(reduction: Reduction, tuning: Tuning) -> bool:
    return 2 * tuning["long_bag_threads"] * reduction.term.row_bytes <= _LONG_BAG_ROW_ROOM


def reduce_long_bags(program: Program, tuning: Tuning) -> Shape:
    is_heavy = _reduction(program).term.values or _tags(program) > 1
    spare = (12 if _is_plain_half(program) else 20) + (8 if is_heavy else 0)
    return _in_subwarps(program, tuning, tuning["long_bag_threads"], 4, spare)


def reduce_elements(program: Program, tuning: Tuning) -> Shape:
    reduction = _reduction(program)
    is_plain = _loads(reduction.term) == 1 and not reduction.jumps
    return Shape(tuning["element_threads"], min(tuning["terms"] * (2 if is_plain else 1), 16))


def reduce_no_workspace(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["reduce_threads"], tuning["terms"])


def reduce_small(program: Program, tuning: Tuning) -> Shape:
    term = _reduction(program).term
    return Shape(tuning["small_threads"], 32 if _loads(term) == 1 and not term.values else 16, 1)


def reduce_tiles(program: Program, tuning: Tuning) -> Shape:
    """A tile's values must fit in shared memory, several blocks at a time."""
    reduction = _reduction(program)
    elements = 16 if reduction.tags == "none" and reduction.accumulator_bytes <= 4 else 8
    is_plain = reduction.tags == "none" and not reduction.jumps and not reduction.reads_group
    resident = 1280 if is_plain else 1024  # Threads on a multiprocessor.
    return Shape(tuning["tile_threads"], elements, resident // tuning["tile_threads"])


def is_light(reduction: Reduction) -> bool:
    """Whether a term is one load, besides those of its row, and its result fits a register."""
    return _loads(reduction.term) == 1 and reduction.accumulator_bytes <= 4


def reduce_in_bins(program: Program, tuning: Tuning) -> Shape:
    reduction = _reduction(program)
    has_room = is_light(reduction) and not reduction.shares_rows
    return Shape(tuning["bin_threads"], tuning["terms"] // (1 if has_room else 2), 8)


def reduce_rows_in_bins(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["row_bin_threads"], tuning["terms"] // 2, 6)


def overwrite_vectors(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["row_threads"], tuning["elements"] // 2)


def overwrite_owned(program: Program, tuning: Tuning) -> Shape:
    return Shape(1024, tuning["elements"] // (1 if _loads(_reduction(program).term) == 1 else 2), 1)


def overwrite_in_bins(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["overwrite_threads"], tuning["terms"], 2)


def fill_empty(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["map_threads"], 4)


def reduce_after_sort(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["map_threads"], 4, 4)


def row_reduce_elements(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["row_threads"], 1)


def row_reduce_vectors(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["row_threads"], program.lanes)


def row_merge_pieces(program: Program, tuning: Tuning) -> Shape:
    return Shape(tuning["reduce_threads"], 1)


# ---- Windows ----

_MOST_LIGHT_STEPS = 40


def round_units(program: Program, tuning: Tuning) -> int:
    """What a thread has in flight in a map of a loop."""
    is_heavy = len(list(walk_values(program.store.value))) > _MOST_LIGHT_STEPS
    loads = max(_loads(program.store), 4 if is_heavy else 2)
    return max(tuning["round_vectors"] // loads, 1) if program.has_lanes else 1


def window_terms(program: Program, tuning: Tuning, lanes: int) -> int:
    """The terms that a fold has in flight."""
    term = _reduction(program).term
    words = sum(-(-lanes * read.element.size // 4) for read in term.lane_reads if read.element)
    return next(
        (n for n in (16, 8, 4) if n * words <= tuning["turn_words" if program.is_in_loop else "bag_words"]), 2
    )


def windows(program: Program, tuning: Tuning) -> Shape:
    first, warps = program.stages_of_pass[0], tuning["window_warps"]
    is_heavy = first.kind == "segments" and _state_registers(first) > 8
    return Shape(32, 1, warps // 2 if is_heavy else warps, "Pass")
