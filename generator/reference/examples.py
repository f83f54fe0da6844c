"""Holds an op's examples against its formula."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from ..errors import STRICT, Report, SourceLocation, SpecError
from ..ir.arguments import Scalar, SizeArgument, Tensor
from ..ir.dtypes import F32, DType
from ..ir.examples import Example, Nested, Numeral
from ..ir.expressions import Line, axes_of
from ..ir.op import Op
from ..ir.signature import Signature, make_signature
from .evaluate import Array, Call, Evaluator
from .sizes import Mismatch, Sizes, solve_sizes

MAX_STEPS = 1_000_000
_FOUR_DIGITS = 5e-4  # The relative error of a fraction that is written with four significant digits.


@dataclass(frozen=True)
class Solved:
    """An example whose sizes have been worked out."""

    name: str
    location: SourceLocation
    sizes: Sizes
    given: dict[str, Nested]  # Inputs, scalars, and the old contents of outputs.
    wanted: dict[str, Nested]
    accumulate: bool


def check_examples(op: Op, report: Report = STRICT) -> None:
    evaluate = Evaluator(op)
    for number, example in enumerate(op.examples, 1):
        with report.part():
            _check_example(op, _solve(op, f"example {number}", example), evaluate)


def widest_call(op: Op, example: Solved, filler: int = 0) -> Call:
    """It has the widest types that hold it, even if the build leaves them out."""
    choices = sorted(product(*op.types.values()), key=lambda c: [(-d.mantissa, -d.bits) for d in c])
    signatures = (make_signature(op, op.lines, choice) for choice in choices)
    signature = next((s for s in signatures if not any(_misfits(op, example, s))), None)
    if signature is None:
        widest = make_signature(op, op.lines, choices[0])
        name, numeral = next(_misfits(op, example, widest))
        cause = f"'{name}' is {widest.dtypes[name].name}, which cannot hold {numeral.text}"
        raise SpecError(numeral.location, cause, "Use values that one choice of the op's types can hold.")
    return _call(op, example, signature, filler)


def _check_example(op: Op, example: Solved, evaluate: Evaluator) -> None:
    call = widest_call(op, example)
    results, others = evaluate(call), evaluate(widest_call(op, example, filler=1))
    for name, wanted in example.wanted.items():
        if results[name] != others[name]:
            cause = f"in {example.name}, '{name}' depends on old contents that are not given"
            raise SpecError(example.location, cause, f"Add 'before: {{{name}: [...]}}'.")
        _compare(example, name, wanted, results[name], call.signature)


def example_calls(op: Op, examples: list[Solved], signature: Signature) -> list[Call]:
    """The examples that these types can hold. They give a packed tensor's values, and not its blocks."""
    if signature.is_packed:
        return []
    return [_call(op, x, signature, filler=7) for x in examples if not any(_misfits(op, x, signature))]


def solve_examples(op: Op) -> list[Solved]:
    return [_solve(op, f"example {number}", example) for number, example in enumerate(op.examples, 1)]


def _solve(op: Op, title: str, example: Example) -> Solved:
    _check_arguments(op, title, example)
    given = dict(example.values)
    wanted = {name: given.pop(name) for name in op.outputs if name in given}
    if not wanted:
        raise SpecError(example.location, f"{title} has no output", f"Give one of {', '.join(op.outputs)}.")
    counts = [name for name in given if not isinstance(op.args.get(name), Tensor | Scalar)]
    integers = {name: int(given.pop(name).numerals[0].value) for name in counts}
    shapes = {name: value.shape for name, value in (given | wanted).items() if name in op.tensors}
    try:
        sizes = solve_sizes(op, shapes, integers)
    except Mismatch as error:
        remedy = "Nest the lists as the declarations under 'args' say."
        raise SpecError(example.values.get(error.argument, example).location, str(error), remedy) from None
    if any(_steps(line, sizes) > MAX_STEPS for line in op.lines):
        remedy = "Make it smaller. The generated tests add large cases of their own."
        raise SpecError(example.location, f"{title} takes more than {MAX_STEPS} steps to check", remedy)
    for name, old in example.before.items():
        if old.shape != wanted[name].shape:
            cause = f"the old contents of '{name}' have the shape {list(old.shape)}"
            raise SpecError(old.location, cause, f"Give them the output's shape, {list(wanted[name].shape)}.")
    return Solved(
        title, example.location, sizes, given | example.before, wanted, bool(integers.get("accumulate"))
    )


def _check_arguments(op: Op, title: str, example: Example) -> None:
    for name, arg in op.args.items():
        may_lack = (
            isinstance(arg, SizeArgument)
            or (isinstance(arg, Tensor) and "optional" in arg.words and arg.is_written)
            or (isinstance(arg, Scalar) and (arg.optional or arg.default is not None))
        )
        if name not in example.values and not may_lack:
            raise SpecError(example.location, f"{title} has no '{name}'", f"Give its value: it is {arg}.")
    for name, value in example.values.items():
        if not isinstance(op.args.get(name), Tensor) and value.shape:
            raise SpecError(value.location, f"'{name}' is one number, not a list", "Remove the brackets.")
        if not isinstance(op.args.get(name), Tensor | Scalar) and not isinstance(
            value.numerals[0].value, int
        ):
            raise SpecError(value.location, f"'{name}' is not an integer", "Write a whole number.")


def _steps(line: Line, sizes: Sizes) -> int:
    """The evaluator tries each term for each output."""
    axes = (*axes_of(line.target), *([line.reduce.axis] if line.reduce else []))
    return math.prod(max(math.prod(sizes[axis]), 1) for axis in axes)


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


def _misfits(op: Op, example: Solved, signature: Signature) -> Iterator[tuple[str, Numeral]]:
    for name, written in (*example.given.items(), *example.wanted.items()):
        for numeral in written.numerals:
            if _encode(op, name, signature.dtypes[name], numeral.value) is None:
                yield name, numeral


def _call(op: Op, example: Solved, signature: Signature, filler: int) -> Call:
    """`filler` stands for the old contents that the example does not give."""
    arrays = {
        name: Array(written.shape, (signature.dtypes[name].encode(filler),) * len(written.numerals))
        for name, written in example.wanted.items()
    }
    for name, written in example.given.items():
        bits = (_encode(op, name, signature.dtypes[name], numeral.value) or 0 for numeral in written.numerals)
        arrays[name] = Array(written.shape, tuple(bits))
    return Call(example.name, signature, example.sizes, arrays, accumulate=example.accumulate)


def _compare(example: Solved, name: str, wanted: Nested, bits: tuple[int, ...], types: Signature) -> None:
    dtype = types.dtypes[name]
    subscripts = product(*map(range, wanted.shape))
    for at, numeral, got in zip(subscripts, wanted.numerals, bits, strict=True):
        if not is_as_written(got, numeral, dtype, types.real):
            result = dtype.decode(got)
            cause = f"in {example.name}, the formula gives {name}{list(at)} = {result}, not {numeral.text}"
            remedy = "Mend the example or the formula. Write fractions with four digits or more."
            raise SpecError(numeral.location, cause, remedy)


def is_as_written(bits: int, numeral: Numeral, dtype: DType, real: DType = F32) -> bool:
    result, value = dtype.decode(bits), numeral.value
    if not dtype.is_float:
        return result == (value if dtype.is_integer else bool(value))
    return result == dtype.decode(dtype.encode(value)) or _is_close(result, value, real)


def _is_close(result: float, written: float, real: DType) -> bool:
    if not math.isfinite(written):
        return result != result and written != written
    rounding = 4 * 2.0**-real.mantissa * max(1, abs(written))
    return abs(result - written) <= rounding + (0 if written == int(written) else _FOUR_DIGITS * abs(written))
