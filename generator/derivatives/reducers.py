"""The derivative of each reducer, with respect to one of its terms."""

from fractions import Fraction

from ..ir.expressions import Apply, Axis, Expr, Integer, Reduce, select
from ..ir.sizes import ravel
from .products import Product, factored
from .slopes import Slope
from .temporaries import Temporaries

_ZERO, _ONE = Integer(0), Integer(1)


def slope_of_term(scope: Temporaries, node: Reduce, result: Expr, later_orders: int) -> Slope:
    """`later_orders` tells how often the slope will itself be differentiated."""
    term = node.term
    match node.reducer:
        case "mean":
            return Slope(term, Product.of(scope.count(node)) ** -1)
        case "max" | "min":
            return Slope(term, Product.of(scope.ties(node, result)) ** -1, (Apply("eq", (term, result)),))
        case "last":
            position = ravel(list(map(Axis, node.axes)), list(map(scope.extent, node.axes)))
            winner = scope.over_terms("winner", node, "last", position)
            return Slope(term, guards=(Apply("eq", (winner, position)),))
        case "prod" if Apply("ne", (term, _ZERO)) in node.filters:
            return Slope(term, Product.of(result) / Product.of(term))
        case "prod":
            return _of_factor(scope, node, later_orders)
    return Slope(term)


def _of_factor(scope: Temporaries, node: Reduce, later_orders: int) -> Slope:
    """The product of the other terms, which never divides by a zero."""
    term = node.term
    is_zero, is_not_zero = Apply("eq", (term, _ZERO)), Apply("ne", (term, _ZERO))
    zeros = scope.over_terms("zeros", node, "sum", _ONE, is_zero)
    rest = scope.over_terms("rest", node, "prod", term, is_not_zero)
    others = Product.of(select(is_not_zero, Apply("div", (rest, term)), rest))
    if not later_orders:
        return Slope(term, others, (Apply("eq", (zeros, is_zero)),))
    # A product of k zeros is 0, but its k-th derivative is not. Newton's identities give it from sums of
    # their powers, out of which the term's own can be taken.
    other_zeros = Apply("sub", (zeros, is_zero))
    sums, products = [], [Product()]
    of_zeros: Expr = select(Apply("eq", (other_zeros, _ZERO)), _ONE, _ZERO)
    for count in range(1, later_orders + 1):
        power = (Product.of(term) ** count).as_value()
        total = scope.over_terms("powers", node, "sum", power, is_zero)
        sums.append(Product.of(Apply("sub", (total, select(is_zero, power, _ZERO)))))
        signs = (Product(Fraction((-1) ** i, count)) for i in range(count))
        product = factored([sign * e * p for sign, e, p in zip(signs, products[::-1], sums, strict=True)])
        assert product
        products.append(product)
        of_zeros = select(Apply("eq", (other_zeros, Integer(count))), product.as_value(), of_zeros)
    return Slope(term, others * Product.of(of_zeros), (Apply("le", (other_zeros, Integer(later_orders))),))
