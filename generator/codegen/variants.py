"""The manifest of kernel variants. The C enum, the registry's table and each op's kernels all come from it.

A GPU variant's skeleton is the template of the same name in its header. The runtime chooses among a
program's variants; docs/architecture.md says where.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from ..schedule.programs import Kind, Program
from ..schedule.reductions import Reduction
from ..schedule.turns import MOST_OPERANDS
from . import cuda
from .archs import Arch
from .cpu import cpu_kernels

WHOLE_ROW = 16384  # As in runtime/core/nest.h.
Test = Callable[[Program, Arch], object]


class Role(Enum):
    GENERAL = auto()  # It takes any call of its kind of stage.
    ALTERNATIVE = auto()  # It replaces the general variant, where it can run and is faster.
    COMPANION = auto()  # It runs before another, where that is faster.
    REQUIRED = auto()  # It is the only one for its job.


@dataclass(frozen=True)
class Variant:
    name: str
    kind: Kind
    role: Role
    doc: str
    is_for: Test = lambda program, arch: True  # Which programs of its kind get it.
    header: str = ""  # These two are a GPU variant's.
    shape: Callable[[Program, cuda.Tuning], cuda.Shape] | None = None
    serves_both_halves: bool = False  # Conversions cost it so little that f16 and bf16 share one kernel.
    needs_signed_ids: bool = False  # A cell whose ids are u32, or of several dtypes, cannot use it.
    # It reads raw elements, or would not earn its build time for each packed dtype.
    skips_packed: bool = False
    skips_long_ops: bool = False  # Its gain is small, and would have to be built for each of many passes.

    @property
    def device(self) -> str:
        return "cuda" if self.shape else "cpu"

    @property
    def is_optional(self) -> bool:
        return self.role in (Role.ALTERNATIVE, Role.COMPANION)

    @property
    def rivals(self) -> "list[Variant]":
        """Those that may not run while it is forced."""
        competes = self.role in (Role.GENERAL, Role.ALTERNATIVE)
        peers = (v for v in VARIANTS if (v.device, v.kind) == (self.device, self.kind) and v != self)
        return [peer for peer in peers if competes and peer.role == Role.ALTERNATIVE]


def _has_lanes(program: Program, arch: Arch) -> bool:
    return program.has_lanes


def _is_wide(program: Program) -> bool:
    """Whether all that its lanes load has 8 bytes. Single elements then move nearly as fast as vectors."""
    body = program.reduction.term if program.reduction else program.store
    return (
        min((read.element.size for read in body.lane_reads if read.element), default=program.output.size) == 8
    )


def _is_rare(program: Program) -> bool:
    """Whether it is a reduction of a long op over other elements than those of 4 bytes."""
    load = program.reduction and program.reduction.term.first_load
    return bool(program.is_in_long_op and load and load.element and load.element.size != 4)


def _has_any_rows(program: Program, arch: Arch) -> bool:
    """The stage that clears an output for atomics writes whole vectors, or else has little to write."""
    return program.has_lanes and not program.needs_atomics


def _reduces(test: Callable[[Reduction], object]) -> Test:
    return lambda program, arch: program.reduction and test(program.reduction)


_may_fill = _reduces(lambda r: r.has_ids and r.has_one_default and r.may_visit_empty)
_overwrites, _folds = _reduces(lambda r: r.overwrites), _reduces(lambda r: not r.overwrites)


def _folds_rows(program: Program, arch: Arch) -> bool:
    return bool(program.has_lanes and _folds(program, arch))


def _suits_words(program: Program, arch: Arch) -> bool:
    """Words save only on loads, which are the smaller part of a heavier term."""
    r = program.reduction
    return bool(r and _folds_rows(program, arch) and program.lanes > 4 and cuda.is_light(r))


def _suits_bins(reduction: Reduction) -> bool:
    return reduction.was_sorted and not reduction.has_carries


def _suits_elements_in_bins(program: Program, arch: Arch) -> bool:
    r = program.reduction
    return bool(r and _suits_bins(r) and not r.overwrites and not _is_rare(program))


def _suits_rows_in_bins(program: Program, arch: Arch) -> bool:
    """Heavier terms would be short of registers, and narrower elements mostly gain nothing."""
    r = program.reduction
    is_light = r and cuda.is_light(r) and r.tags != "each" and program.lanes <= 4
    return bool(r and is_light and _folds_rows(program, arch) and _suits_bins(r))


def _suits_long_bags(program: Program, arch: Arch) -> bool:
    reduction = program.reduction
    return bool(
        reduction
        and program.has_lanes
        and program.lanes != 4  # There it gains under a tenth.
        and reduction.jumps
        and not reduction.has_ids
        and cuda.has_room_for_long_bags(reduction, arch.tuning)
    )


def _suits_windows(program: Program, arch: Arch) -> bool:
    """Whether the place of each bag's result takes arithmetic. It then gets no other alternative."""
    is_by_offsets = program.reduction and program.reduction.key == "offsets" and program.has_lanes
    return bool(is_by_offsets and program.store.target_offset and program.operands <= MOST_OPERANDS)


def _has_costly_rows(program: Program, arch: Arch) -> bool:
    """A plain gather reads an id, tests it and loads one vector, which memory hides unless it is packed."""
    store = program.store
    is_costly = len(store.reads) + len(store.lane_reads) > 3 or any(read.packed for read in store.lane_reads)
    return program.has_lanes and bool(store.reads) and is_costly


def _only_picks(program: Program, arch: Arch) -> bool:
    """Whether its lanes load only a table. Other loads would leave a faster pick little to gain."""
    return bool(program.tables) and sum(bool(read.element) for read in program.store.lane_reads) <= 1


def _picks_rows(program: Program, arch: Arch) -> bool:
    """Whether its first table also has lanes. Several lanes then share one pick."""
    return _only_picks(program, arch) and program.tables[0].has_lanes


def _may_pick_columns(program: Program, arch: Arch) -> bool:
    """With narrower elements, a copy of some rows of a transposed table is slower than strided loads."""
    return _picks_rows(program, arch) and program.tables[0].may_be_transposed and program.lanes <= 4


# A kind's general variant comes first.
VARIANTS = (
    Variant(
        "map_elements",
        "map",
        Role.GENERAL,
        "Takes one element at a time, in any layout.",
        header="map/map.cuh",
        shape=cuda.map_elements,
        serves_both_halves=True,
    ),
    Variant(
        "map_vectors",
        "map",
        Role.ALTERNATIVE,
        "Takes aligned rows 16 bytes at a time, and skips vectors that a mask rules out.",
        _has_lanes,
        "map/map.cuh",
        cuda.map_vectors,
    ),
    Variant(
        "map_small",
        "map",
        Role.ALTERNATIVE,
        "Gives each vector of a small call a thread, and has a short parameter.",
        _has_any_rows,
        "map/small_map.cuh",
        cuda.map_small,
        serves_both_halves=True,
        skips_packed=True,
        skips_long_ops=True,
    ),
    Variant(
        "map_strided",
        "map",
        Role.ALTERNATIVE,
        "Stores vectors from inputs of any stride, such as transposed ones.",
        lambda p, arch: _has_any_rows(p, arch) and not _is_wide(p),
        "map/map.cuh",
        cuda.map_strided,
        serves_both_halves=True,
        skips_packed=True,
        skips_long_ops=True,
    ),
    Variant(
        "map_shared_rows",
        "map",
        Role.ALTERNATIVE,
        "Works out each row of an odd width once, in shared memory.",
        lambda p, arch: _has_any_rows(p, arch) and not _is_wide(p),
        "map/shared_rows.cuh",
        cuda.map_shared_rows,
        skips_packed=True,
    ),
    Variant(
        "map_repeated_rows",
        "map",
        Role.ALTERNATIVE,
        "Works out a costly row once for many steps along a loop that moves no index.",
        _has_costly_rows,
        "map/map.cuh",
        cuda.map_repeated_rows,
    ),
    Variant(
        "gather_batched",
        "map",
        Role.ALTERNATIVE,
        "Repeats a pick along the last axis in several short rows.",
        lambda p, arch: p.has_lanes and _only_picks(p, arch) and (p.has_outer_lanes or not _is_wide(p)),
        "map/map.cuh",
        cuda.gather_batched,
        serves_both_halves=True,
        skips_packed=True,
    ),
    Variant(
        "gather_shared",
        "map",
        Role.ALTERNATIVE,
        "Copies a slice of the table to shared memory, and picks single elements there.",
        _only_picks,
        "map/shared_gather.cuh",
        cuda.map_elements,
        serves_both_halves=True,
        skips_packed=True,
    ),
    Variant(
        "gather_shared_batched",
        "map",
        Role.ALTERNATIVE,
        "Copies four small slices that have the same picks.",
        lambda p, arch: _picks_rows(p, arch) and not _is_wide(p),
        "map/shared_gather.cuh",
        cuda.gather_shared_batched,
        serves_both_halves=True,
        skips_packed=True,
    ),
    Variant(
        "gather_shared_transposed",
        "map",
        Role.ALTERNATIVE,
        "Copies a range of rows of a transposed table, 32 columns at a time.",
        lambda p, arch: _may_pick_columns(p, arch) and arch.sm >= 80,
        "map/shared_gather.cuh",
        cuda.map_elements,
        serves_both_halves=True,
        skips_packed=True,
    ),
    Variant(
        "audit_indices",
        "audit",
        Role.REQUIRED,
        "Counts bad indices, if the call has a fault record.",
        header="map/audit.cuh",
        shape=cuda.audit_indices,
    ),
    Variant(
        "scatter_atomic",
        "atomic",
        Role.ALTERNATIVE,
        "Sums with float atomics, if the caller allows them.",
        header="map/atomic.cuh",
        shape=cuda.map_elements,
    ),
    Variant(
        "overwrite_elements",
        "segments",
        Role.GENERAL,
        "Copies the last term of each group an element at a time, in any layout.",
        _overwrites,
        "reduce/last_terms.cuh",
        cuda.map_elements,
        serves_both_halves=True,
    ),
    Variant(
        "overwrite_vectors",
        "segments",
        Role.ALTERNATIVE,
        "Copies the last term of each group 16 bytes at a time.",
        lambda p, arch: _overwrites(p, arch) and p.has_lanes,
        "reduce/last_terms.cuh",
        cuda.overwrite_vectors,
    ),
    Variant(
        "overwrite_owned_elements",
        "segments",
        Role.ALTERNATIVE,
        "Has each block find the last terms of its own groups among up to 65,536, and copy them.",
        _overwrites,
        "reduce/owners.cuh",
        cuda.overwrite_owned,
        serves_both_halves=True,
    ),
    Variant(
        "overwrite_owned_vectors",
        "segments",
        Role.ALTERNATIVE,
        "Does the same 16 bytes at a time.",
        lambda p, arch: _overwrites(p, arch) and p.has_lanes,
        "reduce/owners.cuh",
        cuda.overwrite_owned,
    ),
    Variant(
        "reduce_elements",
        "segments",
        Role.GENERAL,
        "Gives each output a thread, in any layout.",
        _folds,
        "reduce/elements.cuh",
        cuda.reduce_elements,
        serves_both_halves=True,
    ),
    Variant(
        "reduce_vectors",
        "segments",
        Role.ALTERNATIVE,
        "Gives each stretch of an aligned row a subwarp, which lists the terms of short groups.",
        lambda p, arch: _folds_rows(p, arch) and not _is_wide(p) and not _is_rare(p),
        "reduce/subwarps.cuh",
        cuda.reduce_vectors,
    ),
    Variant(
        "reduce_words",
        "segments",
        Role.ALTERNATIVE,
        "Has subwarps read rows of narrow elements that are aligned to 4 bytes.",
        _suits_words,
        "reduce/subwarps.cuh",
        cuda.reduce_words,
        serves_both_halves=True,
        skips_packed=True,
        skips_long_ops=True,
    ),
    Variant(
        "reduce_striped",
        "segments",
        Role.ALTERNATIVE,
        "Has subwarps read rows of any stride and alignment.",
        _folds_rows,
        "reduce/subwarps.cuh",
        cuda.reduce_striped,
        serves_both_halves=True,
        skips_packed=True,
    ),
    Variant(
        "reduce_long_bags",
        "segments",
        Role.ALTERNATIVE,
        "Has subwarps fold long bags of aligned rows, with no list of terms.",
        _suits_long_bags,
        "reduce/long_bags.cuh",
        cuda.reduce_long_bags,
    ),
    Variant(
        "reduce_windows",
        "segments",
        Role.ALTERNATIVE,
        "Has a warp fold neighbouring bags as one list, and work out where 32 of them go at once.",
        _suits_windows,
        "windows/windows.cuh",
        cuda.windows,
    ),
    Variant(
        "reduce_tiles",
        "segments",
        Role.ALTERNATIVE,
        "Reads ids and rows of up to four elements in one pass, with no offsets.",
        _reduces(lambda r: r.has_ids and not r.overwrites and (r.has_one_default or r.may_skip_empty)),
        "reduce/tiles.cuh",
        cuda.reduce_tiles,
        serves_both_halves=True,
        skips_packed=True,
        skips_long_ops=True,
    ),
    Variant(
        "reduce_small",
        "segments",
        Role.ALTERNATIVE,
        "Sorts and reduces up to 4,096 terms in one launch.",
        header="reduce/small.cuh",
        shape=cuda.reduce_small,
        serves_both_halves=True,
        skips_long_ops=True,
    ),
    Variant(
        "reduce_in_bins",
        "segments",
        Role.ALTERNATIVE,
        "Keeps a range of single outputs in shared memory, and adds their terms with no full sort.",
        _suits_elements_in_bins,
        "reduce/bins.cuh",
        cuda.reduce_in_bins,
        serves_both_halves=True,
        skips_packed=True,
    ),
    Variant(
        "reduce_rows_in_bins",
        "segments",
        Role.ALTERNATIVE,
        "Does the same for rows of up to 32 bytes, with four columns in a bin.",
        _suits_rows_in_bins,
        "reduce/bins.cuh",
        cuda.reduce_rows_in_bins,
        skips_packed=True,
        skips_long_ops=True,
    ),
    Variant(
        "overwrite_in_bins",
        "segments",
        Role.ALTERNATIVE,
        "Finds the last term of each of a range of single outputs with atomics in shared memory.",
        _reduces(lambda r: _suits_bins(r) and r.overwrites),
        "reduce/overwrite.cuh",
        cuda.overwrite_in_bins,
        serves_both_halves=True,
        skips_packed=True,
    ),
    Variant(
        "fill_empty",
        "segments",
        Role.COMPANION,
        "Fills the output first, so that empty groups can be skipped.",
        _may_fill,
        "reduce/fill.cuh",
        cuda.fill_empty,
        serves_both_halves=True,
    ),
    Variant(
        "reduce_no_workspace",
        "segments",
        Role.REQUIRED,
        "Gives each output a thread, and needs no workspace.",
        _reduces(lambda r: not r.was_sorted),
        "reduce/elements.cuh",
        cuda.reduce_no_workspace,
        serves_both_halves=True,
    ),
    Variant(
        "reduce_after_sort",
        "segments",
        Role.REQUIRED,
        "Reduces by ids that are declared sorted but are not. Otherwise it leaves at once.",
        _reduces(lambda r: r.may_sort),
        "reduce/fallback.cuh",
        cuda.reduce_after_sort,
        serves_both_halves=True,
    ),
    Variant(
        "row_reduce_elements",
        "rows",
        Role.GENERAL,
        "Gives each row, or each piece of a long one, up to a warp, in any layout.",
        header="reduce/rows.cuh",
        shape=cuda.row_reduce_elements,
        serves_both_halves=True,
    ),
    Variant(
        "row_reduce_vectors",
        "rows",
        Role.ALTERNATIVE,
        "Reads aligned rows 16 bytes at a time.",
        lambda p, _: p.has_lanes and p.lanes > 1 and not p.fixed_length % p.lanes,
        "reduce/rows.cuh",
        cuda.row_reduce_vectors,
    ),
    Variant(
        "row_merge_pieces",
        "rows",
        Role.REQUIRED,
        "Reduces the results of the pieces of a long row.",
        lambda p, arch: not 0 < p.fixed_length <= WHOLE_ROW,
        header="reduce/rows.cuh",
        shape=cuda.row_merge_pieces,
        serves_both_halves=True,
    ),
    Variant(
        "take_turns",
        "turns",
        Role.REQUIRED,
        "Takes a few turns of a loop at a time through all stages of a pass.",
        lambda p, arch: p.ends_pass,
        "windows/windows.cuh",
        cuda.windows,
    ),
    Variant("cpu_map_elements", "map", Role.GENERAL, "Takes one element at a time, in any layout."),
    Variant(
        "cpu_map_strips",
        "map",
        Role.ALTERNATIVE,
        "Takes rows in chunks of 64 bytes, and prefetches later ones.",
        _has_lanes,
    ),
    Variant(
        "cpu_audit_indices", "audit", Role.REQUIRED, "Counts bad indices, if the call has a fault record."
    ),
    Variant("cpu_reduce_elements", "segments", Role.GENERAL, "Folds one column at a time, in any layout."),
    Variant(
        "cpu_reduce_strips", "segments", Role.ALTERNATIVE, "Folds rows in chunks of 64 bytes.", _has_lanes
    ),
    Variant(
        "cpu_reduce_in_registers",
        "segments",
        Role.ALTERNATIVE,
        "Folds a few chunks at a time, with the accumulators in registers.",
        lambda p, arch: cpu_kernels(p, arch).held,
        needs_signed_ids=True,
    ),
    Variant(
        "cpu_reduce_in_bins",
        "segments",
        Role.ALTERNATIVE,
        "Adds each term to its group's running result, with no sort.",
        _reduces(lambda r: r.was_sorted and r.has_ids),
    ),
    Variant(
        "cpu_fill_empty",
        "segments",
        Role.COMPANION,
        "Fills the output first, so that empty groups can be skipped.",
        _may_fill,
    ),
    Variant("cpu_row_reduce", "rows", Role.REQUIRED, "Folds a row into 128 accumulators."),
)


def variants_of(program: Program, arch: Arch) -> list[Variant]:
    """In the manifest's order."""
    if program.needs_atomics and not arch.sm:
        return []
    kind = "turns" if program.is_in_loop and arch.sm else program.kind
    of_kind = (v for v in VARIANTS if (v.device, v.kind) == (arch.device, kind))
    suited = (v for v in of_kind if v.is_for(program, arch) and not (v.skips_packed and program.packed))
    built = [v for v in suited if not (v.skips_long_ops and program.is_in_long_op)]
    has_windows = any(v.is_for is _suits_windows for v in built)
    return [v for v in built if not has_windows or not v.is_optional or v.is_for is _suits_windows]


def c_set(variants: Iterable[Variant]) -> str:
    """Spells an ixs_variants."""
    return " | ".join(f"IXS_VARIANT_BIT(IXSI_{variant.name.upper()})" for variant in variants) or "0"
