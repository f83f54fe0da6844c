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
    axes_of,
    children,
    walk,
)
from ..ir.op import Op
from ..ir.order import is_row_reduce
from ..ir.sizes import sizes_in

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
    lines = [line for line in op.lines if not line.heads or line.target == line.heads.hits]
    innermost = {axis for line in lines for axis in axes_of(line.target)[-1:]}
    innermost -= {line.heads.segment for line in lines if line.heads}
    innermost |= {line.reduce.axis for line in lines if line.reduce and is_row_reduce(line)}
    terms: set[str] = set()
    segments: set[str] = set()
    for node in (node for line in lines for node in walk(line.value)):
        match node:
            case Apply("eq" | "ne", (Load(tensor), ScalarValue(name)) | (ScalarValue(name), Load(tensor))):
                if tensor in op.args:
                    partners[name] = tensor
            case Reduce(key=key):
                terms.add(node.axis)
                segments.update([key.segment] if key else [])
            case SegmentOf():
                terms.add(node.term.size)
                segments.add(str(node.segments.size))

    def with_bases(sizes: set[str]) -> frozenset[str]:
        return frozenset(sizes).union(*(sizes_in(op.rules[size]) for size in sizes & op.rules.keys()))

    return Roles(roles, partners, with_bases(innermost), with_bases(terms), with_bases(segments))


def _roles_in(op: Op, node: Expr) -> Iterator[tuple[str, Role]]:
    tests: tuple[Expr, ...] = ()
    match node:
        case Index(is_proved=False):
            yield from ((name, Role("index", node.bound)) for name in _sources(node.value))
        case Apply("eq" | "ne", (Load(name), Axis(size)) | (Axis(size), Load(name))):
            yield name, Role("index", op.sizes[size])
        case SegmentOf():
            yield node.offsets, Role("offsets", op.sizes[node.term.size])
        case Reduce(key=key, filters=tests):
            if isinstance(key, IdKey) and isinstance(key.ids, Load) and not key.ids.indices:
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
