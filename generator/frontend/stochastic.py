"""Reads `stochastic(value, seed)`, and gives each element its noise."""

from collections.abc import Sequence

from ..errors import SpecError
from ..ir.arguments import Tensor
from ..ir.expressions import NOISE_BITS, Apply, Expr, Index, Integer, Line, Load, Reduce, axes_of, walk
from ..ir.sizes import ravel

_HASH_ROUNDS = ((32, 0x2545F4914F6CDD1D), (29, 0x3C79AC492BA7B653))  # A shift, and an odd multiplier.
_GOLDEN = 0x61C8864680B583EB  # It spreads neighbouring positions over all 64 bits.


def without_seed(line: Line, tensor: Tensor) -> tuple[Expr, Expr | None]:
    """The value that the line stores in `tensor`, and the seed if it is rounded at random."""
    value, seed = line.value, None
    if isinstance(value, Apply) and value.op == "stochastic":
        value, seed = value.args
    nodes = (node for part in (value, seed, line.target) if part for node in walk(part))
    if any(isinstance(node, Apply) and node.op == "stochastic" for node in nodes):
        remedy = "Write out[n] = stochastic(..., seed)."
        raise SpecError(line.location, "stochastic must be the whole stored value", remedy)
    if seed and (line.adds or "accumulable" in tensor.words or not tensor.type):
        remedy = "Write w[n] = stochastic(w[n] + ..., seed), with w declared 'inout'."
        raise SpecError(line.location, "stochastic rounds only what '=' stores in an output", remedy)
    if seed and any(isinstance(node, Reduce) for node in walk(seed)):
        raise SpecError(line.location, "the seed has a reducer", "Give that a line and a temporary.")
    return value, seed


def check_seed(seed: Expr | None, scatter: Line) -> None:
    if seed and not set(axes_of(seed)) <= set(axes_of(scatter.target)):
        remedy = "Use a scalar. Each element gets its own noise."
        raise SpecError(scatter.location, "the seed differs from term to term", remedy)


def noise_at(target: Load, extents: Sequence[Expr], seed: Expr) -> Expr:
    places = [s.value if isinstance(s, Index) else s for s in target.subscripts]
    position = Apply("mul", (ravel(places, extents) if places else Integer(0), Integer(_GOLDEN)))
    return _upper_bits(_hash(Apply("add", (_hash(Apply("invert", (seed,))), position))), 64 - NOISE_BITS)


def _upper_bits(value: Expr, shift: int) -> Expr:
    return Apply("bit_and", (Apply("rshift", (value, Integer(shift))), Integer((1 << 64 - shift) - 1)))


def _hash(value: Expr) -> Expr:
    for shift, multiplier in _HASH_ROUNDS:
        value = Apply("mul", (Apply("bit_xor", (value, _upper_bits(value, shift))), Integer(multiplier)))
    return value
