"""An op's cells: each choice of types on each arch."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..ir.op import Op
from ..ir.signature import Signature
from .archs import Arch


@dataclass(frozen=True)
class Cell:
    name: str
    signature: Signature
    signature_number: int
    arch: Arch
    arch_number: int


def cells_of(op: Op, archs: Sequence[Arch]) -> list[Cell]:
    return [
        Cell("_".join(filter(None, (signature.name, arch.name))), signature, row, arch, column)
        for row, signature in enumerate(op.signatures)
        for column, arch in enumerate(archs)
    ]
