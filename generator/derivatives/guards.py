"""Guards: the tests under which a part of a formula counts. One that meets a bad index does not hold."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from ..ir.arguments import Dim
from ..ir.expressions import (
    TRUE,
    Apply,
    Axis,
    Expr,
    IdKey,
    Index,
    Integer,
    Load,
    OffsetKey,
    Reduce,
    SegmentOf,
    Size,
    all_of,
    any_of,
    axes_of,
    children,
    conjuncts,
    indices_used,
    loads_in,
    negate,
    walk,
)
from ..ir.sizes import unravel

Guards = tuple[Expr, ...]


def tests_of(test: Expr) -> Guards:
    match test:
        case Apply("not", (Apply("eq" | "ne" as op, sides),)):
            return (Apply("ne" if op == "eq" else "eq", sides),)
    return tuple(part for part in conjuncts(test) if part != TRUE)


def joined(*groups: Iterable[Expr]) -> Guards:
    return tuple(dict.fromkeys(test for group in groups for test in group))


def valid(index: Index) -> Expr:
    return Apply("valid", (index,))


def matches(index: Index, axis: str) -> Expr:
    return Apply("matches", (index, Axis(axis)))


def matched(test: Expr) -> tuple[Index, str] | None:
    """The index and the axis of a test like `ids[n] == s`."""
    match test:
        case Apply("matches", (Index() as index, Axis(size))) if size not in axes_of(index):
            return index, size
    return None


def may_fail(index: Index) -> bool:
    return not index.is_proved or any(isinstance(node, Load | SegmentOf) for node in walk(index))


def good(node: Expr, known: Collection[Expr] = ()) -> Guards:
    """They hold where evaluating the node meets no bad index, given that the `known` tests hold."""

    def where(test: Expr, part: Expr) -> Guards:
        if set(tests_of(negate(test))) <= set(known) or not (tests := good(part, known)):
            return ()
        return tests if set(tests_of(test)) <= set(known) else (any_of(negate(test), all_of(*tests)),)

    match node:
        case Load() | Apply("pick" | "position"):
            return tuple(valid(index) for index in indices_used(node) if may_fail(index))
        case SegmentOf():
            return (Apply("ge", (node, Integer(0))),)
        case Apply("select", (test, a, b)):
            if set(tests_of(test)) <= set(known) or set(tests_of(negate(test))) <= set(known):
                return joined(where(test, a), where(negate(test), b))
            return joined(good(test, known), where(test, a), where(negate(test), b))
        case Apply("and" | "or" as op, (first, *rest)):
            later = all_of(*rest) if op == "and" else any_of(*rest)
            return joined(good(first, known), where(first if op == "and" else negate(first), later))
        case Apply("valid" | "matches", (index, *_)) if any(not x.indices for x in loads_in(index)):
            # A temporary may be bad as an index, which only such a test can tell.
            return () if node in known else (any_of(node, negate(node)),)
    return joined(*(good(part, known) for part in children(node)))


def without_implied(guards: Guards, *values: Expr) -> Guards:
    """Leaves out the test of an index that is followed in any case."""
    implied = {valid(index) for root in (*guards, *values) for index in _always_followed(root)}
    implied |= {valid(pair[0]) for test in guards if (pair := matched(test))}
    return tuple(test for test in guards if test not in implied)


def _always_followed(node: Expr) -> Iterator[Index]:
    yield from indices_used(node)
    is_conditional = isinstance(node, Apply) and node.op in ("select", "and", "or")
    for part in () if isinstance(node, Reduce) else children(node)[: 1 if is_conditional else None]:
        yield from _always_followed(part)


def conditions_of(reduce: Reduce) -> Guards:
    """All that a term must pass, with its key as a test."""
    key: Guards = ()
    match reduce.key:
        case IdKey(index, segment):
            key = (matches(index, segment),)
        case OffsetKey(offsets, segment, joined_axes):
            bag, axes = SegmentOf(offsets, Axis(reduce.axis), Dim(segment)), joined_axes or (segment,)
            places = zip(unravel(bag, [Size(Dim(axis)) for axis in axes]), axes, strict=True)
            key = tuple(matches(Index(place, Dim(axis), wraps=False), axis) for place, axis in places)
    return joined(key, *map(tests_of, reduce.filters))


def reduction(reducer: str, term: Expr, axes: list[str], guards: Guards) -> Reduce:
    """The reverse of `conditions_of`."""
    pairs = {test: pair for test in guards if (pair := matched(test)) and pair[1] not in axes}
    keys = [test for test, (index, _) in pairs.items() if set(axes_of(index)) & set(axes)]
    key: IdKey | OffsetKey | None = None
    if keys:
        index, segment = pairs[keys[0]]
        if len(keys) > 1 and isinstance(index.value, Load) and not index.value.indices:
            # Only a computed key is joined with the others.
            index = replace(index, value=Apply("add", (index.value, Integer(0))))
        bag = index.value
        is_bag = isinstance(bag, SegmentOf) and [bag.term.size] == axes and bag.segments == Dim(segment)
        key = (
            OffsetKey(bag.offsets, segment)
            if isinstance(bag, SegmentOf) and is_bag
            else IdKey(index, segment)
        )
    filters = tuple(test for test in without_implied(guards, term) if test not in keys[:1])
    return Reduce(reducer, term, axes[-1], key, filters, None, False, tuple(axes[:-1]))
