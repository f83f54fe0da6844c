"""A formula as a tree, in the spec's own terms. Nodes are interned, and equal nodes mean the same value."""

from collections.abc import Callable, Iterable, Iterator, Mapping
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
    is_proved: bool = False  # It is in range, whatever the sizes and the data are.


@dataclass(frozen=True, eq=False)
class Affine(metaclass=Interned):
    """A subscript that is always in range, and only strides: `start`, plus each axis times its step.

    Steps and start are made of sizes and numbers. Only a schedule has these.
    """

    axes: tuple[Axis, ...]
    steps: tuple["Expr", ...]
    start: "Expr"


Subscript = Axis | Index | Affine


@dataclass(frozen=True, eq=False)
class Load(metaclass=Interned):
    tensor: str
    subscripts: tuple[Subscript, ...]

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


@dataclass(frozen=True, eq=False)
class Cast(metaclass=Interned):
    """`value` rounded to a dtype, or to that of a type variable."""

    type: str
    value: "Expr"
    noise: "Expr | None" = None  # It rounds up where the part that is lost exceeds this over 2^NOISE_BITS.


NOISE_BITS = 24


@dataclass(frozen=True, eq=False)
class Held(metaclass=Interned):
    """What a temporary would hold, had `value` been stored there. Only a schedule has these."""

    tensor: str
    value: "Expr"


@dataclass(frozen=True)
class IdKey:
    """`ids[n] == s`, or any other integer in place of the load."""

    index: Index
    segment: str

    @property
    def ids(self) -> "Expr":
        return unmarked(self.index.value)


@dataclass(frozen=True)
class OffsetKey:
    """`offsets[b] <= n < offsets[b + 1]`."""

    offsets: str
    segment: str
    axes: tuple[str, ...] = ()  # In a line as it is written, `b` may be the position along several.


@dataclass(frozen=True, eq=False)
class Reduce(metaclass=Interned):
    reducer: str
    term: "Expr"
    axis: str
    key: IdKey | OffsetKey | None
    filters: tuple["Expr", ...]
    default: "Expr | None"
    keeps: bool  # default=keep
    outer: tuple[str, ...] = ()  # The axes of earlier `for` clauses. Only a line as it is written has any.
    ranges: tuple[tuple[str, "Expr"], ...] = ()  # Each axis with a free name, and its length.

    @property
    def axes(self) -> tuple[str, ...]:
        return (*self.outer, self.axis)


@dataclass(frozen=True, eq=False)
class Folded(metaclass=Interned):
    """What a schedule knows once it has folded the terms.

    That is their `value` (of the type of `term`), the `stored` bits of the last, the `count`, the `length`,
    or the `carries` out of an integer sum.
    """

    part: str
    term: "Expr | None" = None


@dataclass(frozen=True)
class Loop:
    """`for counter, v in enumerate(unique(ids))`. frontend/turns.py says what its three temporaries hold."""

    number: int
    ids: str
    segment: str  # The size of `v`.
    counter: str = ""

    @property
    def turns(self) -> str:
        """The size that counts the ids, and so has room for all turns."""
        return f"TURN__{self.number}"

    @property
    def hits(self) -> Load:
        return Load(f"hits__{self.number}", (Axis(self.segment),))

    @property
    def rank(self) -> Load:
        return Load(f"rank__{self.number}", (Axis(self.segment),))

    @property
    def count(self) -> Load:
        return Load(f"count__{self.number}", ())


@dataclass(frozen=True, eq=False)
class Distinct(metaclass=Interned):
    """A loop's counter, or else `len(unique(ids))`. Only a line as it is written has these."""

    loop: Loop
    is_counter: bool


Expr = (
    Integer
    | Real
    | ScalarValue
    | Axis
    | Size
    | Index
    | Affine
    | Load
    | SegmentOf
    | Apply
    | Cast
    | Held
    | Reduce
    | Folded
    | Distinct
)
FALSE, TRUE = Integer(0), Integer(1)
WRAPS = Apply("wraps", ())  # The context's wrap_negative.


@dataclass(frozen=True)
class Line:
    """Its target takes each of its elements once, unless the line scatters."""

    target: Load
    adds: bool  # +=
    value: Expr
    location: SourceLocation = field(default=NOWHERE, compare=False)
    # Only a line as it is written has these two; see frontend/desugar.py.
    subtracts: bool = False  # -=, which also `adds`.
    scatters: tuple[str, ...] | None = None  # The axes of its terms, if the target has a computed subscript.
    written: "Line | None" = field(default=None, compare=False)  # The line that this one stands for.
    is_checked: bool = False  # A later line uses the target as an index, and must know where it is bad.
    checks_terms: bool = False  # The target ends up in an index, so its terms count as part of one.
    wraps: bool = True  # Whether wrap_negative applies where the target is an index.
    loop: Loop | None = None  # The one whose body it is in.
    heads: Loop | None = None  # The one whose hits, rank or count it writes.

    @property
    def when(self) -> Expr:
        """Whether it runs for an element. A turn whose counter is past the target's end writes nothing."""
        if not self.loop:
            return TRUE
        return all_of(self.loop.hits, *(Apply("valid", (i,)) for i in self.target.indices if not i.is_proved))

    @property
    def reduce(self) -> Reduce | None:
        return next((node for node in walk(self.value) if isinstance(node, Reduce)), None)


def children(node: Expr) -> tuple[Expr, ...]:
    match node:
        case Index() | Held():
            return (node.value,)
        case Cast():
            return (node.value, *([node.noise] if node.noise else []))
        case Affine():
            return node.axes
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
    return _union(map(axes_of, children(node)))


@cache
def free_axes(node: Expr) -> tuple[str, ...]:
    """Those that no reducer within the node runs along."""
    if not isinstance(node, Reduce):
        return (node.size,) if isinstance(node, Axis) else _union(map(free_axes, children(node)))
    inner = _union(free_axes(part) for part in children(replace(node, default=None)))
    joined = node.key.axes if isinstance(node.key, OffsetKey) else ()
    segment = joined or ((node.key.segment,) if node.key else ())
    outer = (axis for axis in inner if axis not in node.axes)
    return _union([segment, outer, free_axes(node.default) if node.default else ()])


def _union(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))


def indices_used(node: Expr) -> tuple[Index, ...]:
    """Those that the node itself follows, and that make it bad if they are."""
    if isinstance(node, Apply) and node.op in ("pick", "position") and isinstance(node.args[0], Index):
        return (node.args[0],)
    return node.indices if isinstance(node, Load) else ()


def unmarked(node: Expr) -> Expr:
    return node.args[0] if isinstance(node, Apply) and node.op == "checked" else node


@cache
def folded_in(node: Expr) -> frozenset[Folded]:
    return frozenset([node] if isinstance(node, Folded) else ()).union(*map(folded_in, children(node)))


@cache
def is_literal(node: Expr) -> bool:
    """Whether the value is made of numbers that the formula spells out, whichever of them a test picks."""
    if isinstance(node, Apply):
        return all(map(is_literal, node.args[1:] if node.op in ("select", "pick") else node.args))
    return isinstance(node, Integer | Real)


def names_read(node: Expr) -> set[str]:
    names = set()
    for part in walk(node):
        match part:
            case Load(tensor=name) | ScalarValue(name=name) | SegmentOf(offsets=name):
                names.add(name)
            case Reduce(key=OffsetKey(offsets=name)):
                names.add(name)
            case Distinct(loop):
                names.add(loop.ids)
    return names


def rewrite(root: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Applies `change` to every node, children first. Subscripts and keys must stay what they are."""
    new: dict[Expr, Expr] = {}
    for old in walk(root):
        new[old] = change(with_children(old, new))
    return new[root]


def with_children(node: Expr, new: Mapping[Expr, Expr]) -> Expr:
    match node:
        case Index() | Held():
            return replace(node, value=new[node.value])
        case Cast():
            return Cast(node.type, new[node.value], node.noise and new[node.noise])
        case Load():
            return Load(
                node.tensor,
                tuple(s if isinstance(s, Axis) else as_subscript(new[s]) for s in node.subscripts),
            )
        case Apply():
            return Apply(node.op, tuple(new[arg] for arg in node.args))
        case Reduce(key=key):
            if isinstance(key, IdKey):
                index = new[key.index]
                assert isinstance(index, Index)
                key = IdKey(index, key.segment)
            filters = tuple(new[test] for test in node.filters)
            default = node.default and new[node.default]
            return replace(node, term=new[node.term], key=key, filters=filters, default=default)
    return node


def as_subscript(node: Expr) -> Subscript:
    assert isinstance(node, Axis | Index | Affine)
    return node


def substitute(root: Expr, values: Mapping[str, Expr]) -> Expr:
    """Puts a value in the place of each of some axes. Unless it is an index, it must be in their range."""
    new: dict[Expr, Expr] = {}
    unsure = {axis for axis, value in values.items() if isinstance(value, Index) and not value.is_proved}

    def subscript(old: Subscript) -> Subscript:
        value = values.get(old.size, old) if isinstance(old, Axis) else new[old]
        if isinstance(old, Axis) and value != old and not isinstance(value, Index):
            return Index(value, Dim(old.size), wraps=False, is_proved=True)
        return as_subscript(value)

    for old in walk(root):
        match old:
            case Axis(size):
                value = values.get(size, old)
                is_unsure = size in unsure
                new[old] = (
                    Apply("position", (value,))
                    if is_unsure
                    else value.value
                    if isinstance(value, Index)
                    else value
                )
            case Index() if unsure.intersection(axes_of(old)):
                new[old] = replace(old, value=new[old.value], is_proved=False)
            case Load():
                new[old] = Load(old.tensor, tuple(map(subscript, old.subscripts)))
            case _:
                new[old] = with_children(old, new)
    return new[root]


def loads_in(*roots: Expr) -> list[Load]:
    return list(dict.fromkeys(node for root in roots for node in walk(root) if isinstance(node, Load)))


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
