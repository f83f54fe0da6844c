"""Turns the lines that were written into simpler ones, which are what they mean.

Each then has at most one reducer, with one `for`, and takes every element of its target once. A name or a
size that is made here has two underscores in a row, which none of a spec's own names has.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..errors import SpecError
from ..ir.arguments import Dim, Tensor
from ..ir.bad_indices import is_bad
from ..ir.bounds import covering_axis
from ..ir.expressions import (
    FALSE,
    Apply,
    Axis,
    Cast,
    Distinct,
    Expr,
    IdKey,
    Index,
    Integer,
    Line,
    Load,
    Loop,
    OffsetKey,
    Real,
    Reduce,
    SegmentOf,
    Size,
    as_subscript,
    axes_of,
    children,
    free_axes,
    loads_in,
    rewrite,
    substitute,
    walk,
    with_children,
)
from ..ir.interning import post_order
from ..ir.limits import check_limit
from ..ir.sizes import extent_of, product_of, ravel, unravel
from .spec import Spec
from .stochastic import check_seed, noise_at, without_seed
from .turns import along_rows, hits_line, line_of, stays_on_line


def _apply(op: str, *args: Expr) -> Expr:
    return Apply(op, args)


class Desugarer:
    """It adds what it needs to `tensors`, and to the spec's sizes."""

    def __init__(self, spec: Spec, tensors: dict[str, Tensor], is_real: Callable[[Expr], bool]) -> None:
        self.spec, self.tensors, self.is_real = spec, tensors, is_real
        self.lines: list[Line] = []
        self.loop: Loop | None = None
        self.in_turns: set[str] = set()  # The temporaries of loops.

    def add(self, written: Line) -> None:
        self.location, self.loop = written.location, written.loop
        if "broadcast" in self.tensors[written.target.tensor].words:
            return self._add_with_copies(written)
        self.hoisted: dict[Reduce, Load] = {}
        line = replace(written, value=rewrite(written.value, _multiply_out), subtracts=False, scatters=None)
        line = self._with_plain_turns(line)
        value, seed = without_seed(line, self.tensors[line.target.tensor])
        self.adds = line.adds or "accumulable" in self.tensors[line.target.tensor].words
        if written.scatters is None:
            own = own_reducer(line.target, value, self.adds)
            if own and self.loop and not stays_on_line(self.loop, replace(line, value=value), own, self.adds):
                own = None
            line = replace(line, value=self._hoist(value, own))
        else:
            line = self._as_reduction(replace(line, value=self._hoist(value, None)), written.scatters)
            check_seed(seed, line)
        line = self._with_one_clause(line)
        value = _apply("neg", line.value) if written.subtracts else line.value
        if seed:
            tensor = self.tensors[line.target.tensor]
            extents = [extent_of(dim, self.spec.rules) for dim in tensor.dims]
            value = Cast(tensor.type, value, noise_at(line.target, extents, seed))
        return self._append(replace(line, value=value, written=written))

    def _add_with_copies(self, written: Line) -> None:
        """The full result is stored, and then summed along a further axis.

        That axis has the length 1 here. A call gives it all axes along which the output broadcasts.
        """
        output, reduce = self.tensors[written.target.tensor], written.reduce
        if written.adds or "inout" in output.words or (reduce and reduce.keeps):
            remedy = "Write all of it with '='. To add to it, declare it 'accumulable'."
            raise self._error(f"'{output.name}' is broadcast, so it has no old value at each element", remedy)
        name, copies = f"full__{len(self.tensors)}", self._new_size("COPY", [])
        self.tensors[name] = Tensor(name, self.location, "", (Dim(copies), *output.dims))
        full = Load(name, (Axis(copies), *written.target.subscripts))
        self.add(replace(written, target=full))
        total = Reduce("sum", full, copies, None, (), None, False)
        self._append(Line(written.target, False, total, self.location, written=written))

    def _append(self, line: Line) -> None:
        self.lines.append(line if line.heads else replace(line, loop=self.loop))
        check_limit("lines", len(self.lines), self.location)

    def _error(self, cause: str, remedy: str) -> SpecError:
        return SpecError(self.location, cause, remedy)

    def _extent(self, size: str) -> Expr:
        return extent_of(self.spec.sizes[size], self.spec.rules)

    def _new_size(self, stem: str, extents: Sequence[Expr]) -> str:
        rule = product_of(extents) if extents else Integer(1)
        size = next(
            (s for s, own in self.spec.rules.items() if s.startswith(f"{stem}__") and own == rule), ""
        )
        return self._add_size(size or f"{stem}__{len(self.spec.sizes)}", rule)

    def _add_size(self, size: str, rule: Expr) -> str:
        self.spec.sizes[size], self.spec.rules[size] = Dim(size), rule
        check_limit("sizes", len(self.spec.sizes), self.location)
        return size

    # ---- Loops over distinct ids ----

    def _with_plain_turns(self, line: Line) -> Line:
        used = [
            node for root in (line.target, line.value) for node in walk(root) if isinstance(node, Distinct)
        ]
        for loop in (*filter(None, [line.loop]), *(node.loop for node in used)):
            if loop.hits.tensor not in self.tensors:
                self._add_head(self._hits_line(loop))
        lines: dict[Expr, Line] = {node: line_of(node) for node in used}
        for own in lines.values():
            if own.target.tensor not in self.tensors:
                self._add_head(own)
        target, value = (
            rewrite(e, lambda n: lines[n].target if n in lines else n) for e in (line.target, line.value)
        )
        if line.loop:
            name, rows = line.target.tensor, self.spec.sizes[line.loop.segment]
            if name not in self.spec.args:
                dims = (rows, *(dim for dim in self.tensors[name].dims if dim != rows))
                self.tensors[name] = replace(self.tensors[name], dims=dims)
                self.in_turns.add(name)
            target, value = (along_rows(e, line.loop.segment, self.in_turns) for e in (target, value))
        assert isinstance(target, Load)
        return replace(line, target=target, value=value)

    def _hits_line(self, loop: Loop) -> Line:
        dims = self.tensors[loop.ids].dims
        extents = [extent_of(dim, self.spec.rules) for dim in dims]
        axis = self._add_size(loop.turns, product_of(extents) if extents else Integer(1))
        if len(dims) == 1 and dims[0].size and not dims[0].extra:
            return hits_line(loop, Load(loop.ids, (Axis(dims[0].size),)), dims[0].size)
        places = zip(unravel(Axis(axis), extents), dims, strict=False)
        return hits_line(loop, Load(loop.ids, tuple(_as_index(*pair) for pair in places)), axis)

    def _add_head(self, line: Line) -> None:
        dims = tuple(self.spec.sizes[size] for size in axes_of(line.target))
        self.tensors[line.target.tensor] = Tensor(line.target.tensor, self.location, "", dims)
        self._append(replace(line, location=self.location))

    # ---- Several reducers ----

    def _hoist(self, root: Expr, own: Reduce | None) -> Expr:
        new: dict[Expr, Expr] = {}
        for node in post_order(root, _outside_reducers):
            if not isinstance(node, Reduce):
                new[node] = with_children(node, new)
                continue
            inner = with_children(node, {part: self._hoist(part, None) for part in children(node)})
            assert isinstance(inner, Reduce)
            if node != own and inner not in self.hoisted:
                self.hoisted[inner] = self._temporary(inner)
            new[node] = inner if node == own else self.hoisted[inner]
        return new[root]

    def _temporary(self, node: Reduce) -> Load:
        if node.keeps:
            remedy = "Keep it on the line's one outermost reducer, over axes that the target lacks."
            raise self._error("'default=keep' has no element to keep here", remedy)
        axes = list(dict.fromkeys([*([self.loop.segment] if self.loop else []), *axes_to_store(node)]))
        name = f"{node.reducer}__{len(self.tensors)}"
        self.tensors[name] = Tensor(name, self.location, "", tuple(self.spec.sizes[size] for size in axes))
        target = Load(name, tuple(map(Axis, axes)))
        adds, self.adds = self.adds, False
        line = Line(target, False, node, self.location)
        self._append(replace(self._with_one_clause(line), written=line))
        self.adds = adds
        return target

    # ---- Several clauses ----

    def _with_one_clause(self, line: Line) -> Line:
        old = line.reduce
        if old and old.outer:
            new = self._nested(old) if self._may_nest(old) else self._flattened(old)
            line = replace(line, value=rewrite(line.value, lambda node: new if node == old else node))
        return line if self.loop else self._with_joined_bags(self._with_joined_keys(line))

    def _may_nest(self, node: Reduce) -> bool:
        """Whether a reduction of reductions gives the same result, apart from the order of a sum."""
        drops = bool(node.filters) or is_bad(node.term) != FALSE
        has_identity = node.reducer in ("sum", "prod") and not self.adds
        is_suited = node.reducer in ("sum", "prod", "max", "min") or (
            node.reducer == "mean" and self.is_real(node.term)
        )
        return is_suited and (has_identity or not drops) and not (node.key or node.default or node.keeps)

    def _nested(self, node: Reduce) -> Expr:
        reducer = "sum" if node.reducer == "mean" else node.reducer
        result = replace(node, reducer=reducer, outer=())
        for axis in reversed(node.outer):
            result = Reduce(reducer, self._temporary(result), axis, None, (), None, False, (), node.ranges)
        if node.reducer != "mean":
            return result
        count = product_of(Size(self.spec.sizes[axis]) for axis in node.axes)
        return _apply("div", result, _apply("maximum", count, Integer(1)))

    def _flattened(self, node: Reduce) -> Reduce:
        """Counts the terms along one axis, from which the others are worked out."""
        searched = {n.term.size for n in walk(node) if isinstance(n, SegmentOf)}
        for size in node.axes:
            if self.spec.sizes[size].variadic or size in searched:
                what = f"segment_of takes {size.lower()}" if size in searched else f"{size} has '...'"
                remedy = "Reduce along the other axes first, on a line of their own."
                raise self._error(f"{what}, so it cannot share its terms with another axis", remedy)
        extents = list(map(self._extent, node.axes))
        size = self._new_size("TERM", extents)
        places = dict(zip(node.axes, unravel(Axis(size), extents), strict=True))
        result = substitute(replace(node, default=None), places)
        assert isinstance(result, Reduce)
        return replace(result, axis=size, outer=(), ranges=(), default=node.default)

    # ---- Scatters ----

    def _as_reduction(self, line: Line, terms: tuple[str, ...]) -> Line:
        subscripts = [self._hoist(subscript, None) for subscript in line.target.subscripts]
        taken, computed = {*terms}, []
        for at, subscript in enumerate(line.target.subscripts):
            axis = covering_axis(subscript, self.spec.rules)
            if axis and axis not in taken:
                taken.add(axis)
            else:
                computed.append(at)
        dims = self.tensors[line.target.tensor].dims
        indices = [_as_index(subscripts[at], dims[at]) for at in computed]
        own = indices[0].bound.size or ""
        is_free = (
            len(indices) == 1 and indices[0].bound == Dim(own) and own.isidentifier() and own not in taken
        )
        key, places = (IdKey(indices[0], own), [Axis(own)]) if is_free else self._joined(indices)
        for at, place in zip(computed, places, strict=True):
            subscripts[at] = place if is_free else Index(place, dims[at], wraps=False, is_proved=True)
        target = Load(line.target.tensor, tuple(map(as_subscript, subscripts)))
        term = rewrite(line.value, lambda node: target if node == line.target else node)
        *outer, axis_name = terms or (self._new_size("TERM", []),)
        reducer = "sum" if line.adds else "last"
        value = Reduce(reducer, term, axis_name, key, (), None, not line.adds, tuple(outer))
        return replace(line, target=target, value=value)

    def _joined(self, indices: Sequence[Index]) -> tuple[IdKey, list[Expr]]:
        """One key for several indices, over an axis that spans all of theirs, and each one's position."""
        extents = [extent_of(index.bound, self.spec.rules) for index in indices]
        size = self._new_size("SEGMENT", extents)
        match [index.value for index in indices]:
            case [_]:
                joined = replace(indices[0], bound=Dim(size))
            case [Apply("floordiv", (whole, by)), Apply("mod", parts)] if (
                parts == (whole, by) and by == extents[1]
            ):
                joined = Index(whole, Dim(size), wraps=True)
            case _:
                flat = ravel([_apply("position", index) for index in indices], extents)
                joined = Index(flat, Dim(size), wraps=False, is_proved=True)
        return IdKey(joined, size), unravel(Axis(size), extents)

    def _with_joined_keys(self, line: Line) -> Line:
        """Beside a computed key, a test of another index is part of the key."""
        old = line.reduce
        if (
            not old
            or not isinstance(old.key, IdKey)
            or (isinstance(old.key.ids, Load) and not old.key.ids.indices)
        ):
            return line
        indices, filters = {old.key.segment: old.key.index}, []
        for test in old.filters:
            match test:
                case Apply("matches", (Index() as index, Axis(size))) if size not in indices:
                    indices[size] = index
                case _:
                    filters.append(test)
        is_bound = any(set(indices).intersection(axes_of(index)) for index in indices.values())
        searched = any(isinstance(n, SegmentOf) and n.term.size in indices for n in walk(line.value))
        if len(indices) == 1 or is_bound or searched or any(self.spec.sizes[s].variadic for s in indices):
            return line
        if any(isinstance(n, Apply) and n.op == "matches" for n in walk(line.value) if n not in old.filters):
            return line
        key, places = self._joined(list(indices.values()))
        new = replace(old, key=key, filters=tuple(filters))
        return _along_segments(line, new, dict(zip(indices, places, strict=True)))

    def _with_joined_bags(self, line: Line) -> Line:
        match line.reduce:
            case Reduce(key=OffsetKey(offsets, segment, (_, *_) as axes)) as old:
                searched = {n.term.size for n in walk(line.value) if isinstance(n, SegmentOf)}
                if searched.intersection(axes):
                    raise self._error("segment_of takes an axis of the bags", "Search on a line of its own.")
                places = dict(zip(axes, unravel(Axis(segment), list(map(self._extent, axes))), strict=True))
                return _along_segments(line, replace(old, key=OffsetKey(offsets, segment)), places)
        return line


def _along_segments(line: Line, reduce: Reduce, places: Mapping[str, Expr]) -> Line:
    """Gives the line another reducer, from whose segment some of its axes are worked out."""
    old, target = line.reduce, substitute(line.target, places)
    assert isinstance(target, Load)
    value = substitute(rewrite(line.value, lambda node: reduce if node == old else node), places)
    return replace(line, target=target, value=value)


def own_reducer(target: Load, value: Expr, adds: bool) -> Reduce | None:
    """The one that stays on the line. The others get temporaries."""
    outermost = [n for n in post_order(value, _outside_reducers) if isinstance(n, Reduce)]
    axes = set(axes_of(target))
    usable = [node for node in outermost if not axes.intersection(node.axes)]
    keeping = [node for node in usable if node.keeps]
    if len(outermost) > 1 and not keeping:  # Which elements `+=` visits must not depend on their order.
        usable = [node for node in usable if axes <= set(free_axes(node)) and not adds]
    return next(reversed(keeping or usable), None)


def axes_to_store(node: Expr) -> list[str]:
    """Its free axes, in the order that its largest load has them in."""
    order = [size for axes in sorted(map(axes_of, loads_in(node)), key=len, reverse=True) for size in axes]
    return sorted(free_axes(node), key=lambda size: order.index(size) if size in order else -1)


def _multiply_out(node: Expr) -> Expr:
    """Small powers are products. A negative literal makes a power of integers real, as in Python."""
    match node:
        case Apply("pow", (base, Integer(2 | 3 as count))):
            return product_of([base] * count)
        case Apply("pow", (base, Integer(number))) if number < 0:
            return _apply("pow", base, Real(repr(float(number))))
    return node


def _outside_reducers(node: Expr) -> tuple[Expr, ...]:
    return () if isinstance(node, Reduce) else children(node)


def _as_index(subscript: Expr, dim: Dim) -> Index:
    return subscript if isinstance(subscript, Index) else Index(subscript, dim, wraps=False, is_proved=True)
