"""Describes an op in the terms of runtime/core/op.h, from which the runtime derives every check."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..ir.arguments import Argument, Position, Scalar, SizeArgument, Tensor
from ..ir.dtypes import DTYPES, F64, DType
from ..ir.expressions import (
    FALSE,
    TRUE,
    Affine,
    Apply,
    Axis,
    Expr,
    IdKey,
    Index,
    Integer,
    Load,
    OffsetKey,
    SegmentOf,
    Size,
    names_read,
)
from ..ir.needs import Needs, needs_of
from ..ir.op import Op
from ..ir.shapes import anchor
from ..ir.sizes import SIZE_OPERATORS
from ..schedule.accesses import Accesses
from ..schedule.kernel_ir import constant
from ..schedule.stage import EvenKey, Stage, TurnKey, sums_copies
from ..schedule.stages import Schedule
from ..schedule.turns import local_temporaries, rows_of
from .c_printer import c_expression

_STEPS = dict(zip(SIZE_OPERATORS, ("ADD", "SUBTRACT", "MULTIPLY", "DIVIDE"), strict=True))
_NUMBER_TYPES = {
    "bool": "bool",
    "i32": "int32_t",
    "u32": "uint32_t",
    "i64": "int64_t",
    "f32": "float",
    "f64": "double",
}


@dataclass(frozen=True)
class ArgRow:
    name: str
    declaration: str
    c_type: str  # Empty for a temporary.
    kind: str
    flags: tuple[str, ...]
    type_variable: int
    dtype: DType | None
    dims: tuple[tuple[int, int], ...]
    may_overwrite: int
    slot: int
    fallback: str
    size: int  # The one that a position or a size argument names.
    anchor: tuple[int, int] | None  # The tensor and the dim that a position points at.
    gradient_of: str | None
    reads: int  # Of an output: a bit for each argument.
    needs: int
    is_local: bool


Steps = tuple[tuple[str, int], ...]  # Of a rule, in postfix order.


@dataclass(frozen=True)
class StrideRow:
    dim: int
    axis: int | str  # -1 for where the subscript starts.
    steps: Steps


@dataclass(frozen=True)
class AccessRow:
    label: str
    tensor: str
    size: int | str = 0
    indirect: int = 0
    has_lanes: bool = False
    in_terms: bool = False
    strides: tuple[StrideRow, ...] = ()
    is_own_row: bool = False


@dataclass(frozen=True)
class StageRow:
    name: str
    schedule: str
    route: str
    target: int
    axes: tuple[int | str, ...]
    split: tuple[int, int] | None  # The size and the divisor.
    accesses: tuple[AccessRow, ...]
    has_lanes: bool
    term_axis: int
    segment_axis: int
    batch_axes: int
    sort: int
    key_wraps: bool
    skips_empty: str
    serves: int
    sums_copies: bool
    place: int | None  # In its pass, if it is in a loop.


class Tables:
    def __init__(self, op: Op, schedule: Schedule, accesses: list[Accesses]) -> None:
        self.op = op
        arguments: dict[str, Argument] = dict(op.args)
        if op.accumulates:
            arguments["accumulate"] = Scalar("accumulate", op.location("args"), "bool")
        self.everything = arguments | schedule.tensors
        self.names = list(self.everything)
        self.updated = {stage.target.tensor for stage in schedule.stages if stage.target and stage.updates}
        read = {name for line in op.lines for name in names_read(line.value)}
        self.added_to = {line.target.tensor for line in op.lines if line.adds} - read
        self.needs = needs_of(op)
        self.local = local_temporaries(schedule.stages, op.args)
        self.served = _outputs_served(op, schedule)
        self.args = [self._arg(arg) for arg in arguments.values()]
        self.temporaries = [self._arg(arg) for name, arg in schedule.tensors.items() if name not in arguments]
        self.stages = [self._stage(*pair) for pair in zip(schedule.stages, accesses, strict=True)]
        self.rules = {size: self._steps(rule) for size, rule in op.rules.items()}
        self.accumulate_slot = op.scalar_names.index("accumulate") if op.accumulates else -1
        self.offsets = self._bits(op.offsets)
        self.audited = self._bits(op.outputs if op.optional_inputs else ())

    def optional_needs(self, output: str) -> list[str]:
        return [name for name in self.op.optional_inputs if name in self.needs.get(output, Needs()).tensors]

    def _bits(self, names: Iterable[str]) -> int:
        return sum(1 << self.names.index(name) for name in names)

    def _size(self, size: str | None) -> int:
        return -1 if size is None else list(self.op.sizes).index(size)

    def _axis(self, size: str) -> int | str:
        return self._size(size) if size in self.op.sizes else f"IXSI_SPLIT_{size.rpartition('__')[2]}"

    def _steps(self, rule: Expr) -> Steps:
        if isinstance(rule, Apply):
            return (*(step for arg in rule.args for step in self._steps(arg)), (_STEPS[rule.op], 0))
        assert isinstance(rule, Integer | Size)
        return (
            ("NUMBER", rule.number) if isinstance(rule, Integer) else ("SIZE", self._size(rule.dim.size)),
        )

    def _arg(self, arg: Argument) -> ArgRow:
        variables = list(self.op.types)
        type_name = arg.type if isinstance(arg, Tensor | Scalar) else "i64"
        variable = variables.index(type_name) if type_name in variables else -1
        flags: tuple[str, ...] = ()
        dims: tuple[tuple[int, int], ...] = ()
        may_overwrite, slot, fallback = 0, 0, _fallback(None)
        size, points_at, needs = -1, None, self.needs.get(arg.name, Needs())
        match arg:
            case Tensor():
                kind, c_type = "tensor", "ixs_tensor" if arg.type else ""
                dims = tuple((self._size(dim.size), dim.extra) for dim in arg.dims)
                may_be_packed = arg.type and any(dtype.is_packed for dtype in self.op.dtypes_of(arg.type))
                flags = (*arg.words, *["packed"] * bool(may_be_packed))
                if arg.name in self.op.outputs:
                    flags = ("output", *flags, *["updated"] * (arg.name in self.updated))
                    flags += ("added_to",) * (arg.name in self.added_to)
                    may_overwrite = self._bits(self.op.may_overwrite(arg.name))
            case Scalar():
                may_be_unset = arg.optional or arg.default is not None
                is_plain = variable < 0 and not may_be_unset
                kind, c_type = ("number", _NUMBER_TYPES[arg.type]) if is_plain else ("scalar", "ixs_scalar")
                flags = ("optional",) if may_be_unset or arg.name not in self.op.args else ()
                slot, fallback = self.op.scalar_names.index(arg.name), _fallback(arg.default)
            case Position() | SizeArgument():
                kind, c_type = "position" if isinstance(arg, Position) else "size", "int64_t"
                size = self._size(arg.size)
                if isinstance(arg, Position):
                    tensor, dim = anchor(self.op, arg)
                    points_at = self.names.index(tensor.name), dim
        dtype = (DTYPES | self.op.packed).get(type_name)
        return ArgRow(
            arg.name,
            str(arg),
            c_type,
            kind,
            flags + ("differentiable",) * (arg.name in self.op.differentiable),
            variable,
            dtype,
            dims,
            may_overwrite,
            slot,
            fallback,
            size,
            points_at,
            self.op.pairs.get(arg.name),
            self._bits(needs.contents),
            self._bits(needs.tensors),
            arg.name in self.local,
        )

    def _stage(self, stage: Stage, accesses: Accesses) -> StageRow:
        in_terms = {step.node for step in accesses.term_steps}
        rows = [
            self._access(node, node is not None and accesses.lanes.vary(node), node in in_terms)
            for node in accesses.operands
        ]
        for at, node in enumerate(accesses.operands):
            if (
                stage.loop
                and isinstance(node, Load)
                and [i.value for i in node.indices] == [rows_of(stage.loop)]
            ):
                rows[at] = replace(rows[at], is_own_row=True)
        if accesses.key:
            rows.append(self._access(accesses.key, has_lanes=False, in_terms=False))
        fold = stage.fold
        key = fold.key if fold else None
        schedule = "search" if stage.schedule == "search" else "map" if stage.target else "audit"
        if fold:
            by_ids = (
                "unique" if stage.schedule == "unique" else "by_ids" if fold.sort is None else "by_sorting"
            )
            by_key = {IdKey: by_ids, OffsetKey: "by_offsets", EvenKey: "evenly", TurnKey: "by_turns"}
            schedule = by_key[type(key)] if key else "rows"
        batch_axes = set(fold.groups) - {fold.segment} if fold else set()
        skips = stage.skips_empty
        return StageRow(
            name=stage.name,
            schedule=schedule,
            route=stage.route,
            target=self.names.index(stage.target.tensor) if stage.target else -1,
            has_lanes=accesses.lanes.axis is not None,
            batch_axes=sum(1 << self._size(axis) for axis in batch_axes),
            sort=fold.sort or 0 if fold else 0,
            key_wraps=isinstance(key, IdKey) and key.index.wraps,
            axes=tuple(map(self._axis, stage.axes)),
            split=(self._size(stage.split.size), stage.split.divisor) if stage.split else None,
            accesses=tuple(rows),
            term_axis=self._size(fold.axis if fold else None),
            segment_axis=self._size(stage.loop.turns if stage.loop else fold.segment if fold else None),
            skips_empty="never" if skips == FALSE else "always" if skips == TRUE else "if_accumulating",
            serves=self._bits(self.served[stage.target.tensor]) if stage.target else 0,
            sums_copies=sums_copies(self.op, stage),
            place=stage.place if stage.loop else None,
        )

    def _access(self, node: Load | Axis | SegmentOf | None, has_lanes: bool, in_terms: bool) -> AccessRow:
        if node is None:
            return AccessRow("position", "IXSI_POSITION")
        if isinstance(node, Axis):
            return AccessRow(node.size.lower(), "IXSI_AXIS", self._axis(node.size), 0, has_lanes, in_terms)
        if isinstance(node, SegmentOf):
            return AccessRow(node.offsets, str(self.names.index(node.offsets)), indirect=1)
        indirect = sum(
            1 << dim for dim, subscript in enumerate(node.subscripts) if isinstance(subscript, Index)
        )
        strides = tuple(
            StrideRow(dim, axis, self._steps(rule))
            for dim, part in enumerate(node.subscripts)
            if isinstance(part, Affine)
            for axis, rule in (
                (-1, part.start),
                *zip((self._axis(a.size) for a in part.axes), part.steps, strict=True),
            )
        )
        return AccessRow(
            node.tensor, str(self.names.index(node.tensor)), 0, indirect, has_lanes, in_terms, strides
        )


def _outputs_served(op: Op, schedule: Schedule) -> dict[str, set[str]]:
    """For each tensor that is written, the outputs that depend on it."""
    served = {name: {name} & set(op.outputs) for name in schedule.tensors}
    for stage in reversed(schedule.stages):
        read = stage.names_read | ({rows_of(stage.loop).tensor} if stage.loop else set())
        for name in read & (served.keys() - op.args.keys()):
            served[name] |= served[stage.target.tensor] if stage.target else set(op.outputs)
    return served


def _fallback(default: float | None) -> str:
    if default is None:
        return "{.kind = IXS_SCALAR_UNSET}"
    if isinstance(default, int) and abs(default) < 1 << 63:
        return f"{{.kind = IXS_SCALAR_INTEGER, .integer = {default}}}"
    return f"{{.kind = IXS_SCALAR_REAL, .real = {c_expression(constant(default, F64))}}}"
