"""Restates an op's lines as temporaries. Each element's new value is then a plain function of the inputs."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from ..errors import SpecError
from ..frontend.desugar import own_reducer
from ..ir.bad_indices import reached
from ..ir.bounds import covering_axis
from ..ir.expressions import (
    Apply,
    Cast,
    Expr,
    Index,
    Integer,
    Line,
    Load,
    Reduce,
    all_of,
    axes_of,
    children,
    names_read,
    negate,
    rewrite,
    select,
    with_children,
)
from ..ir.op import Op
from .guards import Guards, good, joined, matches, reduction, tests_of
from .temporaries import Temporaries


class Equations(Temporaries):
    def __init__(self, op: Op, taken: Iterable[str], olds: Mapping[str, str], kept: Collection[str]) -> None:
        """`olds` names the old contents of the inout tensors. The derived op is given the `kept` outputs."""
        super().__init__(op, taken)
        self._op = op
        self._names = dict(olds)  # What each name of the formula stands for by now.
        self.results: dict[str, Load] = {}  # The temporary of each output.
        self.stored_in: dict[str, str] = {}  # The kept output that holds a temporary, but for rounding.
        self.read_back: set[str] = set()  # Those of them that later lines read, with that rounding.
        for line in (line for line in op.lines if line.heads):
            remedy = "Take 'differentiable' out, or write the reduction with a key and no loop."
            raise SpecError(line.location, "a loop over distinct ids cannot be differentiated", remedy)
        for number, line in enumerate(op.written):
            name = line.target.tensor
            is_read = any(name in names_read(later.value) for later in op.written[number + 1 :])
            self._add(line, is_read, name in kept and self._holds_its_value(line))

    def _holds_its_value(self, line: Line) -> bool:
        """A stored index no longer tells that it is bad, or that it must not wrap."""
        (own,) = (each for each in self._op.lines if each.written is line)
        return (
            not own.is_checked
            and own.wraps
            and "accumulable" not in self._op.tensors[own.target.tensor].words
        )

    def _add(self, line: Line, is_read: bool, is_kept: bool) -> None:
        tensor = self._op.tensors[line.target.tensor]
        self.location, self.order = line.location, axes_of(line.target)
        target, value = line.target, rewrite(line.value, self._renamed)
        places: Guards = ()
        if line.scatters is not None:
            target, places = self._spread(line, rewrite(line.target, self._renamed))
            self.order = axes_of(target)
        if line.scatters:
            value = reduction("sum" if line.adds else "last", value, list(line.scatters), places)
            value, places = replace(value, keeps=not line.adds), ()
        old = self._renamed(target) if "inout" in tensor.words else Integer(0)
        value = self._new_value(line, target, value, old, places)
        is_output, is_float = tensor.name in self._op.args, self.is_float(tensor.type)
        result = self.define(f"new_{tensor.name}" if is_output else tensor.name, target, tensor.dims, value)
        self._names[tensor.name] = result.tensor
        if is_output:
            self.results[tensor.name] = result
        if is_output and is_read and (is_float or is_kept):
            rounded = Cast(tensor.type, result) if is_float else result
            result = self.define(f"stored_{tensor.name}", target, tensor.dims, rounded)
            self._names[tensor.name] = result.tensor
            self.read_back.add(result.tensor)
        if is_output and is_kept:
            self.stored_in |= dict.fromkeys([self.results[tensor.name].tensor, result.tensor], tensor.name)

    def is_float(self, type_name: str) -> bool:
        return bool(type_name) and any(dtype.is_float for dtype in self._op.dtypes_of(type_name))

    def _renamed(self, node: Expr) -> Expr:
        match node:
            case Load(name, subscripts):
                return Load(self._names.get(name, name), subscripts)
            case Apply("stochastic", (value, _)):
                return value
        return node

    def _spread(self, line: Line, target: Expr) -> tuple[Load, Guards]:
        """Gives each computed subscript of a scatter an axis, and the tests that tie the two."""
        assert isinstance(target, Load)
        own = [covering_axis(subscript, self.rules) for subscript in target.subscripts]
        busy = {*axes_of(target), *axes_of(line.value)}
        subscripts, places = [], []
        dims = self._op.tensors[line.target.tensor].dims
        for at, (subscript, dim) in enumerate(zip(target.subscripts, dims, strict=True)):
            if own[at] and own[at] not in (*own[:at], *(line.scatters or ())):
                subscripts.append(subscript)
                continue
            busy.add(axis := self.axis_along(dim, busy))
            index = subscript if isinstance(subscript, Index) else Index(subscript, dim, False, True)
            subscripts.append(self.subscript(axis, dim))
            places.append(matches(replace(index, bound=self.sizes[axis]), axis))
        return Load(line.target.tensor, tuple(subscripts)), tuple(places)

    def _new_value(self, line: Line, target: Load, value: Expr, old: Expr, places: Guards) -> Expr:
        own = own_reducer(target, value, line.adds)
        is_plain = not (line.adds or places or (own and own.keeps))
        keeps_bad = line.adds or places or (self._op.bad_index == "keep" and old != Integer(0))
        if own and value == own and is_plain and not own.default:
            return self._with_plain_parts(own)
        new = self._without_reducers(value)
        places = tuple(map(self._without_reducers, places))
        visited: list[Expr] = [self.holds(joined(places, good(new)))] if keeps_bad else []
        kept: Expr = Integer(0)
        if own and (line.adds or own.keeps):
            has_terms = self.has_terms(self._with_plain_parts(own))
            path = next(guards for node, guards in reached(value) if node == own)
            if line.adds:
                visited.insert(0, has_terms)
            else:
                kept = self.holds(joined(map(self._without_reducers, path), tests_of(negate(has_terms))))
        if line.adds:
            return Apply("sub" if line.subtracts else "add", (old, select(all_of(*visited), new, Integer(0))))
        return select(kept, old, select(all_of(*visited), new, old))

    def _with_plain_parts(self, reduce: Reduce) -> Reduce:
        bare = replace(reduce, default=None, keeps=False)
        result = with_children(bare, {part: self._without_reducers(part) for part in children(bare)})
        assert isinstance(result, Reduce)
        return result

    def _without_reducers(self, root: Expr) -> Expr:
        return rewrite(root, self._hoisted)

    def _hoisted(self, node: Expr) -> Expr:
        """Its own parts have no reducers left."""
        if not isinstance(node, Reduce):
            return node
        if node.reducer.startswith("arg"):  # It has no gradient, and its -1 must stay what it is.
            return self.store(node.reducer, replace(node, keeps=False))
        bare = replace(node, default=None, keeps=False)
        result = self.store(f"{node.reducer}_of", bare)
        return select(self.has_terms(bare), result, node.default) if node.default else result
