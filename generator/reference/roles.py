"""What each size and argument is to the formula, which tells what values are worth testing."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from ..ir.arguments import Dim
from ..ir.expressions import (
    Apply,
    Axis,
    Expr,
    IdKey,
    Index,
    Load,
    OffsetKey,
    Reduce,
    ScalarValue,
    SegmentOf,
    children,
    walk,
)
from ..ir.op import Op

_KINDS = ("value", "condition", "index", "key", "offsets")  # Of several roles, the latest here wins.


@dataclass(frozen=True)
class Role:
    kind: str = "value"
    bound: Dim | None = None  # What an index stays below; for offsets, the count of terms.


@dataclass(frozen=True)
class Roles:
    of: dict[str, Role]  # Every argument and temporary.
    partners: dict[str, str]  # The tensor that a scalar is compared with.
    innermost: frozenset[str]  # The sizes along which kernels use vectors.
    terms: frozenset[str]
    segments: frozenset[str]


def find_roles(op: Op) -> Roles:
    roles = dict.fromkeys([*op.args, *op.tensors], Role())
    for line in reversed(op.lines):  # So that a temporary hands its role on to what it is made from.
        found = [pair for node in walk(line.value) for pair in _roles_in(op, node)]
        if roles[line.target.tensor].kind != "value":
            found += [(name, roles[line.target.tensor]) for name in _sources(line.value)]
        for name, role in found:
            roles[name] = max(roles[name], role, key=lambda r: _KINDS.index(r.kind))
    partners: dict[str, str] = {}
    innermost = {dim.size for line in op.lines for dim in op.tensors[line.target.tensor].dims[-1:]}
    terms: set[str] = set()
    segments: set[str | None] = set()
    for node in (node for line in op.lines for node in walk(line.value)):
        match node:
            case Apply("eq" | "ne", (Load(tensor), ScalarValue(name)) | (ScalarValue(name), Load(tensor))):
                if tensor in op.args:
                    partners[name] = tensor
            case Reduce(key=key):
                terms.add(node.axis)
                (segments if key else innermost).add(key.segment if key else node.axis)
            case SegmentOf():
                terms.add(node.term.size)
                segments.add(node.segments.size)
    innermost_sizes, segment_sizes = (frozenset(filter(None, sizes)) for sizes in (innermost, segments))
    return Roles(roles, partners, innermost_sizes, frozenset(terms), segment_sizes)


def _roles_in(op: Op, node: Expr) -> Iterator[tuple[str, Role]]:
    tests: tuple[Expr, ...] = ()
    match node:
        case Index():
            yield from ((name, Role("index", node.bound)) for name in _sources(node.value))
        case Apply("eq" | "ne", (Load(name), Axis(size)) | (Axis(size), Load(name))):
            yield name, Role("index", op.sizes[size])
        case SegmentOf():
            yield node.offsets, Role("offsets", op.sizes[node.term.size])
        case Reduce(key=key, filters=tests):
            if isinstance(key, IdKey):
                yield key.ids.tensor, Role("key", key.index.bound)
            if isinstance(key, OffsetKey):
                yield key.offsets, Role("offsets", op.sizes[node.axis])
        case Apply("select" | "and" | "or" | "not"):
            tests = node.args[:1] if node.op == "select" else node.args
    yield from ((test.tensor, Role("condition")) for test in tests if isinstance(test, Load))


@cache
def _sources(node: Expr) -> tuple[str, ...]:
    """The tensors whose values, rather than truth, go into `node`."""
    parts = children(node)
    match node:
        case Load():
            return (node.tensor,)
        case Reduce():
            parts = () if node.reducer.startswith("arg") else (node.term,)
        case Apply("select"):
            parts = node.args[1:]
    return tuple(dict.fromkeys(name for part in parts for name in _sources(part)))
