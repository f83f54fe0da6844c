"""How a program's CPU kernels cut a row up, and which of its conversions they do a chunk at a time."""

import re
from dataclasses import dataclass

from ..schedule.bodies import Body
from ..schedule.c_expression import bare
from ..schedule.programs import VECTOR_BYTES, Program
from .archs import Arch

# As in runtime/cpu/.
_CHUNK_BYTES, _STRIP_BYTES, _STATE_BYTES, _STATE_TAGS = 64, 4096, 8192, 512
_LONGEST_HELD_TERM = 120  # In characters. Unrolling a longer one costs build time, and gains little.


@dataclass(frozen=True)
class ChunkText:
    """A body's value for lane v, after the conversions that are done for a whole chunk."""

    tested: tuple[str, ...]  # Loads of bytes that become `<name>_wide`,
    widened: tuple[str, ...]  # and loads of f16.
    rounded: tuple[str, ...]  # What goes into `narrow<n>`.
    value: str


@dataclass(frozen=True)
class CpuKernels:
    lanes: int
    strip: int
    held: tuple[int, ...]  # Counts of chunks, falling, that have a loop with accumulators in registers.
    touches_held: bool  # Whether the first of several such loops may look up a table's pages in batches.
    id_tests: tuple[str, ...]  # Each has a held loop of its own, which then need not test the ids' dtype.
    store: ChunkText
    term: ChunkText | None


def cpu_kernels(program: Program, arch: Arch) -> CpuKernels:
    lanes = program.lanes * _CHUNK_BYTES // VECTOR_BYTES if program.has_lanes else 1
    strip = lanes * _STRIP_BYTES // _CHUNK_BYTES if program.has_lanes else 1
    held: tuple[int, ...] = ()
    touches_held = False
    reduction = program.reduction
    if reduction:
        most = _STATE_TAGS if reduction.tags == "each" else _STATE_BYTES // reduction.accumulator_bytes
        strip = min(strip, most)
        is_simple = reduction.tags != "each" and len(reduction.term.value) <= _LONGEST_HELD_TERM
        chunk_bytes = lanes * reduction.accumulator_bytes
        if program.kind == "segments" and program.has_lanes and is_simple:
            held = tuple(count for count in (8, 4, 2, 1) if count * chunk_bytes <= arch.tuning["held_bytes"])
            # Rows that need no widening take so few instructions that several are waited for at once.
            touches_held = reduction.shares_rows and chunk_bytes > _CHUNK_BYTES
    term = _chunk_text(reduction.term, lanes) if reduction else None
    id_tests = _id_tests(reduction.term) if reduction else ()
    return CpuKernels(lanes, strip, held, touches_held, id_tests, _chunk_text(program.store, lanes), term)


def _id_tests(body: Body) -> tuple[str, ...]:
    ids = [read.operand for read in body.reads if read.kind == "id"]
    tests = (
        "".join(f" && launch->operand[{k}].dtype == IXS_{dtype}" for k in ids) for dtype in ("I32", "I64")
    )
    return tuple(dict.fromkeys(tests))


def _chunk_text(body: Body, lanes: int) -> ChunkText:
    reads = r"ixsi_read_f16\((\w+)\[v\]\)"
    value = re.sub(reads, r"\1_wide[v]", body.value)
    bytes_ = [read.name for read in body.lane_reads if read.element == "uint8_t" and lanes < _CHUNK_BYTES]
    tested = tuple(name for name in bytes_ if re.search(rf"\b{name}\[v\] != 0", value))
    for name in tested:
        value = re.sub(rf"\b{name}\[v\] != 0", f"{name}_wide[v] != 0", value)
    rounded: list[str] = []
    while (start := value.find("ixsi_round_f16(")) >= 0:
        opening = value.index("(", start)
        argument = _enclosed(value[opening:])
        value = f"{value[:start]}narrow{len(rounded)}[v]{value[opening + len(argument) :]}"
        rounded.append(bare(argument))
    return ChunkText(tested, tuple(dict.fromkeys(re.findall(reads, body.value))), tuple(rounded), value)


def _enclosed(text: str) -> str:
    """The start of `text`, up to the parenthesis that closes its first."""
    end = text.index(")") + 1
    while text.count("(", 0, end) != text.count(")", 0, end):
        end = text.index(")", end) + 1
    return text[:end]
