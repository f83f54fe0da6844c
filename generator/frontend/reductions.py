"""Reads a reducer: its `for` clauses, its key and its further conditions."""

import ast
from dataclasses import replace
from itertools import permutations

from ..ir.arguments import Dim
from ..ir.expressions import (
    Apply,
    Axis,
    Expr,
    IdKey,
    Index,
    Integer,
    Load,
    OffsetKey,
    Reduce,
    Size,
    axes_of,
    free_axes,
    walk,
)
from ..ir.sizes import extent_of, is_rule, polynomial, product_of, ravel
from .values import ValueReader

_MOST_AXES_OF_BAGS = 4
_NO_KEY = "Key it with 'ids[n] == s', for any integer ids, or 'offsets[b] <= n < offsets[b + 1]'."


class ReductionReader(ValueReader):
    def reduce(self, node: ast.Call, reducer: str) -> Reduce:
        match node.args:
            case [ast.GeneratorExp(term, loops) | ast.ListComp(term, loops)] if not any(
                x.is_async for x in loops
            ):
                axes = [self._clause(loop) for loop in loops]
            case _:
                remedy = f"Write {reducer}(x[n] for n in N if ...); for two values use minimum or maximum."
                raise self.error(node, f"{reducer} takes one comprehension", remedy)
        if len(set(axes)) < len(axes):
            raise self.error(
                node, "two clauses have the same axis", "Give one a new name, as in 'for j in N'."
            )
        if [keyword.arg for keyword in node.keywords] not in ([], ["default"]):
            raise self.error(node, f"{reducer} takes no keyword but 'default'", "Remove the others.")
        around, self.term_axes = self.term_axes, [*self.term_axes, *axes]
        try:
            ranges = tuple((axis, self.spec.rules[axis]) for axis in axes if axis in self.spec.rules)
            result = Reduce(
                reducer, self.value(term), axes[-1], None, (), None, False, tuple(axes[:-1]), ranges
            )
            conditions = [part for loop in loops for test in loop.ifs for part in _conjuncts(test)]
            result = self._with_conditions(node, result, conditions)
        finally:
            self.term_axes = around
        for keyword in node.keywords:
            if ast.unparse(keyword.value) == "keep":
                return replace(result, keeps=True)
            return replace(result, default=self.value(keyword.value))
        return result

    def _clause(self, loop: ast.comprehension) -> str:
        """Gives the size of its axis."""
        match loop.iter:
            case ast.Call(ast.Name("range"), [length], []) | (ast.Name() as length) if isinstance(
                loop.target, ast.Name
            ):
                self.require_sound(length)
                name = loop.target.id
                if self.sizes.get(name) == ast.unparse(length):
                    return self.sizes[name]
                extent = self.value(length)
                if is_rule(extent):
                    return self.declare_axis(loop.target, name, extent)
        cause = f"cannot reduce 'for {ast.unparse(loop.target)} in {ast.unparse(loop.iter)[:80]}'"
        remedy = "Write 'for n in N' or 'for c in range(3)'. A range is made of sizes, numbers, + - * and //."
        raise self.error(loop.iter, cause, remedy)

    def _with_conditions(self, node: ast.Call, reduce: Reduce, conditions: list[ast.expr]) -> Reduce:
        for condition in conditions:
            if not reduce.key and (key := self._offsets_key(condition, reduce)):
                reduce = replace(reduce, key=key)
                continue
            test = self.test(condition)
            is_plain = isinstance(test, Apply) and test.op == "matches"
            if not reduce.key and is_plain and (by_ids := self._id_key(test, reduce)):
                reduce = replace(reduce, key=by_ids)
            else:
                reduce = replace(reduce, filters=(*reduce.filters, test))
        return reduce if reduce.key or not _pairs_all(reduce) else self._with_computed_keys(node, reduce)

    def _offsets_key(self, condition: ast.expr, reduce: Reduce) -> OffsetKey | None:
        match condition:
            case ast.Compare(
                ast.Subscript(ast.Name(name) as tensor, first),
                [ast.LtE(), ast.Lt()],
                [ast.Name(term), ast.Subscript(ast.Name(other), end)],
            ) if other == name and self.sizes.get(term) in reduce.axes:
                axes = self._axes_of_bags(first, end, reduce)
            case _:
                return None
        if not axes:
            return None
        dim = Dim(self.offsets(tensor).dims[0].size)
        bags = product_of(extent_of(Dim(axis), self.spec.rules) for axis in axes)
        if dim.size != axes[0] and (len(axes) == 1 or not _are_equal(extent_of(dim, self.spec.rules), bags)):
            raise self.error(tensor, "these offsets have another size", f"Use I[{' * '.join(axes)} + 1].")
        if reduce.outer:
            remedy = "Nest two reducers, as in sum(sum(... for k in K) for n in N if ...)."
            raise self.error(condition, "a reduction by offsets has one 'for'", remedy)
        return OffsetKey(name, str(dim.size), axes if len(axes) > 1 else ())

    def _axes_of_bags(self, first: ast.expr, end: ast.expr, reduce: Reduce) -> tuple[str, ...]:
        """Those along which `first` is the row-major position, if `end` is the next."""
        names = {node.id for node in ast.walk(first) if isinstance(node, ast.Name)}
        axes = [axis for axis in dict.fromkeys(self._around(reduce)) if axis.lower() in names]
        if not 0 < len(axes) <= _MOST_AXES_OF_BAGS:
            return ()
        bag = self.value(first)
        if not _are_equal(Apply("add", (bag, Integer(1))), self.value(end)):
            return ()
        for order in permutations(axes):
            if _are_equal(bag, ravel(list(map(Axis, order)), [Size(Dim(axis)) for axis in order])):
                return order
        return ()

    def _around(self, reduce: Reduce) -> list[str]:
        """The axes that have a value outside the reducer."""
        return [axis for axis in (*self.output_axes, *self.term_axes) if axis not in reduce.axes]

    def _id_key(self, test: Expr, reduce: Reduce) -> IdKey | None:
        match test:
            case Apply("matches", (Index(value=ids), Axis(size))) | Apply(
                "eq", (ids, Axis(size)) | (Axis(size), ids)
            ):
                axes, bound = free_axes(ids), self.spec.sizes[size]
                is_key = set(axes) & set(reduce.axes) and size not in axes and size in self._around(reduce)
                return IdKey(self.index(ids, bound), size) if is_key and not bound.variadic else None
        return None

    def _with_computed_keys(self, node: ast.Call, reduce: Reduce) -> Reduce:
        """The first is the key. Others become tests of an index, which desugar.py joins with it."""
        keys = {test: key for test in reduce.filters if (key := self._id_key(test, reduce))}
        if not keys:
            raise self.error(node, "this reduction fits no schedule: it has no key", _NO_KEY)
        first = next(iter(keys))
        filters = (
            Apply("matches", (keys[test].index, Axis(keys[test].segment))) if test in keys else test
            for test in reduce.filters
            if test != first
        )
        return replace(reduce, key=keys[first], filters=tuple(filters))


def _are_equal(left: Expr, right: Expr) -> bool:
    difference = polynomial(Apply("sub", (left, right)))
    return bool(difference and not difference.terms)


def _pairs_all(reduce: Reduce) -> bool:
    """Whether a condition pairs terms with outputs, so that without a key every pair would be tested."""

    def spanned(root: Expr) -> set[str]:
        loads = (n for n in walk(root) if isinstance(n, Load) and set(reduce.axes) & set(axes_of(n)))
        return {*reduce.axes, *(size for load in loads for size in axes_of(load))}

    return any(set(free_axes(test)) - spanned(reduce.term) - spanned(test) for test in reduce.filters)


def _conjuncts(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [part for value in node.values for part in _conjuncts(value)]
    return [node]
