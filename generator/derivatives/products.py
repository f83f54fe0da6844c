"""Products of powers. The chain rule multiplies them, and in this form equal factors cancel."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

from ..ir.expressions import Apply, Expr, Integer, Real

_LARGEST_COEFFICIENT = 1 << 24  # An f32 holds it exactly.


@dataclass(frozen=True)
class Product:
    coefficient: Fraction = Fraction(1)
    powers: tuple[tuple[Expr, int], ...] = ()  # In the order in which they are multiplied.

    @staticmethod
    def of(node: Expr) -> "Product":
        match node:
            case Integer(number) if 0 < abs(number) <= _LARGEST_COEFFICIENT:
                return Product(Fraction(number))
            case Apply("neg", (operand,)):
                return -Product.of(operand)
            case Apply("mul", (a, b)):
                return Product.of(a) * Product.of(b)
            case Apply("div", (a, b)):
                return Product.of(a) / Product.of(b)
            case Apply("pow", (base, Integer(2 | 3 as count))):  # The language makes these products.
                return Product.of(base) ** count
        return Product(powers=((node, 1),))

    def __mul__(self, other: "Product") -> "Product":
        powers = dict(self.powers)
        for factor, power in other.powers:
            powers[factor] = powers.get(factor, 0) + power
        return Product(
            self.coefficient * other.coefficient, tuple(pair for pair in powers.items() if pair[1])
        )

    def __pow__(self, count: int) -> "Product":
        return Product(self.coefficient**count, tuple((factor, p * count) for factor, p in self.powers))

    def __truediv__(self, other: "Product") -> "Product":
        return self * other**-1

    def __neg__(self) -> "Product":
        return Product(-self.coefficient, self.powers)

    @property
    def factors(self) -> list[Expr]:
        return [factor for factor, _ in self.powers]

    def changed(self, change: Callable[[Expr], Expr]) -> "Product":
        factors = (Product.of(change(factor)) ** power for factor, power in self.powers)
        return reduce(Product.__mul__, factors, Product(self.coefficient))

    def shared_with(self, other: "Product") -> "Product":
        """The powers that both have, with no coefficient."""
        theirs = dict(other.powers)
        common = ((f, min(p, theirs[f], key=abs)) for f, p in self.powers if p * theirs.get(f, 0) > 0)
        return Product(powers=tuple(common))

    def as_value(self) -> Expr:
        """It divides by one factor at a time, since their product might overflow."""
        top, bottom = abs(self.coefficient.numerator), self.coefficient.denominator
        above = [factor for factor, power in self.powers for _ in range(power)]
        below = [factor for factor, power in self.powers for _ in range(-power)]
        if top != 1 or not above:
            above.append(_number(top))
        value = reduce(lambda a, b: Apply("mul", (a, b)), above)
        value = reduce(lambda a, b: Apply("div", (a, b)), below + [_number(bottom)] * (bottom != 1), value)
        return Apply("neg", (value,)) if self.coefficient < 0 else value


def _number(whole: int) -> Expr:
    return Integer(whole) if whole < 1 << 63 else Real(repr(float(whole)))


def sum_of(values: Iterable[Expr]) -> Expr:
    def add(total: Expr, value: Expr) -> Expr:
        match value:
            case Apply("neg", (operand,)):
                return Apply("sub", (total, operand))
        return Apply("add", (total, value))

    ordered = sorted(values, key=lambda value: isinstance(value, Apply) and value.op == "neg")
    return reduce(add, ordered) if ordered else Integer(0)


def factored(products: Sequence[Product]) -> Product | None:
    """Their sum, with what they share taken out. None if they cancel."""
    terms: dict[frozenset[tuple[Expr, int]], Product] = {}
    for product in products:
        alike = terms.get(frozenset(product.powers), Product(Fraction(0), product.powers))
        terms[frozenset(product.powers)] = Product(alike.coefficient + product.coefficient, alike.powers)
    left = [term for term in terms.values() if term.coefficient]
    if len(left) < 2:
        return left[0] if left else None
    shared = reduce(Product.shared_with, left)
    return shared * Product.of(sum_of((term / shared).as_value() for term in left))
