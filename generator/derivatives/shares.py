"""What each load adds to its tensor's gradient, and the sum of those shares."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..ir.arguments import Dim
from ..ir.bounds import covering_axis, make_index
from ..ir.expressions import (
    Apply,
    Axis,
    Expr,
    Index,
    Integer,
    Load,
    Reduce,
    SegmentOf,
    all_of,
    axes_of,
    loads_in,
    rewrite,
    select,
    walk,
)
from .guards import Guards, good, joined, matched, matches, reduction, tests_of, valid, without_implied
from .products import Product, factored, sum_of
from .temporaries import Temporaries

_MOST_LOADS = 12  # Of a line that adds several shares. The language allows 22.


@dataclass(frozen=True)
class Share:
    """A product at each position along the axes where the guards hold, and exactly nothing elsewhere."""

    axes: tuple[str, ...]  # Once it is placed, only those that are summed over.
    guards: Guards
    product: Product

    def changed(self, change: Callable[[Expr], Expr]) -> "Share":
        guards = joined(*(tests_of(change(test)) for test in self.guards))
        return Share(self.axes, guards, self.product.changed(change))


# ---- From the axes of a line to those of a tensor that it reads ----


def without_keys(scope: Temporaries, share: Share, load: Load) -> tuple[Share, Load]:
    """A test like `ids[n] == s` leaves one `s` for each `n`, so the ids can take the place of that axis."""
    for test in share.guards:
        if not (pair := matched(test)):
            continue
        index, axis = pair
        own = {covering_axis(subscript, scope.rules) for subscript in load.subscripts}
        if axis in own and own.issuperset(axes_of(index)):
            continue
        move = partial(scope.moved, values={axis: index})
        guards = tuple(valid(index) if other == test else other for other in share.guards)
        share = Share(tuple(a for a in share.axes if a != axis), guards, share.product)
        moved = move(load)
        assert isinstance(moved, Load)
        return without_keys(scope, share.changed(move), moved)
    return share, load


def placed(scope: Temporaries, share: Share, load: Load, target: Load) -> Share:
    """In terms of the target's axes. Each computed subscript becomes a test of one of them."""
    wanted = axes_of(target)
    names: dict[str, str] = {}
    computed = []
    for subscript, axis in zip(load.subscripts, wanted, strict=True):
        own = covering_axis(subscript, scope.rules)
        if own and own not in names:
            names[own] = axis
        else:
            computed.append((subscript, axis))
    summed = [axis for axis in share.axes if axis not in names]
    for axis in summed:
        busy = {*wanted, *summed, *names.values()}
        names[axis] = scope.axis_along(scope.sizes[axis], busy) if axis in wanted else axis
    values = {old: Axis(new) for old, new in names.items() if old != new}
    indices = {valid(subscript) for subscript, _ in computed if isinstance(subscript, Index)}
    guards = tuple(test for test in share.guards if test not in indices)
    share = Share(tuple(names[axis] for axis in summed), guards, share.product)
    share = share.changed(lambda root: scope.moved(root, values))
    places = []
    for subscript, axis in computed:
        index = subscript if isinstance(subscript, Index) else Index(subscript, Dim(axis), False, True)
        places.append(matches(replace(index, value=scope.moved(index.value, values), bound=Dim(axis)), axis))
    return _with_shifts_undone(scope, replace(share, guards=joined(places, share.guards)))


def _with_shifts_undone(scope: Temporaries, share: Share) -> Share:
    """`d + 1 == j` has the one solution `j - 1`, so it needs no sort."""
    for test in share.guards:
        pair = matched(test)
        summed = [axis for axis in axes_of(pair[0]) if axis in share.axes] if pair else []
        if not pair or len(summed) != 1 or pair[0].wraps or scope.sizes[summed[0]].variadic:
            continue
        if solution := _solved(pair[0].value, Axis(summed[0]), Axis(pair[1])):
            index = make_index(solution, Dim(summed[0]), scope.rules)
            rest = replace(share, guards=tuple(other for other in share.guards if other != test))
            rest = rest.changed(partial(scope.moved, values={summed[0]: index}))
            in_range = [Apply("ge", (solution, Integer(0))), valid(index)]  # A negative one must not wrap.
            guards = joined([] if index.is_proved else in_range, rest.guards)
            axes = tuple(axis for axis in share.axes if axis != summed[0])
            return _with_shifts_undone(scope, Share(axes, guards, rest.product))
    return share


def _solved(value: Expr, unknown: Axis, result: Expr) -> Expr | None:
    """The unknown for which the value equals `result`, if it is only added or subtracted."""
    match value:
        case Apply("add" | "sub" as op, (a, b)) if unknown not in walk(b):
            return _solved(a, unknown, Apply("sub" if op == "add" else "add", (result, b)))
        case Apply("add" | "sub" as op, (a, b)) if unknown not in walk(a):
            return _solved(b, unknown, Apply("sub", (result, a) if op == "add" else (a, result)))
    return result if value == unknown else None


# ---- Sums of placed shares ----


def merged(shares: Iterable[Share]) -> list[Share]:
    """Those with the same terms become one, unless that has too many loads."""
    groups: dict[object, list[list[Share]]] = {}
    for share in shares:
        runs = groups.setdefault((frozenset(share.axes), frozenset(share.guards)), [[]])
        factors = (factor for each in (*runs[-1], share) for factor in each.product.factors)
        if runs[-1] and len(loads_in(*share.guards, *factors)) > _MOST_LOADS:
            runs.append([])
        runs[-1].append(share)
    sums = ((run[0], factored([each.product for each in run])) for runs in groups.values() for run in runs)
    return [replace(first, product=product) for first, product in sums if product]


def total_of(scope: Temporaries, shares: Sequence[Share], stem: str) -> Expr:
    """A part that may meet a bad index gets a line of its own, so that it spoils no other."""
    values = [value_of(scope, share, stem) for share in shares]
    if len(values) == 1:
        return values[0]
    parts: list[Expr] = []
    for value in values:
        part = scope.store(f"{stem}_part", value) if isinstance(value, Reduce) or good(value) else value
        if parts and len(loads_in(*parts, part)) > _MOST_LOADS:
            parts = [scope.store(f"{stem}_part", sum_of(parts))]
        parts.append(part)
    return sum_of(parts)


def value_of(scope: Temporaries, share: Share, stem: str) -> Expr:
    """Axes that no subscript has are summed first, so that a key has as few terms as can be."""
    term, guards = share.product.as_value(), share.guards
    places = [test for test in guards if (pair := matched(test)) and pair[1] not in share.axes]
    keyed = [axis for axis in share.axes if any(axis in axes_of(test) for test in places)]
    if inner := [axis for axis in share.axes if axis not in keyed]:
        tests = tuple(test for test in guards if test not in places)
        for axis in reversed(inner):
            term = scope.store(f"{stem}_sum", term) if isinstance(term, Reduce) else term
            term, tests = reduction("sum", term, [axis], tests), ()
        if not places:
            return term
        term = scope.store(f"{stem}_sum", term)
        guards = tuple(test for test in guards if not set(axes_of(test)) & set(inner))
    if not keyed:
        return select(all_of(*without_implied(guards, term)), term, Integer(0))
    # These cannot share their terms with another axis. The others are then summed afterwards.
    searched = {
        node.term.size for root in (term, *guards) for node in walk(root) if isinstance(node, SegmentOf)
    }
    alone = [axis for axis in keyed if scope.sizes[axis].variadic or axis in searched][:1]
    result = _read_by_segment(reduction("sum", term, alone or keyed, guards), guards)
    for axis in (axis for axis in reversed(keyed) if alone and axis not in alone):
        result = reduction("sum", scope.store(f"{stem}_sum", result), [axis], ())
    return result


def _read_by_segment(reduce: Reduce, guards: Guards) -> Reduce:
    """Each term's id is its segment."""
    pairs = (pair for test in guards if (pair := matched(test)))
    known = {index: Axis(axis) for index, axis in pairs if reduce.key and axis == reduce.key.segment}

    def change(node: Expr) -> Expr:
        match node:
            case Load(name, subscripts):
                return Load(name, tuple(known.get(s, s) if isinstance(s, Index) else s for s in subscripts))
            case Apply("position", (Index() as index,)):
                return known.get(index, node)
        return node

    filters = tuple(rewrite(test, change) for test in reduce.filters)
    return replace(reduce, term=rewrite(reduce.term, change), filters=filters)


def with_divisors_outside(value: Reduce) -> tuple[Product, Expr]:
    """Takes out of a sum the divisors that all its terms have. They often cancel later on."""
    product = Product.of(value.term)
    constant = (pair for pair in product.powers if not set(axes_of(pair[0])) & set(value.axes))
    outside = Product(
        product.coefficient, tuple(pair for pair in constant if pair[1] < 0 and not good(pair[0]))
    )
    return outside, replace(value, term=(product / outside).as_value())
