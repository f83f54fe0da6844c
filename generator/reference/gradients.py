"""Holds a gradient op that was written by hand against the derived one, on the forward op's examples."""

import math
import random
from contextlib import suppress
from dataclasses import replace

from ..errors import SpecError
from ..ir.arguments import Position, Scalar, SizeArgument, Tensor
from ..ir.dtypes import DType
from ..ir.op import Op
from .evaluate import Array, Call, Evaluator
from .examples import solve_examples, widest_call
from .sizes import Mismatch, Shape, position_of, shape_of, solve_sizes

_NUDGE = 0.05  # Examples are full of ties, zeros and ones, where a wrong gradient may look right.
_Values = dict[str, tuple[Shape, list[float]]]


def check_gradient(forward: Op, written: Op, derived: Op) -> None:
    draw = random.Random(0)
    for example in solve_examples(forward):
        call = _nudged(forward, widest_call(forward, example), draw)
        dtypes = call.signature.dtypes
        before = {name: (a.shape, list(map(dtypes[name].decode, a.bits))) for name, a in call.arrays.items()}
        values = {f"old_{name}": before[name] for name in forward.outputs} | before
        for name, bits in Evaluator(forward)(call).items():
            values[name] = before[name][0], list(map(dtypes[name].decode, bits))
        # An output that the op does not take the gradient of counts for nothing.
        taken = {own for name, own in written.pairs.items() if name not in written.outputs}
        seeds = {
            name: (values[name][0], [draw.uniform(0.5, 1.5) * (name in taken) for _ in values[name][1]])
            for name in forward.outputs
        }
        with suppress(Mismatch):  # Then it cannot be called with the tensors of this example.
            found, wanted = (_run(op, forward, call, values, seeds) for op in (written, derived))
            for own in found.keys() & wanted.keys():
                _compare(written, f"{example.name} of {forward.name}", *found[own], wanted[own][2])


def _nudged(op: Op, call: Call, draw: random.Random) -> Call:
    """It also has every output."""
    arrays = dict(call.arrays)
    for name, arg in op.args.items():
        dtype = call.signature.dtypes.get(name)
        if dtype and isinstance(arg, Scalar) and arg.default is not None:
            arrays.setdefault(name, Array((), (dtype.encode(arg.default),)))
        if dtype and isinstance(arg, Tensor) and name not in arrays:
            shape = shape_of(arg.dims, call.sizes)
            arrays[name] = Array(shape, (0,) * math.prod(shape))
        is_moved = name in op.differentiable or (isinstance(arg, Scalar) and name in arrays)
        if dtype and dtype.is_float and is_moved:
            numbers = (dtype.decode(bits) for bits in arrays[name].bits)
            moved = (
                x + (abs(x) + 1) * _NUDGE * draw.uniform(0.2, 1) if math.isfinite(x) else x for x in numbers
            )
            arrays[name] = replace(arrays[name], bits=tuple(map(dtype.encode, moved)))
    return replace(call, arrays=arrays, accumulate=False)


def _run(
    op: Op, forward: Op, call: Call, values: _Values, seeds: _Values
) -> dict[str, tuple[str, DType, list[float]]]:
    """For each argument of the forward op: the name, dtype and values of its gradient, in the full shape."""
    owners, dtypes = {name: op.pairs.get(name, name) for name in op.args}, call.signature.dtypes
    signature = max(
        op.signatures, key=lambda s: sum(s.dtypes.get(n) == dtypes.get(o) for n, o in owners.items())
    )
    arrays = {}
    for name, own in owners.items():
        source = (seeds if name in op.pairs else values).get(own)
        if name in op.pairs and name in op.outputs:
            shape = shape_of(forward.tensors[own].dims, call.sizes)
            arrays[name] = Array(shape, (0,) * math.prod(shape))
        elif source and name in signature.dtypes:
            arrays[name] = Array(source[0], tuple(map(signature.dtypes[name].encode, source[1])))
    # It may have other names for the sizes.
    integers = {
        name: position_of(forward, arg, call.sizes) for name, arg in forward.args_of(Position).items()
    }
    integers |= {name: call.sizes[arg.size][0] for name, arg in forward.args_of(SizeArgument).items()}
    sizes = solve_sizes(op, {name: arrays[name].shape for name in op.args_of(Tensor)}, integers)
    results = Evaluator(op)(Call(op.name, signature, sizes, arrays))
    return {
        op.pairs[name]: (name, signature.dtypes[name], list(map(signature.dtypes[name].decode, bits)))
        for name, bits in results.items()
        if name in op.pairs
    }


def _compare(op: Op, title: str, name: str, dtype: DType, got: list[float], wanted: list[float]) -> None:
    largest = max((abs(number) for number in wanted if math.isfinite(number)), default=0)
    allowed = max(1e-3, 4 * 2.0**-dtype.mantissa) * largest + 1e-6
    for at, (own, right) in enumerate(zip(got, wanted, strict=False)):
        if math.isfinite(right) and not abs(own - right) <= allowed:
            line = next(line for line in op.written if line.target.tensor == name)
            cause = f"near {title}, element {at} of {name} is {own:.6g}, but the derivative is {right:.6g}"
            raise SpecError(line.location, cause, "Mend the formula, or remove it to have it derived.")
