"""What the library's registry says of an op's sizes, parameters and cells."""

import ctypes
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from . import _abi
from ._variants import names_in

# In postfix order: numbers, the names of sizes, and functions of two values.
Rule = tuple[int | str | Callable[[Any, Any], Any], ...]
RULE_STEPS = (operator.add, operator.sub, operator.mul, lambda a, b: a // b if b else 0)


@dataclass(frozen=True)
class Dim:
    """`N`, `N...`, `B + 1`, `3` or `V // 32`."""

    size: str | None  # None for a plain number.
    extra: int  # Is added to the size.
    variadic: bool
    rule: Rule = ()  # Of a size that follows from others.

    @property
    def sizes(self) -> tuple[str, ...]:
        """Those that its length depends on."""
        return tuple(step for step in self.rule or (self.size,) if isinstance(step, str))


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
    gradient_of: str | None = None  # "x" for a derivative of the forward op's x, such as grad_x.
    reads: frozenset[str] = frozenset()  # Of an output: the arguments whose contents it depends on.

    @property
    def is_required(self) -> bool:
        """A zeroed size is taken from the tensors, and a zeroed bool is a flag that is off."""
        is_flag = self.kind == "number" and self.dtype == "bool"
        return not ("optional" in self.flags or self.kind == "size" or is_flag)


@dataclass(frozen=True)
class Cell:
    name: str  # "bf16_i64_sm90"
    arch: str
    device: str
    types: tuple[str | None, ...]  # One for each of the op's type variables.
    variants: tuple[str, ...] = field(default=(), compare=False)  # Those that its calls can launch.


def read_sizes(dll: ctypes.CDLL, op: _abi.Op) -> dict[str, Dim]:
    """By their names, in the registry's order."""
    sizes = [dll.ixs_op_size(op, number).contents for number in range(op.size_count)]
    names = [size.name.decode() for size in sizes]

    def read_rule(rule: _abi.SizeRule) -> Rule:
        steps = rule.steps[: rule.step_count] if rule.step_count else ()
        return tuple(
            RULE_STEPS[s.kind - 2] if s.kind > 1 else names[s.value] if s.kind else s.value for s in steps
        )

    return {
        name: Dim(name, 0, size.variadic, read_rule(size.rule))
        for name, size in zip(names, sizes, strict=True)
    }


def read_parameter(dll: ctypes.CDLL, op: _abi.Op, number: int, sizes: dict[str, Dim]) -> Parameter:
    arg, names = dll.ixs_op_arg(op, number).contents, list(sizes)
    dims = (
        Dim(None, dim.extra, False) if dim.size < 0 else replace(sizes[names[dim.size]], extra=dim.extra)
        for dim in arg.dims[: arg.dim_count]
    )
    read = (dll.ixs_op_arg(op, at).contents for at in range(op.arg_count) if arg.reads >> at & 1)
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
        reads=frozenset(each.name.decode() for each in read),
    )


def read_cell(dll: ctypes.CDLL, op: _abi.Op, number: int) -> Cell:
    cell = dll.ixs_op_cell(op, number).contents
    types = tuple(_abi.dtype_name(dll, cell.types[i]) for i in range(op.type_count))
    return Cell(
        cell.name.decode(), cell.arch.decode(), _abi.DEVICES[cell.device], types, names_in(dll, cell.variants)
    )
