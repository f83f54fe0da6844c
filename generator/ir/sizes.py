"""Sizes that follow from others, such as `V // 32`, and arithmetic on sizes as polynomials."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce

from .arguments import Dim
from .expressions import Apply, Axis, Expr, Integer, Size, walk

SIZE_OPERATORS = ("add", "sub", "mul", "floordiv")  # In the order of ixs_size_step's kinds.
# A derived size has a rule, which is made of numbers, underived sizes and those operators.
Rules = Mapping[str, Expr]


def extent_of(dim: Dim, rules: Rules) -> Expr:
    """The length of a dim, as a rule."""
    if dim.size is None:
        return Integer(dim.extra)
    size = rules.get(dim.size, Size(Dim(dim.size, 0, dim.variadic)))
    return Apply("add", (size, Integer(dim.extra))) if dim.extra else size


def is_rule(node: Expr) -> bool:
    return all(
        isinstance(part, Integer | Size) or (isinstance(part, Apply) and part.op in SIZE_OPERATORS)
        for part in walk(node)
    )


def sizes_in(rule: Expr) -> list[str]:
    return [part.dim.size for part in walk(rule) if isinstance(part, Size) and part.dim.size]


def product_of(factors: Iterable[Expr]) -> Expr:
    return reduce(lambda a, b: Apply("mul", (a, b)), factors)


def ravel(places: Sequence[Expr], extents: Sequence[Expr]) -> Expr:
    """The row-major position."""
    position = places[0]
    for place, extent in zip(places[1:], extents[1:], strict=True):
        position = Apply("add", (Apply("mul", (position, extent)), place))
    return position


def unravel(position: Expr, extents: Sequence[Expr]) -> list[Expr]:
    """Where a row-major position lies along each axis."""
    places: list[Expr] = []
    for extent in reversed(extents[1:]):
        places.append(Apply("mod", (position, extent)))
        position = Apply("floordiv", (position, extent))
    return [position, *reversed(places)]


@dataclass(frozen=True)
class Quotient:
    """`(size + extra) // divisor`, which is never negative."""

    size: str
    extra: int
    divisor: int


Factor = Axis | Size | Quotient


class Polynomial:
    """A sum of products of axes, sizes and quotients."""

    def __init__(self, terms: Iterable[tuple[tuple[Factor, ...], int]] = ()) -> None:
        sums: dict[tuple[Factor, ...], int] = {}
        for factors, times in terms:
            key = tuple(sorted(factors, key=repr))
            sums[key] = sums.get(key, 0) + times
        self.terms = {factors: times for factors, times in sums.items() if times}

    @staticmethod
    def of(part: "Factor | int") -> "Polynomial":
        return Polynomial([((), part) if isinstance(part, int) else ((part,), 1)])

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return Polynomial([*self.terms.items(), *other.terms.items()])

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + other * Polynomial.of(-1)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        return Polynomial((a + b, x * y) for a, x in self.terms.items() for b, y in other.terms.items())

    @property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for factors in self.terms for factor in factors))

    @property
    def constant(self) -> int:
        return self.terms.get((), 0)

    def degree(self, factors: Iterable[Factor]) -> int:
        """In these factors together."""
        wanted = set(factors)
        return max((sum(factor in wanted for factor in term) for term in self.terms), default=0)

    def with_value(self, factor: Factor, value: "Polynomial") -> "Polynomial":
        result = Polynomial()
        for factors, times in self.terms.items():
            parts = (value if own == factor else Polynomial.of(own) for own in factors)
            result += reduce(operator.mul, parts, Polynomial.of(times))
        return result

    def as_rule(self) -> Expr:
        """It must have no axes."""
        terms = (
            product_of([*map(_as_rule, factors), *[Integer(times)] * (times != 1 or not factors)])
            for factors, times in self.terms.items()
        )
        return reduce(lambda a, b: Apply("add", (a, b)), terms) if self.terms else Integer(0)


def _as_rule(factor: Factor) -> Expr:
    if isinstance(factor, Quotient):
        return Apply("floordiv", (extent_of(Dim(factor.size, factor.extra), {}), Integer(factor.divisor)))
    return factor


_MOST_TERMS, _MOST_DEGREE = 16, 4  # A product of sums grows fast, and no useful subscript is that long.


@cache
def polynomial(node: Expr) -> Polynomial | None:
    """None if it is no polynomial, or a large one."""
    match node:
        case Integer(number):
            return Polynomial.of(number)
        case Axis():
            return Polynomial.of(node)
        case Size(dim):
            return Polynomial.of(Size(Dim(dim.size)))
        case Apply("neg", (operand,)):
            return polynomial(Apply("sub", (Integer(0), operand)))
        case Apply("floordiv", (dividend, Integer(divisor))) if divisor > 0 and (a := polynomial(dividend)):
            match a.factors:
                case []:
                    return Polynomial.of(a.constant // divisor)
                case [Size(Dim(str(size))) as own] if (
                    a.degree([own]) == 1 == a.terms[own,] and a.constant >= 0
                ):
                    return Polynomial.of(Quotient(size, a.constant, divisor))
        case Apply("add" | "sub" | "mul" as op, (left, right)):
            if (a := polynomial(left)) and (b := polynomial(right)):
                result: Polynomial = getattr(operator, op)(a, b)
                is_small = len(result.terms) <= _MOST_TERMS and result.degree(result.factors) <= _MOST_DEGREE
                return result if is_small and all(abs(x) < 1 << 62 for x in result.terms.values()) else None
    return None
