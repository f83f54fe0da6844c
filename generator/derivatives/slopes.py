"""The derivative of each operator, with respect to each of its operands."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from ..ir.expressions import Apply, Expr, Integer, Real, all_of, negate, select
from .guards import Guards, tests_of
from .products import Product

_ZERO, _ONE = Integer(0), Integer(1)
# How many equal terms an operand of `maximum` or `minimum` stands for.
Weigher = Callable[[Expr, str], Expr]


class Slope(NamedTuple):
    operand: Expr
    factor: Product = Product()
    guards: Guards = ()  # Unless they hold, the operand has no effect.


def _apply(op: str, *args: Expr) -> Expr:
    return Apply(op, args)


def slopes_of(node: Apply, weigh: Weigher = lambda operand, op: _ONE) -> list[Slope]:
    """An operator that is constant between its steps, such as `floor` or a comparison, has none."""
    of = Product.of
    match node.op, node.args:
        case "add", (a, b):
            return [Slope(a), Slope(b)]
        case "sub", (a, b):
            return [Slope(a), Slope(b, -Product())]
        case "neg", (a,):
            return [Slope(a, -Product())]
        case "mul", (a, b):
            return [Slope(a, of(b)), Slope(b, of(a))]
        case "div", (a, b):
            return [Slope(a, of(b) ** -1), Slope(b, -of(node) / of(b))]
        case "fma", (a, b, c):
            return [Slope(a, of(b)), Slope(b, of(a)), Slope(c)]
        case "pow", (base, exponent):
            return _of_power(node, base, exponent)
        case "select", (test, a, b):
            return [Slope(a, guards=tests_of(test)), Slope(b, guards=tests_of(negate(test)))]
        case "maximum" | "minimum", (a, b):
            return [_of_choice(node.op, a, b, weigh), _of_choice(node.op, b, a, weigh)]
        case "abs", (a,):
            return [
                Slope(a, of(select(_apply("lt", a, _ZERO), Integer(-1), _ONE)), (_apply("ne", a, _ZERO),))
            ]
        case "sqrt", (a,):
            return [Slope(a, Product(Fraction(1, 2)) / of(node))]
        case "exp", (a,):
            return [Slope(a, of(node))]
        case "log", (a,):
            return [Slope(a, of(a) ** -1)]
        case "log1p", (a,):
            return [Slope(a, of(_apply("add", _ONE, a)) ** -1)]
        case "tanh", (a,):
            return [Slope(a, of(_apply("sub", _ONE, _apply("mul", node, node))))]
        case "sigmoid", (a,):
            return [Slope(a, of(node) * of(_apply("sub", _ONE, node)))]
        case "stochastic", (a, _):  # Its mean is `a`.
            return [Slope(a)]
    return []


def slope_of_norm(node: Apply) -> Slope:
    """For the root of a sum of squares. At 0 it is taken as flat, as `abs` is, and not as 0 / 0."""
    inverse = select(_apply("ne", node, _ZERO), _apply("div", _ONE, node), _ZERO)
    return Slope(node.args[0], Product(Fraction(1, 2)) * Product.of(inverse))


def _of_power(node: Apply, base: Expr, exponent: Expr) -> list[Slope]:
    """Where the power does not move, as 0 ** 2.5 does not with its exponent, the rules would give NaN."""
    if not isinstance(exponent, Integer | Real):
        lower = _apply("pow", base, _apply("sub", exponent, _ONE))
        is_flat = all_of(_apply("eq", base, _ZERO), _apply("ge", exponent, _ZERO))
        return [
            Slope(base, Product.of(exponent) * Product.of(lower), (_apply("ne", exponent, _ZERO),)),
            Slope(exponent, Product.of(node) * Product.of(_apply("log", base)), (negate(is_flat),)),
        ]
    count = exponent.number
    if count in (0, 1, 2, 3):
        return [Slope(base, Product(Fraction(count)) * Product.of(base) ** (int(count) - 1))] if count else []
    less = Integer(count - 1) if isinstance(count, int) else Real(repr(count - 1))
    return [Slope(base, Product.of(exponent) * Product.of(_apply("pow", base, less)))]


def _of_choice(op: str, own: Expr, other: Expr, weigh: Weigher) -> Slope:
    """A tie is split evenly."""
    rivals = select(_apply("eq", own, other), weigh(other, op), _ZERO)
    share = Product.of(weigh(own, op)) / Product.of(_apply("add", weigh(own, op), rivals))
    return Slope(own, share, (negate(_apply("lt" if op == "maximum" else "gt", own, other)),))
