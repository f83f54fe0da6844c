"""A formula as a tree, in the spec's own terms. Nodes are interned, and equal nodes mean the same value."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from ..errors import NOWHERE, SourceLocation
from .arguments import Dim
from .interning import Interned, post_order


@dataclass(frozen=True, eq=False)
class Integer(metaclass=Interned):
    number: int


@dataclass(frozen=True, eq=False)
class Real(metaclass=Interned):
    text: str  # Not a float, for which 0.0 equals -0.0.

    @property
    def number(self) -> float:
        return float(self.text)


@dataclass(frozen=True, eq=False)
class ScalarValue(metaclass=Interned):
    name: str


@dataclass(frozen=True, eq=False)
class Axis(metaclass=Interned):
    size: str


@dataclass(frozen=True, eq=False)
class Size(metaclass=Interned):
    dim: Dim


@dataclass(frozen=True, eq=False)
class Index(metaclass=Interned):
    """`value` as a position below `bound`, or -1 where it is bad."""

    value: "Expr"
    bound: Dim
    wraps: bool


@dataclass(frozen=True, eq=False)
class Load(metaclass=Interned):
    tensor: str
    subscripts: tuple[Axis | Index, ...]

    @property
    def indices(self) -> tuple[Index, ...]:
        return tuple(s for s in self.subscripts if isinstance(s, Index))


@dataclass(frozen=True, eq=False)
class SegmentOf(metaclass=Interned):
    """The segment that holds a term, or -1."""

    offsets: str
    term: Axis
    segments: Dim


@dataclass(frozen=True, eq=False)
class Apply(metaclass=Interned):
    """An operator or function, by its name in operators.py."""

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


@dataclass(frozen=True, eq=False)
class Reduce(metaclass=Interned):
    reducer: str
    term: "Expr"
    axis: str
    key: IdKey | OffsetKey | None
    filters: tuple["Expr", ...]
    default: "Expr | None"
    keeps: bool  # default=keep


@dataclass(frozen=True, eq=False)
class Folded(metaclass=Interned):
    """What a schedule knows once it has folded the terms.

    That is their `value` (of the type of `term`), the `stored` bits of the last, the `count`, the `length`,
    or the `carries` out of an integer sum.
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
    location: SourceLocation = field(default=NOWHERE, compare=False)
    is_checked: bool = False  # A later line uses the target as an index, and must know where it is bad.
    checks_terms: bool = False  # The target ends up in an index, so its terms count as part of one.
    wraps: bool = True  # Whether wrap_negative applies where the target is an index.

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


def walk(root: Expr) -> Iterator[Expr]:
    """Gives every distinct node, each after its children."""
    return post_order(root, children)


@cache
def axes_of(node: Expr) -> tuple[str, ...]:
    if isinstance(node, Axis):
        return (node.size,)
    return tuple(dict.fromkeys(size for sizes in map(axes_of, children(node)) for size in sizes))


@cache
def folded_in(node: Expr) -> frozenset[Folded]:
    return frozenset([node] if isinstance(node, Folded) else ()).union(*map(folded_in, children(node)))


@cache
def is_literal(node: Expr) -> bool:
    """Whether the value is made of numbers that the formula spells out, whichever of them a test picks."""
    if isinstance(node, Apply):
        return all(map(is_literal, node.args[1:] if node.op == "select" else node.args))
    return isinstance(node, Integer | Real)


def names_read(node: Expr) -> set[str]:
    names = set()
    for part in walk(node):
        match part:
            case Load(tensor=name) | ScalarValue(name=name) | SegmentOf(offsets=name):
                names.add(name)
            case Reduce(key=OffsetKey(offsets=name)):
                names.add(name)
    return names


def rewrite(root: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Applies `change` to every node, children first. An index must stay an index."""
    new: dict[Expr, Expr] = {}

    def index(old: Index) -> Index:
        changed = new[old]
        assert isinstance(changed, Index)
        return changed

    for old in walk(root):
        node = old
        match old:
            case Index():
                node = replace(old, value=new[old.value])
            case Load():
                node = Load(
                    old.tensor, tuple(index(s) if isinstance(s, Index) else s for s in old.subscripts)
                )
            case Apply():
                node = Apply(old.op, tuple(new[arg] for arg in old.args))
            case Reduce(key=key):
                node = replace(
                    old,
                    term=new[old.term],
                    key=replace(key, index=index(key.index)) if isinstance(key, IdKey) else key,
                    filters=tuple(new[test] for test in old.filters),
                    default=old.default and new[old.default],
                )
        new[old] = change(node)
    return new[root]


def negate(test: Expr) -> Expr:
    if isinstance(test, Integer):
        return Integer(int(not test.number))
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
        return then if test.number else otherwise
    return Apply("select", (test, then, otherwise))


def conjuncts(test: Expr) -> tuple[Expr, ...]:
    if isinstance(test, Apply) and test.op == "and":
        return tuple(part for arg in test.args for part in conjuncts(arg))
    return (test,)
