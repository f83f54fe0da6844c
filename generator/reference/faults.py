"""Where a line uses an index, and which conditions keep a bad one out of the fault record."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from ..ir.bad_indices import for_each_term, is_audited
from ..ir.expressions import (
    Apply,
    Axis,
    Expr,
    IdKey,
    Index,
    Line,
    Load,
    OffsetKey,
    Reduce,
    SegmentOf,
    axes_of,
    children,
    walk,
)
from .c_text import c_position, c_test


@dataclass(frozen=True)
class _InBag:
    offsets: str
    axis: str


# A key holds where the term has a segment. A pair is a test, and the outcome that leads to the use.
_Condition = _InBag | IdKey | tuple[Expr, bool]
_Path = tuple[_Condition, ...]


@dataclass(frozen=True)
class Use:
    index: Index
    is_reached: str  # C: false where a condition along the index's own axes turns evaluation away.


def index_uses(line: Line) -> list[Use]:
    uses = []
    for used, conditions in _uses(line.value, (), {}):
        if is_audited(line, used):
            restate = partial(for_each_term, line, used)
            index = restate(used)
            assert isinstance(index, Index)
            own = ((restate(c[0]), c[1]) if isinstance(c, tuple) else c for c in conditions)
            tests = [_may_hold(condition, set(axes_of(index))) for condition in own]
            uses.append(Use(index, _join("&&", tests) or "true"))
    return list(dict.fromkeys(uses))


def _uses(node: Expr, path: _Path, seen: dict[Expr, list[_Path]]) -> Iterator[tuple[Index, _Path]]:
    """A node that is met again under the same conditions and more, as in `a or b`, has no new uses."""
    if any(path[: len(earlier)] == earlier for earlier in seen.setdefault(node, [])):
        return
    seen[node].append(path)
    match node:
        case Apply("select", (test, then, otherwise)):
            yield from _uses(test, path, seen)
            yield from _uses(then, (*path, (test, True)), seen)
            yield from _uses(otherwise, (*path, (test, False)), seen)
        case Apply("and" | "or", args):
            for arg in args:
                yield from _uses(arg, path, seen)
                path += ((arg, node.op == "and"),)
        case Reduce(key=key):
            if node.default:
                yield from _uses(node.default, path, seen)
            body = Apply("and", (*node.filters, node.term))
            path += tuple(_InBag(n.offsets, n.term.size) for n in walk(body) if isinstance(n, SegmentOf))
            if isinstance(key, OffsetKey):
                path += (_InBag(key.offsets, node.axis),)
            if isinstance(key, IdKey):
                yield key.index, (*path, *((test, True) for test in node.filters))
                path += (key,)
            yield from _uses(body, path, seen)
        case _:
            is_user = isinstance(node, Load) or (
                isinstance(node, Apply) and node.op in ("matches", "pick", "position")
            )
            for child in children(node):
                yield from _uses(child, path, seen)
                if is_user and isinstance(child, Index):
                    yield child, path


def _may_hold(condition: _Condition, known: set[str]) -> str | None:
    """None means always. What depends on an axis that is not `known` may go either way."""
    if isinstance(condition, _InBag):
        test = f"ref_find_segment(s, SLOT_{condition.offsets}, {c_position(Axis(condition.axis))}) >= 0"
        return test if condition.axis in known else None
    if isinstance(condition, IdKey):
        return (
            f"ref_good(s, {c_position(condition.index)}) >= 0"
            if known.issuperset(axes_of(condition.ids))
            else None
        )
    node, outcome = condition
    match node:
        case Apply("not", (operand,)):
            return _may_hold((operand, not outcome), known)
        case Apply("and" | "or", args):
            needs_all = (node.op == "and") == outcome
            return _join("&&" if needs_all else "||", [_may_hold((arg, outcome), known) for arg in args])
    if set(axes_of(node)) - known or any(isinstance(part, Reduce) for part in walk(node)):
        return None
    return f"ref_may_hold(s, {'' if outcome else '!'}{c_test(node)})"


def _join(operator: str, tests: list[str | None]) -> str | None:
    open_tests = [test for test in dict.fromkeys(tests) if test]
    if not open_tests or (operator == "||" and None in tests):
        return None
    return open_tests[0] if len(open_tests) == 1 else "(" + f" {operator} ".join(open_tests) + ")"
