"""The temporaries and axes of a formula that is being derived."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

from ..errors import NOWHERE
from ..frontend.desugar import axes_to_store
from ..ir.arguments import Dim, Tensor
from ..ir.bounds import make_index
from ..ir.expressions import (
    Apply,
    Axis,
    Expr,
    Index,
    Integer,
    Line,
    Load,
    Reduce,
    SegmentOf,
    all_of,
    free_axes,
    rewrite,
    select,
    substitute,
)
from ..ir.op import Op
from ..ir.sizes import extent_of, product_of
from .guards import Guards, good, joined, valid, without_implied


class Temporaries:
    """Each is written once, by a line that is one reducer or has none. A bad index gives 0."""

    def __init__(self, op: Op, taken: Iterable[str]) -> None:
        self.sizes, self.rules = dict(op.sizes), dict(op.rules)
        self.lines: dict[str, Line] = {}
        self.tensors: dict[str, Tensor] = {}
        self.location = NOWHERE  # Of the forward line that is being worked on,
        self.order: tuple[str, ...] = ()  # and its axes.
        self._taken = {*taken, *(size.lower() for size in op.sizes)}
        self._stored: dict[Expr, Load] = {}

    def _new_name(self, stems: Iterable[str]) -> str:
        names = (f"{stem}{number if number > 1 else ''}" for number in count(1) for stem in stems)
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return name

    def define(self, stem: str, like: Load, dims: tuple[Dim, ...], value: Expr) -> Load:
        target = replace(like, tensor=self._new_name([stem]))
        self.tensors[target.tensor] = Tensor(target.tensor, self.location, "", dims)
        self.lines[target.tensor] = Line(target, False, value, self.location)
        self._stored.setdefault(value, target)
        return target

    def store(self, stem: str, value: Expr) -> Load:
        if value not in self._stored or len(self._stored[value].subscripts) > len(free_axes(value)):
            axes = axes_to_store(value)
            if set(axes) <= set(self.order):
                axes.sort(key=self.order.index)
            dims = tuple(self.sizes[axis] for axis in axes)
            self._stored[value] = self.define(stem, Load("", tuple(map(Axis, axes))), dims, value)
        return self._stored[value]

    def holds(self, guards: Guards) -> Expr:
        """A test that can be negated, since it meets no bad index."""
        test = all_of(*without_implied(guards))
        return self.store("holds", select(test, Integer(1), Integer(0))) if good(test) else test

    # ---- Reducers ----

    def over_terms(self, stem: str, reduce: Reduce, reducer: str, term: Expr, *tests: Expr) -> Load:
        """Another reduction of the terms that `reduce` takes, and that pass the tests."""
        filters = without_implied(joined(reduce.filters, tests, good(reduce.term)), term)
        return self.store(stem, replace(reduce, reducer=reducer, term=term, filters=filters))

    def count(self, reduce: Reduce) -> Expr:
        if reduce.key or reduce.filters or good(reduce.term):
            return self.over_terms("count", reduce, "sum", Integer(1))
        return product_of(map(self.extent, reduce.axes))

    def has_terms(self, reduce: Reduce) -> Expr:
        return Apply("ne", (self.count(reduce), Integer(0)))

    def ties(self, reduce: Reduce, result: Expr) -> Load:
        return self.over_terms("ties", reduce, "sum", Integer(1), Apply("eq", (reduce.term, result)))

    # ---- Axes ----

    def extent(self, axis: str) -> Expr:
        return extent_of(self.sizes[axis], self.rules)

    def axis_along(self, dim: Dim, busy: Collection[str]) -> str:
        """The dim's own if that is free, or else one with a free name."""
        extent = extent_of(dim, self.rules)
        named = (size for size in (str(dim), *self.sizes) if size in self.sizes and size.isidentifier())
        usable = (size for size in named if size not in busy and "__" not in size)
        if dim.variadic or (axis := next((size for size in usable if self.extent(size) == extent), None)):
            return str(dim.size) if dim.variadic else str(axis)
        axis = self._new_name("ijklm").upper()
        self.sizes[axis], self.rules[axis] = Dim(axis), extent
        return axis

    def subscript(self, axis: str, dim: Dim) -> Axis | Index:
        return Axis(axis) if axis == dim.size and not dim.extra else make_index(Axis(axis), dim, self.rules)

    def whole(self, name: str, dims: Sequence[Dim]) -> Load:
        """Each element of a tensor, once."""
        axes: list[str] = []
        for at, dim in enumerate(dims):
            axes.append(self.axis_along(dim, [*axes, *(str(d) for d in dims[at + 1 :] if d != dim)]))
        return Load(name, tuple(map(self.subscript, axes, dims)))

    def moved(self, root: Expr, values: Mapping[str, Axis | Index]) -> Expr:
        """Puts other axes, or indices, in the place of some axes. The root has no reducer."""

        def search_first(node: Expr) -> Expr:
            """A search runs along an axis, so an index can only read what it has found."""
            is_indexed = isinstance(node, SegmentOf) and isinstance(values.get(node.term.size), Index)
            return self.store("segment", node) if is_indexed else node

        def tidy(node: Expr) -> Expr:
            match node:
                case SegmentOf(term=Axis(size)) if isinstance(axis := values.get(size), Axis):
                    return replace(node, term=axis)
                case Load(name, subscripts):
                    return Load(name, tuple(map(_plain, subscripts)))
                case Apply("matches", (Index() as index, place)) if not isinstance(place, Axis):
                    return all_of(valid(index), Apply("eq", (Apply("position", (index,)), place)))
            return node

        return rewrite(substitute(rewrite(root, search_first), values), tidy)


def _plain(subscript: Expr) -> Axis | Index:
    assert isinstance(subscript, Axis | Index)
    match subscript:
        case Index(Axis(size) as axis, bound) if bound == Dim(size):
            return axis
    return subscript
