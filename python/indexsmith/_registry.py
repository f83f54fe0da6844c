"""What the library's registry says of an op's sizes, parameters and cells."""

import ctypes
from dataclasses import dataclass, field

from . import _abi
from ._variants import names_in


@dataclass(frozen=True)
class Dim:
    """`N`, `N...`, `B + 1` or `3`."""

    size: str | None  # None for a plain number.
    extra: int  # Is added to the size.
    variadic: bool


@dataclass(frozen=True)
class Parameter:
    name: str
    declaration: str  # As in the spec, for people to read: "T[N..., D]".
    kind: str  # "tensor", "scalar", "number", "position" or "size"; "unknown" from a newer library.
    flags: frozenset[str]  # The header's IXS_ARG_ flags in lower case, such as "output" and "updated".
    type_variable: str | None
    dtype: str | None  # Where no variable gives it.
    offset: int  # Of its field in ixs_<op>_args.
    dims: tuple[Dim, ...] = ()  # A tensor's.
    size: str | None = None  # The V of position(V), or the S of size(S).
    gradient_of: str | None = None  # "x" for the tensor grad_x of a gradient op.


@dataclass(frozen=True)
class Cell:
    name: str  # "bf16_i64_sm90"
    arch: str
    device: str
    types: tuple[str | None, ...]  # One for each of the op's type variables.
    variants: tuple[str, ...] = field(default=(), compare=False)  # Those that its calls can launch.


def read_sizes(dll: ctypes.CDLL, op: _abi.Op) -> dict[str, bool]:
    """Whether each size is variadic, by its name, in the registry's order."""
    sizes = (dll.ixs_op_size(op, number).contents for number in range(op.size_count))
    return {size.name.decode(): size.variadic for size in sizes}


def read_parameter(dll: ctypes.CDLL, op: _abi.Op, number: int, sizes: dict[str, bool]) -> Parameter:
    arg, names = dll.ixs_op_arg(op, number).contents, list(sizes)
    dims = (
        Dim(None, dim.extra, False)
        if dim.size < 0
        else Dim(names[dim.size], dim.extra, sizes[names[dim.size]])
        for dim in arg.dims[: arg.dim_count]
    )
    return Parameter(
        name=arg.name.decode(),
        declaration=arg.declaration.decode(),
        kind=_abi.ARG_KINDS[arg.kind] if arg.kind < len(_abi.ARG_KINDS) else "unknown",
        flags=frozenset(flag for bit, flag in enumerate(_abi.ARG_FLAGS) if arg.flags >> bit & 1),
        type_variable=op.type_names[arg.type_variable].decode() if arg.type_variable >= 0 else None,
        dtype=_abi.dtype_name(dll, arg.dtype),
        offset=arg.offset,
        dims=tuple(dims),
        size=names[arg.size] if arg.size >= 0 else None,
        gradient_of=arg.gradient_of.decode() if arg.gradient_of else None,
    )


def read_cell(dll: ctypes.CDLL, op: _abi.Op, number: int) -> Cell:
    cell = dll.ixs_op_cell(op, number).contents
    types = tuple(_abi.dtype_name(dll, cell.types[i]) for i in range(op.type_count))
    return Cell(
        cell.name.decode(), cell.arch.decode(), _abi.DEVICES[cell.device], types, names_in(dll, cell.variants)
    )
