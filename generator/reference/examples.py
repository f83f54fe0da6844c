"""Reads a spec's examples, and holds them against its formula."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from ..errors import STRICT, Report, SpecError
from ..frontend.checks import Op
from ..frontend.document import Node, parse_number
from ..ir.arguments import MAX_RANK, Position, Scalar, SizeArgument, Tensor
from ..ir.dtypes import DType
from ..ir.expressions import Line, axes_of
from ..ir.signature import Signature, make_signature
from .evaluate import Array, Call, Evaluator
from .sizes import Mismatch, Shape, Sizes, solve_sizes

MAX_STEPS = 1_000_000
_FOUR_DIGITS = 5e-4  # The relative error of a fraction that is written with four significant digits.


@dataclass(frozen=True)
class Written:
    """Nested lists of numbers, flattened."""

    shape: Shape
    values: tuple[float, ...]
    nodes: tuple[Node, ...]


@dataclass(frozen=True)
class Example:
    name: str
    node: Node
    sizes: Sizes
    given: dict[str, Written]  # Inputs, scalars, and the old contents of outputs.
    wanted: dict[str, Written]
    accumulate: bool


def check_examples(op: Op, report: Report = STRICT) -> None:
    evaluate = Evaluator(op)
    for number, node in enumerate(op.spec.examples, 1):
        with report.part():
            _check_example(op, _read_example(op, f"example {number}", node), evaluate)


def _check_example(op: Op, example: Example, evaluate: Evaluator) -> None:
    """It is evaluated in the widest types that hold it, even if the build leaves them out."""
    choices = sorted(product(*op.spec.types.values()), key=lambda c: [(-d.mantissa, -d.bits) for d in c])
    signatures = (make_signature(op.spec, op.lines, choice) for choice in choices)
    signature = next((s for s in signatures if not any(_misfits(op, example, s))), None)
    if signature is None:
        widest = make_signature(op.spec, op.lines, choices[0])
        name, node = next(_misfits(op, example, widest))
        cause = f"'{name}' is {widest.dtypes[name].name}, which cannot hold {node.value}"
        raise SpecError(node.place, cause, "Use values that one choice of the op's types can hold.")
    results, others = (evaluate(_call(op, example, signature, filler)) for filler in (0, 1))
    for name, wanted in example.wanted.items():
        if results[name] != others[name]:
            cause = f"in {example.name}, '{name}' depends on old contents that are not given"
            raise SpecError(example.node.place, cause, f"Add 'before: {{{name}: [...]}}'.")
        _compare(example, name, wanted, results[name], signature)


def example_calls(op: Op, examples: list[Example], signature: Signature) -> list[Call]:
    """The examples that these types can hold."""
    return [_call(op, x, signature, filler=7) for x in examples if not any(_misfits(op, x, signature))]


def read_examples(op: Op) -> list[Example]:
    return [_read_example(op, f"example {i}", node) for i, node in enumerate(op.spec.examples, 1)]


def _read_example(op: Op, title: str, node: Node) -> Example:
    table = node.table("an example", [*op.spec.args, "before", *(["accumulate"] if op.accumulates else [])])
    for name, arg in op.spec.args.items():
        may_lack = (
            isinstance(arg, SizeArgument)
            or (isinstance(arg, Tensor) and "optional" in arg.words)
            or (isinstance(arg, Scalar) and (arg.optional or arg.default is not None))
        )
        if name not in table and not may_lack:
            raise SpecError(node.place, f"{title} has no '{name}'", f"Give its value: it is {arg}.")
    written = {name: _read_value(op, name, value) for name, value in table.items() if name != "before"}
    wanted = {name: written.pop(name) for name in op.outputs if name in written}
    if not wanted:
        raise SpecError(node.place, f"{title} has no output", f"Give one of {', '.join(op.outputs)}.")
    counts = [name for name in written if not isinstance(op.spec.args.get(name), Tensor | Scalar)]
    integers = {name: int(written.pop(name).values[0]) for name in counts}
    shapes = {name: value.shape for name, value in (written | wanted).items() if name in op.tensors}
    try:
        sizes = solve_sizes(op, shapes, integers)
    except Mismatch as error:
        remedy = "Nest the lists as the declarations under 'args' say."
        raise SpecError(table.get(error.argument, node).place, str(error), remedy) from None
    if any(_steps(line, sizes) > MAX_STEPS for line in op.lines):
        cause = f"{title} takes more than {MAX_STEPS} steps to check"
        raise SpecError(
            node.place, cause, "Make it smaller. The generated tests add large cases of their own."
        )
    for name, old in (table["before"].table("'before'", wanted) if "before" in table else {}).items():
        written[name] = _read_nested(old)
        if written[name].shape != wanted[name].shape:
            cause = f"the old contents of '{name}' have the shape {list(written[name].shape)}"
            raise SpecError(old.place, cause, f"Give them the output's shape, {list(wanted[name].shape)}.")
    return Example(title, node, sizes, written, wanted, bool(integers.get("accumulate")))


def _steps(line: Line, sizes: Sizes) -> int:
    """The evaluator tries each term for each output."""
    axes = (*axes_of(line.target), *([line.reduce.axis] if line.reduce else []))
    return math.prod(max(math.prod(sizes[axis]), 1) for axis in axes)


def _read_value(op: Op, name: str, node: Node) -> Written:
    written, arg = _read_nested(node), op.spec.args.get(name)
    if not isinstance(arg, Tensor) and written.shape:
        raise SpecError(node.place, f"'{name}' is one number, not a list", "Remove the brackets.")
    if isinstance(arg, Position | SizeArgument | None) and not isinstance(written.values[0], int):
        raise SpecError(node.place, f"'{name}' is not an integer", "Write a whole number.")
    return written


def _read_nested(node: Node) -> Written:
    if isinstance(node.value, str):
        return Written((), (parse_number(node.value, node.place),), (node,))
    items = node.items("a tensor")
    rows = [_read_nested(item) for item in items]
    for item, row in zip(items, rows, strict=True):
        if row.shape != rows[0].shape:
            cause = f"this row has the shape {list(row.shape)}, and the first has {list(rows[0].shape)}"
            raise SpecError(item.place, cause, "Make all rows alike.")
    shape = (len(rows), *(rows[0].shape if rows else ()))
    if len(shape) > MAX_RANK:
        raise SpecError(node.place, f"a tensor has at most {MAX_RANK} axes", "Nest fewer lists.")
    return Written(shape, tuple(v for r in rows for v in r.values), tuple(n for r in rows for n in r.nodes))


def _encode(op: Op, name: str, dtype: DType, value: float) -> int | None:
    """None if the dtype cannot hold the value. A float may round it, but not overflow."""
    if dtype.is_float:
        bits = dtype.encode(value)
        kept = dtype.decode(bits)
        return bits if math.isfinite(kept) or kept == value or value != value else None
    if not math.isfinite(value):
        return None
    if name in op.tensors and op.tensors[name].type == "bool" and value in range(256):
        return int(value)  # Any byte is a truth value.
    return dtype.encode(value) if dtype.decode(dtype.encode(value)) == value else None


def _misfits(op: Op, example: Example, signature: Signature) -> Iterator[tuple[str, Node]]:
    for name, written in (*example.given.items(), *example.wanted.items()):
        for value, node in zip(written.values, written.nodes, strict=True):
            if _encode(op, name, signature.dtypes[name], value) is None:
                yield name, node


def _call(op: Op, example: Example, signature: Signature, filler: int) -> Call:
    """`filler` stands for the old contents that the example does not give."""
    arrays = {
        name: Array(written.shape, (signature.dtypes[name].encode(filler),) * len(written.values))
        for name, written in example.wanted.items()
    }
    for name, written in example.given.items():
        bits = (_encode(op, name, signature.dtypes[name], value) or 0 for value in written.values)
        arrays[name] = Array(written.shape, tuple(bits))
    return Call(example.name, signature, example.sizes, arrays, accumulate=example.accumulate)


def _compare(example: Example, name: str, wanted: Written, bits: tuple[int, ...], types: Signature) -> None:
    dtype = types.dtypes[name]
    subscripts = product(*map(range, wanted.shape))
    for at, value, node, got in zip(subscripts, wanted.values, wanted.nodes, bits, strict=True):
        result = dtype.decode(got)
        rounded = dtype.decode(dtype.encode(value))
        if result != rounded and not (dtype.is_float and _is_close(result, value, types.real)):
            cause = f"in {example.name}, the formula gives {name}{list(at)} = {result}, not {node.value}"
            remedy = "Mend the example or the formula. Write fractions with four digits or more."
            raise SpecError(node.place, cause, remedy)


def _is_close(result: float, written: float, real: DType) -> bool:
    if not math.isfinite(written):
        return result != result and written != written
    rounding = 4 * 2.0**-real.mantissa * max(1, abs(written))
    return abs(result - written) <= rounding + (0 if written == int(written) else _FOUR_DIGITS * abs(written))
