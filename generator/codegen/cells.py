"""An op's cells: each choice of types on each arch."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..ir.expressions import Load
from ..ir.signature import Signature
from ..schedule.accesses import Accesses
from ..schedule.programs import Lowering, Program
from .archs import Arch
from .variants import VARIANTS, Variant, variants_of


@dataclass(frozen=True)
class Cell:
    name: str
    signature: Signature
    signature_number: int
    arch: Arch
    arch_number: int
    variants: list[Variant]


def cells_of(
    lowerings: Sequence[Lowering],
    programs: Sequence[Program],
    accesses: Sequence[Accesses],
    archs: Sequence[Arch],
) -> list[Cell]:
    def cell(row: int, column: int) -> Cell:
        lowering, arch = lowerings[row], archs[column]
        signature = lowering.signature
        usable = {
            variant.name
            for number, stage in zip(lowering.programs, accesses, strict=True)
            if number >= 0
            for variant in variants_of(programs[number], arch)
            if not variant.needs_signed_ids or _has_signed_ids(programs[number], stage, signature)
        }
        name = "_".join(filter(None, (signature.name, arch.name)))
        return Cell(name, signature, row, arch, column, [v for v in VARIANTS if v.name in usable])

    return [cell(row, column) for row in range(len(lowerings)) for column in range(len(archs))]


def _has_signed_ids(program: Program, accesses: Accesses, signature: Signature) -> bool:
    """Whether all the ids whose dtype a term tests at run time are i32, or all are i64."""
    reads = program.reduction.term.reads if program.reduction else ()
    loads = (accesses.operands[read.operand] for read in reads if read.kind == "id")
    dtypes = {signature.dtypes[load.tensor] for load in loads if isinstance(load, Load)}
    return len(dtypes) <= 1 and all(dtype.signed for dtype in dtypes)
