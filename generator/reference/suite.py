"""The tables of one op's generated test, spelled for the structs of tests/driver/suite.h."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..ir.arguments import Argument, Position, Scalar, SizeArgument, Tensor
from ..ir.dtypes import F64, DType
from ..ir.expressions import (
    Axis,
    Cast,
    Expr,
    IdKey,
    Integer,
    Line,
    Load,
    OffsetKey,
    SegmentOf,
    all_of,
    axes_of,
    names_read,
    walk,
)
from ..ir.formula_printer import print_line
from ..ir.op import Op
from ..ir.order import is_row_reduce
from ..ir.packed import PackedDType, packed_dtypes_of
from ..ir.shapes import anchor
from ..ir.sizes import sizes_in
from .blocks import draw_pool
from .c_text import c_axis, c_dim, c_integer, c_offset, c_position, c_reaches, c_real, c_test, c_value
from .draw import draw_calls
from .evaluate import Array, Call, Evaluator, expanded, is_approximate
from .examples import example_calls, solve_examples
from .faults import index_uses
from .refusals import shape_refusals, sound_sizes
from .roles import Roles, find_roles
from .sizes import Shape, Sizes, shape_of

Fields = dict[str, str]  # A C initializer, field by field.


@dataclass(frozen=True)
class Function:
    returns: str
    name: str
    expression: str


@dataclass(frozen=True)
class ReferenceLine:
    text: str
    functions: tuple[Function, ...]
    fields: Fields
    uses: tuple[Fields, ...]


@dataclass(frozen=True)
class Case:
    fields: Fields
    arrays: dict[str, Fields]


@dataclass(frozen=True)
class TypeChoice:
    fields: Fields
    cases: tuple[Case, ...]


@dataclass(frozen=True)
class Suite:
    fields: Fields
    sizes: dict[str, Fields]
    rules: dict[str, str]  # The value of each derived size.
    slots: dict[str, Fields]  # Arguments, then temporaries.
    lines: tuple[ReferenceLine, ...]
    refusals: tuple[Fields, ...]
    pools: dict[str, Fields]  # By the name of the packed dtype.
    type_choices: tuple[TypeChoice, ...]
    choice_numbers: dict[str, int]  # By the name of the signature.


def describe_suite(op: Op) -> Suite:
    roles, examples, evaluate = find_roles(op), solve_examples(op), Evaluator(op)
    slots = {**op.args, **op.tensors}
    type_choices = []
    for signature in op.signatures:
        calls = [*example_calls(op, examples, signature), *draw_calls(op, roles, signature)]
        typed = [name for name in slots if name in signature.dtypes]
        dtypes = _list(f"[SLOT_{name}] = {_dtype(signature.dtypes[name].unpacked)}" for name in typed)
        packed = (name for name in typed if signature.dtypes[name].is_packed)
        pools = _list(f"[SLOT_{name}] = &pool_of_{signature.dtypes[name].name}" for name in packed)
        variables = _list(map(_dtype, signature.variables))
        fields = _fields(
            dtypes=dtypes,
            packed=pools,
            variables=variables,
            real=_dtype(signature.real),
            case_count=len(calls),
        )
        type_choices.append(TypeChoice(fields, tuple(_case(op, call, evaluate(call)) for call in calls)))
    expressions: dict[tuple[Expr, frozenset[str]], int] = {}
    return Suite(
        fields=_op_fields(op),
        sizes={c_axis(size): _size(op, roles, size) for size in op.sizes},
        rules={c_axis(size): c_value(rule) for size, rule in op.rules.items()},
        slots={name: _slot(op, roles, arg) for name, arg in slots.items()},
        lines=tuple(_line(op, line, expressions) for line in op.lines),
        refusals=tuple(
            _fields(
                slot=f"SLOT_{refusal.argument}",
                shape=_shape(refusal.shape),
                integer=refusal.integer,
                concerned=_mask(refusal.concerned),
            )
            for refusal in shape_refusals(op)
        ),
        pools={dtype.name: _pool(dtype) for dtype in packed_dtypes_of(op)},
        type_choices=tuple(type_choices),
        choice_numbers={signature.name: number for number, signature in enumerate(op.signatures)},
    )


def _fields(**values: str | int | None) -> Fields:
    """Leaves out what C would zero anyway."""
    return {name: "true" if value is True else str(value) for name, value in values.items() if value}


def _list(items: Iterable[object]) -> str | None:
    text = ", ".join(map(str, items))
    return f"{{{text}}}" if text else None


def _shape(shape: Shape) -> str:
    return f"{{{len(shape)}, {_list(shape) or '{0}'}}}"


def _shapes(op: Op, sizes: Sizes) -> str | None:
    return _list(_shape(sizes[size]) for size in op.sizes)


def _mask(names: Iterable[str]) -> str:
    return " | ".join(f"BIT(SLOT_{name})" for name in dict.fromkeys(names))


def _dtype(dtype: DType) -> str:
    return f"IXS_{dtype.name.upper()}"


def _pool(dtype: PackedDType) -> Fields:
    pool = draw_pool(dtype)
    return _fields(
        dtype=_dtype(dtype),
        block=dtype.block,
        size=dtype.block_bytes,
        alignment=dtype.alignment,
        count=len(pool.blocks),
        tame_count=pool.tame,
        bytes=f"(const uint8_t[]){_list(b''.join(pool.blocks))}",
        values=f"(const uint32_t[]){_list(hex(bits) for block in pool.values for bits in block)}",
    )


def _op_fields(op: Op) -> Fields:
    reduces = [line.reduce for line in op.lines if line.reduce]
    key = reduces[0].key if reduces else None
    ids = key.ids if isinstance(key, IdKey) else None
    is_sorted = (
        isinstance(ids, Load)
        and "sorted" in op.tensors[ids.tensor].words
        and ids.subscripts == (Axis(reduces[0].axis),)
    )
    return _fields(
        name=f'"{op.name}"',
        arg_count=len(op.args),
        keeps_bad=op.bad_index == "keep",
        finite="finite" in op.properties,
        approximate=is_approximate(op),
        rounds=any(
            isinstance(n, Cast) and F64 not in op.dtypes_of(n.type) and op.dtypes_of(n.type)[0].is_float
            for x in op.lines
            for n in walk(x.value)
        ),
        is_derived=op.is_derived,
        multiplies=any(reduce.reducer == "prod" for reduce in reduces),
        accumulates=op.accumulates,
        needs_no_workspace=len(op.lines) == 1
        and not any(isinstance(node, SegmentOf) for node in walk(op.lines[0].value))
        and (not reduces or is_sorted or isinstance(key, OffsetKey)),
        sound_sizes=_shapes(op, sound_sizes(op)),
    )


def _size(op: Op, roles: Roles, size: str) -> Fields:
    fixing = [
        tensor for tensor in op.args_of(Tensor).values() if not {"broadcast", "optional"} & {*tensor.words}
    ]
    return _fields(
        name=f'"{size}"',
        variadic=op.sizes[size].variadic,
        rule=f"rule_of_{c_axis(size)}" if size in op.rules else None,
        bases=" | ".join(f"BIT({c_axis(base)})" for base in sizes_in(op.rules.get(size, Integer(0)))),
        innermost=size in roles.innermost,
        terms=size in roles.terms,
        segments=size in roles.segments,
        reduced=any(line.reduce and line.reduce.axis == size for line in op.lines),
        in_tensors=any(dim.size == size for tensor in fixing for dim in tensor.dims),
    )


def _slot(op: Op, roles: Roles, arg: Argument) -> Fields:
    fields = _fields(name=f'"{arg.name}"')
    if isinstance(arg, Position):
        tensor, dim = anchor(op, arg)
        return fields | _fields(kind="IS_POSITION", partner=f"SLOT_{tensor.name}", partner_dim=dim)
    if isinstance(arg, SizeArgument):
        return fields | _fields(kind="IS_SIZE", bound=c_dim(op.sizes[arg.size]))
    if isinstance(arg, Scalar):
        partner = roles.partners.get(arg.name)
        return fields | _fields(
            kind="IS_SCALAR",
            optional=arg.optional,
            partner=f"SLOT_{partner}" if partner else "NO_SLOT",
            fallback=_fallback(arg.default),
        )
    role, is_output = roles.of[arg.name], arg.name in op.outputs
    return fields | _fields(
        kind="IS_TENSOR" if arg.name in op.args else "IS_TEMPORARY",
        dim_count=len(arg.dims),
        dims=_list(map(c_dim, arg.dims)),
        role=f"ROLE_{role.kind.upper()}",
        bound=c_dim(role.bound) if role.bound else None,
        output=is_output,
        adds=any(line.adds and line.target.tensor == arg.name for line in op.lines),
        takes_u8=arg.type == "bool" and not is_output,
        may_overwrite=is_output and _mask(op.may_overwrite(arg.name)),
        **dict.fromkeys(arg.words, True),
    )


def _fallback(default: float | None) -> str | None:
    if default is None:
        return None
    if isinstance(default, int) and -(2**63) <= default < 2**63:
        return f"{{.kind = IXS_SCALAR_INTEGER, .integer = {c_integer(default)}}}"
    return f"{{.kind = IXS_SCALAR_REAL, .real = {c_real(float(default))}}}"


def _line(op: Op, line: Line, expressions: dict[tuple[Expr, frozenset[str]], int]) -> ReferenceLine:
    """`expressions` numbers the distinct index expressions across lines, anew once what they read changes."""
    written = frozenset(earlier.target.tensor for earlier in op.lines[: op.lines.index(line)])
    functions: list[Function] = []

    def function(returns: str, part: str, expression: str) -> str:
        functions.append(Function(returns, f"{part}_of_{line.target.tensor}", expression))
        return functions[-1].name

    fields = _fields(
        target=f"SLOT_{line.target.tensor}",
        axis_count=len(axes_of(line.target)),
        axes=_list(map(c_axis, axes_of(line.target))),
        offset=function("int64_t", "offset", c_offset(line.target)),
        runs=function("bool", "runs", c_test(line.when)) if line.loop else None,
        value=function("ref_value", "value", c_value(line.value, is_stored=True)),
    )
    if reduce := line.reduce:
        key = reduce.key
        if "broadcast" in op.tensors[line.target.tensor].words:
            fields |= _fields(copies=f"SLOT_{min(names_read(reduce))}")
        fields |= _fields(
            reducer=f"REDUCE_{reduce.reducer.upper()}",
            axis=c_axis(reduce.axis),
            is_row=is_row_reduce(line),
            keeps=function("bool", "keeps", c_reaches(line.value, reduce)) if reduce.keeps else None,
            term=function("ref_value", "term", c_value(reduce.term, is_stored=op.moves_term(line))),
            is_kept=function("bool", "filter", c_test(all_of(*reduce.filters))) if reduce.filters else None,
            segment=c_axis(key.segment) if key else "NO_SIZE",
            key=function("int64_t", "key", f"ref_good(s, {c_position(key.index)})")
            if isinstance(key, IdKey)
            else None,
            offsets=f"SLOT_{key.offsets}" if isinstance(key, OffsetKey) else "NO_SLOT",
        )
    uses = tuple(
        _fields(
            expression=expressions.setdefault(
                (use.index.value, written & names_read(use.index)), len(expressions)
            ),
            axis_count=len(axes_of(use.index)),
            axes=_list(map(c_axis, axes_of(use.index))),
            bound=c_dim(use.index.bound),
            wraps=use.index.wraps,
            index=function("ref_value", f"index{number}", c_value(use.index.value)),
            is_reached=function("bool", f"reach{number}", use.is_reached),
        )
        for number, use in enumerate(index_uses(line))
    )
    return ReferenceLine(print_line(line), tuple(functions), fields | _fields(use_count=len(uses)), uses)


def _case(op: Op, call: Call, results: dict[str, tuple[int, ...]]) -> Case:
    def bits(values: Sequence[int]) -> str | None:
        return f"BITS({', '.join(map(hex, values))})" if values else None

    fields = _fields(
        name=f'"{call.name}"',
        sizes=_shapes(op, call.sizes),
        wrap_negative=call.wrap_negative,
        accumulate=call.accumulate,
    )
    wanted = {
        name: expanded(Array(call.arrays[name].shape, own), shape_of(op.tensors[name].dims, call.sizes))
        for name, own in results.items()
    }
    arrays = {
        name: _fields(
            given=True, shape=_shape(array.shape), bits=bits(array.bits), wanted=bits(wanted.get(name, ()))
        )
        for name, array in call.arrays.items()
    }
    return Case(fields, arrays)
