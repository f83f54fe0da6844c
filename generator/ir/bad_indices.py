"""What short-circuiting implies: when a node is reached, when a result is bad, what is a fault."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from .arguments import Dim
from .expressions import (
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
    indices_used,
    names_read,
    negate,
    select,
    substitute,
    walk,
)

Guards = tuple[Expr, ...]

_FLAGS = "_is_bad__flags"


def reached(root: Expr, outer: Guards = ()) -> list[tuple[Expr, Guards]]:
    """Every node in order of evaluation, with the tests that hold whenever it is evaluated.

    A node comes again only where it may be evaluated although it was not before.
    """
    found: list[tuple[Expr, Guards]] = []
    visits: dict[Expr, list[frozenset[Expr]]] = {}

    def visit(node: Expr, guards: Guards) -> None:
        tests = frozenset(guards)
        if any(earlier <= tests for earlier in visits.setdefault(node, [])):
            return
        visits[node].append(tests)
        for part, inner in _evaluated(node, guards):
            visit(part, inner)
        found.append((node, guards))

    visit(root, outer)
    return found


def _evaluated(node: Expr, guards: Guards) -> Iterator[tuple[Expr, Guards]]:
    match node:
        case Apply("select", (test, then, otherwise)):
            yield test, guards
            yield then, (*guards, *conjuncts(test))
            yield otherwise, (*guards, negate(test))
        case Apply("and" | "or"):
            for arg in node.args:
                yield arg, guards
                guards += conjuncts(arg) if node.op == "and" else (negate(arg),)
        case Reduce():
            inner = (*guards, *_term_is_used(node))
            yield Apply("and", (*node.filters, node.term)), inner
            if isinstance(node.key, IdKey):  # The order of conditions does not make a padding id a fault.
                yield Apply("matches", (node.key.index, Axis(node.key.segment))), (*inner, *node.filters)
            if node.default:
                yield node.default, guards
        case _:
            yield from ((child, guards) for child in children(node))


def _term_is_used(reduce: Reduce) -> Guards:
    """Terms that lie in no bag are never looked at."""
    bags = [n for n in walk(reduce) if isinstance(n, SegmentOf)]
    if isinstance(reduce.key, OffsetKey):
        bags.append(SegmentOf(reduce.key.offsets, Axis(reduce.axis), Dim(reduce.key.segment)))
    tests: list[Expr] = [Apply("ge", (bag, Integer(0))) for bag in dict.fromkeys(bags)]
    if isinstance(reduce.key, IdKey):
        tests += [negate(is_bad(reduce.key.index)), Apply("valid", (reduce.key.index,))]
    return tuple(test for test in tests if test != TRUE)


@cache
def is_bad(node: Expr) -> Expr:
    """True where evaluating `node` meets a bad index. Terms of a reducer are dropped instead."""
    match node:
        case Load() | Apply("pick" | "position"):
            return any_of(*map(_is_bad_index, indices_used(node)))
        case SegmentOf():
            return Apply("lt", (node, Integer(0)))
        case Apply("checked", (Load() as load,)):
            return any_of(is_bad(load), bad_flag(load))
        case Apply("select", (test, then, otherwise)):
            branches = ((test, then), (negate(test), otherwise))
            later = any_of(*(all_of(taken, is_bad(part)) for taken, part in branches if part != test))
            return _either(is_bad(test), later)
        case Apply("and" | "or", (_, _, *_) as args):  # Halving keeps the tree of a long list shallow.
            halves = (args[: len(args) // 2], args[len(args) // 2 :])
            first, rest = (Apply(node.op, half) if len(half) > 1 else half[0] for half in halves)
            return any_of(is_bad(first), all_of(first if node.op == "and" else negate(first), is_bad(rest)))
        case Reduce():
            return FALSE
    return any_of(*map(is_bad, children(node)))


def _either(first: Expr, later: Expr) -> Expr:
    """A branch often repeats a lookup of its test, and then adds nothing."""
    return first if set(conjuncts(first)) <= set(conjuncts(later)) else any_of(first, later)


def _is_bad_index(index: Index) -> Expr:
    if index.is_proved:
        return is_bad(index.value)
    is_outside = negate(Apply("valid", (index,)))
    if isinstance(index.value, SegmentOf) and not index.wraps:
        return is_outside  # A search that fails gives -1.
    return any_of(is_bad(index.value), is_outside)


def may_be_bad(node: Expr) -> bool:
    """Unlike `is_bad`, this also looks into a reducer's default."""
    defaults = [part.default for part in walk(node) if isinstance(part, Reduce) and part.default]
    return any(is_bad(part) != FALSE for part in (node, *defaults))


def bad_flag(element: Load) -> Load:
    """Whether the line that wrote an element met a bad index. No spec's name has two underscores in a row."""
    return Load(element.tensor + _FLAGS, element.subscripts)


def is_bad_flag(element: Load) -> bool:
    return element.tensor.endswith(_FLAGS)


@dataclass(frozen=True)
class SavedTest:
    """Whether a line reaches an index, where what tells that is overwritten before the audit."""

    line: int
    test: Expr
    flags: Load


@dataclass(frozen=True)
class Audit:
    """One index expression, tested once at each position for the fault record."""

    value: Expr
    axes: tuple[str, ...]
    bound: Expr  # The bound that it breaks, or -1.
    line: int  # The last line that uses it.
    saved: tuple[SavedTest, ...]


def audits_of(lines: tuple[Line, ...], overwritten: list[set[str]]) -> tuple[Audit, ...]:
    """`overwritten` has, for each line, the tensors whose contents it may change."""
    uses: dict[tuple[Expr, frozenset[str]], list[tuple[int, Index, Expr]]] = {}
    for number, line in enumerate(lines):
        written = frozenset(earlier.target.tensor for earlier in lines[:number])
        for node, guards in reached(line.value):
            for used in _audited(line, node):
                index, user, *tests = (for_each_term(line, used, part) for part in (used, node, *guards))
                assert isinstance(index, Index)
                may_be_reached = all_of(*(_may_give(test, True, index, user) for test in tests))
                # The old and the new contents of an inout tensor are different indices.
                key = (index.value, written & names_read(index))
                uses.setdefault(key, []).append((number, index, may_be_reached))
    audits: list[Audit] = []
    for (value, _), places in uses.items():
        axes, last_line = axes_of(value), places[-1][0]
        indices: dict[Index, list[Expr]] = {}
        saved: list[SavedTest] = []
        for number, index, test in places:
            is_lost = any(names & names_read(test) for names in overwritten[number:last_line])
            if is_lost:
                flags = Load(f"reached__{len(audits) + 1}_{len(saved) + 1}", tuple(map(Axis, axes)))
                saved.append(SavedTest(number, test, flags))
            indices.setdefault(index, []).append(saved[-1].flags if is_lost else test)
        bound: Expr = Integer(-1)
        for index, tests in reversed(indices.items()):
            # The tests come last, so that a search among them is made only for a bad index.
            fault = all_of(negate(is_bad(value)), negate(Apply("valid", (index,))), any_of(*tests))
            bound = select(fault, Size(index.bound), bound)
        needed = tuple(each for each in saved if each.flags in walk(bound))
        audits.append(Audit(value, axes, bound, last_line, needed))
    return tuple(audits)


def for_each_term(line: Line, index: Index, node: Expr) -> Expr:
    """Where the index has the axes of both terms and bags, the node gets each term's own bag."""
    match line.reduce:
        case Reduce(axis=axis, key=OffsetKey(offsets, segment)) if {axis, segment} <= set(axes_of(index)):
            bag = SegmentOf(offsets, Axis(axis), Dim(segment))
            return substitute(node, {segment: Index(bag, Dim(segment), wraps=False)})
    return node


def is_audited(line: Line, index: Index) -> bool:
    """One that differs from turn to turn would take a pass over the whole table."""
    is_found = any(isinstance(node, SegmentOf | Reduce) for node in walk(index))
    return not is_found and not (line.loop and line.loop.segment in axes_of(index))


def _audited(line: Line, node: Expr) -> list[Index]:
    is_key = isinstance(node, Apply) and node.op == "matches"
    indices = [c for c in children(node) if isinstance(c, Index)] if is_key else indices_used(node)
    return [index for index in indices if not index.is_proved and is_audited(line, index)]


def _may_give(test: Expr, outcome: bool, index: Index, user: Expr) -> Expr:
    """A test keeps an index from being a fault only if it has no other axis, and meets no bad index."""
    match test:
        case Apply("not", (inner,)):
            return _may_give(inner, not outcome, index, user)
        case Apply("and" | "or", args):
            join = all_of if (test.op == "and") == outcome else any_of
            return join(*(_may_give(arg, outcome, index, user) for arg in args))
    loads = [node for node in walk(test) if indices_used(node)]
    is_undecided = not set(axes_of(test)) <= set(axes_of(index)) or any(
        isinstance(n, Reduce) for n in walk(test)
    )
    is_its_own_check = outcome and not indices_used(user) and test == Apply("valid", (index,))
    if is_undecided or is_its_own_check or any(index in indices_used(load) for load in loads):
        return TRUE
    is_checked = any(isinstance(node, Apply) and node.op == "checked" for node in walk(test))
    return any_of(is_bad(test) if loads or is_checked else FALSE, test if outcome else negate(test))
