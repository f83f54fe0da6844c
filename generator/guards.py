"""What short-circuiting implies: when a node is reached, when a result is bad, what is a fault."""

from collections.abc import Iterator
from dataclasses import dataclass

from .arguments import Dim
from .tree import (
    FALSE,
    TRUE,
    Apply,
    Axis,
    Expr,
    IdKey,
    Index,
    Integer,
    Line,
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
    negate,
    select,
    walk,
)

Guards = tuple[Expr, ...]


def reached(node: Expr, guards: Guards = ()) -> Iterator[tuple[Expr, Guards]]:
    """Every node in order of evaluation, with the tests that hold whenever it is evaluated."""
    match node:
        case Apply("if", (test, then, otherwise)):
            yield from reached(test, guards)
            yield from reached(then, (*guards, *conjuncts(test)))
            yield from reached(otherwise, (*guards, negate(test)))
        case Apply("and" | "or"):
            inner = guards
            for arg in node.args:
                yield from reached(arg, inner)
                inner += conjuncts(arg) if node.op == "and" else (negate(arg),)
        case Reduce():
            inner = (*guards, *_term_is_used(node))
            yield from reached(Apply("and", (*node.filters, node.term)), inner)
            if isinstance(node.key, IdKey):  # The order of conditions does not make a padding id a fault.
                key = Apply("matches", (node.key.index, Axis(node.key.segment)))
                yield from reached(key, (*inner, *node.filters))
            if node.default:
                yield from reached(node.default, guards)
        case _:
            for child in children(node):
                yield from reached(child, guards)
    yield node, guards


def _term_is_used(reduce: Reduce) -> Guards:
    """Terms that lie in no bag are never looked at."""
    bags = [n for n in walk(reduce) if isinstance(n, SegmentOf)]
    if isinstance(reduce.key, OffsetKey):
        bags.append(SegmentOf(reduce.key.offsets, Axis(reduce.axis), Dim(reduce.key.segment)))
    tests = [Apply("ge", (bag, Integer(0))) for bag in dict.fromkeys(bags)]
    if isinstance(reduce.key, IdKey):
        tests.append(Apply("valid", (reduce.key.index,)))
    return tuple(tests)


def is_bad(node: Expr) -> Expr:
    """True where evaluating `node` meets a bad index. Terms of a reducer are dropped instead."""
    match node:
        case Load():
            return any_of(*(any_of(is_bad(i.value), negate(Apply("valid", (i,)))) for i in node.indices))
        case SegmentOf():
            return Apply("lt", (node, Integer(0)))
        case Apply("if", (test, then, otherwise)):
            branches = any_of(all_of(test, is_bad(then)), all_of(negate(test), is_bad(otherwise)))
            return any_of(is_bad(test), branches)
        case Apply("and" | "or"):
            result: Expr = FALSE
            for arg in reversed(node.args):
                result = any_of(is_bad(arg), all_of(arg if node.op == "and" else negate(arg), result))
            return result
        case Reduce():
            return FALSE
    return any_of(*map(is_bad, children(node)))


@dataclass(frozen=True)
class Audit:
    """One index expression, tested once at each position for the fault record."""

    value: Expr
    axes: tuple[str, ...]
    bound: Expr  # The bound that it breaks, or -1.
    line: int  # The last line that uses it.


def audits_of(lines: tuple[Line, ...]) -> tuple[Audit, ...]:
    uses: dict[Expr, dict[Index, list[Expr]]] = {}
    last_line: dict[Expr, int] = {}
    for number, line in enumerate(lines):
        for node, guards in reached(line.value):
            for index in _audited(node):
                may_be_reached = all_of(*(_may_give(test, True, index, node) for test in guards))
                uses.setdefault(index.value, {}).setdefault(index, []).append(may_be_reached)
                last_line[index.value] = number
    audits = []
    for value, indices in uses.items():
        bound: Expr = Integer(-1)
        for index, tests in reversed(indices.items()):
            fault = all_of(any_of(*tests), negate(is_bad(value)), negate(Apply("valid", (index,))))
            bound = select(fault, Size(index.bound), bound)
        audits.append(Audit(value, axes_of(value), bound, last_line[value]))
    return tuple(audits)


def _audited(node: Expr) -> list[Index]:
    is_key = isinstance(node, Apply) and node.op == "matches"
    indices = [c for c in children(node) if isinstance(c, Index) and (is_key or isinstance(node, Load))]
    return [i for i in indices if not any(isinstance(n, SegmentOf | Reduce) for n in walk(i))]


def _may_give(test: Expr, outcome: bool, index: Index, user: Expr) -> Expr:
    """A test keeps an index from being a fault only if it has no other axis, and meets no bad index."""
    match test:
        case Apply("not", (inner,)):
            return _may_give(inner, not outcome, index, user)
        case Apply("and" | "or", args):
            join = all_of if (test.op == "and") == outcome else any_of
            return join(*(_may_give(arg, outcome, index, user) for arg in args))
    loads = [node for node in walk(test) if isinstance(node, Load) and node.indices]
    is_undecided = not set(axes_of(test)) <= set(axes_of(index)) or any(
        isinstance(n, Reduce) for n in walk(test)
    )
    is_its_own_check = outcome and isinstance(user, Apply) and test == Apply("valid", (index,))
    if is_undecided or is_its_own_check or any(index in load.subscripts for load in loads):
        return TRUE
    return any_of(is_bad(test) if loads else FALSE, test if outcome else negate(test))
