"""A formula as a tree, in the spec's own terms. Equal nodes mean the same value."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from .arguments import Dim
from .errors import Place


@dataclass(frozen=True)
class Integer:
    value: int


@dataclass(frozen=True)
class Real:
    text: str  # Not a float, for which 0.0 equals -0.0.


@dataclass(frozen=True)
class ScalarValue:
    name: str


@dataclass(frozen=True)
class Axis:
    size: str


@dataclass(frozen=True)
class Size:
    dim: Dim


@dataclass(frozen=True)
class Index:
    """`value` as a position below `bound`, or -1 where it is bad."""

    value: "Expr"
    bound: Dim
    wraps: bool


@dataclass(frozen=True)
class Load:
    tensor: str
    subscripts: tuple[Axis | Index, ...]

    @property
    def indices(self) -> tuple[Index, ...]:
        return tuple(s for s in self.subscripts if isinstance(s, Index))


@dataclass(frozen=True)
class SegmentOf:
    """The segment that holds a term, or -1."""

    offsets: str
    term: Axis
    segments: Dim


@dataclass(frozen=True)
class Apply:
    """An operator or builtin. Beside Python's: `valid(index)` and `matches(index, axis)`."""

    op: str
    args: tuple["Expr", ...]


@dataclass(frozen=True)
class IdKey:
    """`ids[n] == s`."""

    index: Index
    ids: Load
    segment: str


@dataclass(frozen=True)
class OffsetKey:
    """`offsets[b] <= n < offsets[b + 1]`."""

    offsets: str
    segment: str


@dataclass(frozen=True)
class Reduce:
    reducer: str
    term: "Expr"
    axis: str
    key: IdKey | OffsetKey | None
    filters: tuple["Expr", ...]
    default: "Expr | None"
    keeps: bool  # default=keep
    key_source: ast.expr | None = field(compare=False)


@dataclass(frozen=True)
class Folded:
    """What a schedule knows once it has folded the terms.

    That is their `value` (of the type of `term`), the `stored` bits of the last, the `tally` or the `length`.
    """

    part: str
    term: "Expr | None" = None


Expr = Integer | Real | ScalarValue | Axis | Size | Index | Load | SegmentOf | Apply | Reduce | Folded
FALSE, TRUE = Integer(0), Integer(1)
WRAPS = Apply("wraps", ())  # The context's wrap_negative.


@dataclass(frozen=True)
class Line:
    target: Load
    adds: bool  # +=
    value: Expr
    text: str
    place: Place
    source: ast.expr
    meanings: dict[ast.expr, Expr]  # What each part of `source` became.

    @property
    def reduce(self) -> Reduce | None:
        return next((node for node in walk(self.value) if isinstance(node, Reduce)), None)


def children(node: Expr) -> tuple[Expr, ...]:
    match node:
        case Index():
            return (node.value,)
        case Load():
            return node.subscripts
        case SegmentOf():
            return (node.term,)
        case Apply():
            return node.args
        case Reduce():
            key = (node.key.index,) if isinstance(node.key, IdKey) else ()
            return (*key, *node.filters, node.term, *([node.default] if node.default else []))
    return ()


def walk(node: Expr) -> Iterator[Expr]:
    """Every node, each after its children."""
    for child in children(node):
        yield from walk(child)
    yield node


def axes_of(node: Expr) -> tuple[str, ...]:
    return tuple(dict.fromkeys(n.size for n in walk(node) if isinstance(n, Axis)))


def rewrite(node: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Applies `change` to every node, children first."""

    def index(old: Index) -> Index:
        return replace(old, value=rewrite(old.value, change))

    match node:
        case Index():
            node = index(node)
        case Load():
            node = Load(node.tensor, tuple(index(s) if isinstance(s, Index) else s for s in node.subscripts))
        case Apply():
            node = Apply(node.op, tuple(rewrite(arg, change) for arg in node.args))
        case Reduce():
            filters = tuple(rewrite(test, change) for test in node.filters)
            default = node.default and rewrite(node.default, change)
            node = replace(node, term=rewrite(node.term, change), filters=filters, default=default)
    return change(node)


def negate(test: Expr) -> Expr:
    if isinstance(test, Integer):
        return Integer(int(not test.value))
    return test.args[0] if isinstance(test, Apply) and test.op == "not" else Apply("not", (test,))


def all_of(*tests: Expr) -> Expr:
    return _join("and", tests, TRUE, FALSE)


def any_of(*tests: Expr) -> Expr:
    return _join("or", tests, FALSE, TRUE)


def _join(op: str, tests: tuple[Expr, ...], neutral: Expr, decisive: Expr) -> Expr:
    if decisive in tests:
        return decisive
    rest = tuple(dict.fromkeys(test for test in tests if test != neutral))
    return Apply(op, rest) if len(rest) > 1 else rest[0] if rest else neutral


def select(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    if isinstance(test, Integer):
        return then if test.value else otherwise
    return Apply("if", (test, then, otherwise))


def conjuncts(test: Expr) -> tuple[Expr, ...]:
    if isinstance(test, Apply) and test.op == "and":
        return tuple(part for arg in test.args for part in conjuncts(arg))
    return (test,)
