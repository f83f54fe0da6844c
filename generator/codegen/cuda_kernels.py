"""Lists what an op's CUDA file holds: formulas with their kernels, and the kernels that each program runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..ir.packed import PackedDType
from ..schedule.programs import Program
from .archs import Arch
from .cuda import Shape
from .halves import pair_halves
from .variants import Variant, variants_of


@dataclass(frozen=True)
class Kernel:
    formula: Program
    variant: Variant
    shape: Shape

    @property
    def name(self) -> str:
        return f"{self.formula.name}_{self.variant.name}"

    @property
    def formula_type(self) -> str:
        names = ", ".join(program.name for program in self.formula.stages_of_pass)
        return f"ixsi::Stages<{names}>" if self.shape.parameter == "Pass" else names

    @property
    def operands(self) -> int:
        return sum(program.operands for program in self.formula.stages_of_pass)


@dataclass(frozen=True)
class KernelTable:
    program: Program
    kernels: list[Kernel]  # In the manifest's order.
    is_bf16: bool  # For the kernels that it shares with f16.

    @property
    def has_bins(self) -> bool:
        return any(kernel.variant.header == "reduce/bins.cuh" for kernel in self.kernels)


def kernel_tables(programs: Sequence[Program], arch: Arch) -> list[KernelTable]:
    pairs = pair_halves(programs)
    shared = {program.name: either for *twins, either in pairs for program in twins}

    def kernel(program: Program, variant: Variant) -> Kernel:
        assert variant.shape
        formula = shared.get(program.name, program) if variant.serves_both_halves else program
        return Kernel(formula, variant, variant.shape(program, arch.tuning))

    return [
        KernelTable(
            program,
            [kernel(program, variant) for variant in variants_of(program, arch)],
            any(program is bf16 for _, bf16, _ in pairs),
        )
        for program in programs
    ]


def kernels_by_formula(tables: Sequence[KernelTable]) -> dict[Program, list[Kernel]]:
    """Each kernel comes once. A program is here even if it shares all of its own."""
    kernels = {kernel.name: kernel for table in tables for kernel in table.kernels}.values()
    formulas = dict.fromkeys([*(table.program for table in tables), *(kernel.formula for kernel in kernels)])
    return {formula: [kernel for kernel in kernels if kernel.formula is formula] for formula in formulas}


def decoder_runs(programs: Sequence[Program]) -> dict[PackedDType, list[int]]:
    """For each packed dtype, the counts of adjacent values that some kernel reads."""
    return {
        dtype: sorted({1, *(program.lanes for program in programs if dtype in program.packed)})
        for program in programs
        for dtype in program.packed
    }
