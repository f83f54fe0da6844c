"""What the library's registry says of an op's parameters and cells."""

import ctypes
from dataclasses import dataclass

from . import _abi


@dataclass(frozen=True)
class Parameter:
    name: str
    declaration: str  # As in the spec: "T[N..., D]".
    kind: str  # "tensor", "scalar", "number", "position" or "size"; "unknown" from a newer library.
    flags: frozenset[str]  # The header's IXS_ARG_ flags in lower case, such as "output" and "updated".
    type_variable: str | None
    dtype: str | None  # Where no variable gives it.
    offset: int  # Of its field in ixs_<op>_args.


@dataclass(frozen=True)
class Cell:
    name: str  # "bf16_i64_sm90"
    arch: str
    device: str
    types: tuple[str | None, ...]  # One for each of the op's type variables.


def read_parameter(dll: ctypes.CDLL, op: _abi.Op, number: int) -> Parameter:
    arg = dll.ixs_op_arg(op, number).contents
    return Parameter(
        name=arg.name.decode(),
        declaration=arg.declaration.decode(),
        kind=_abi.ARG_KINDS[arg.kind] if arg.kind < len(_abi.ARG_KINDS) else "unknown",
        flags=frozenset(flag for bit, flag in enumerate(_abi.ARG_FLAGS) if arg.flags >> bit & 1),
        type_variable=op.type_names[arg.type_variable].decode() if arg.type_variable >= 0 else None,
        dtype=_abi.dtype_name(dll, arg.dtype),
        offset=arg.offset,
    )


def read_cell(dll: ctypes.CDLL, op: _abi.Op, number: int) -> Cell:
    cell = dll.ixs_op_cell(op, number).contents
    types = tuple(_abi.dtype_name(dll, cell.types[i]) for i in range(op.type_count))
    return Cell(cell.name.decode(), cell.arch.decode(), _abi.DEVICES[cell.device], types)
