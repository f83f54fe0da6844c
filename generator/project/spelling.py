"""Prints the parts of a stage in the words of its spec, in which axes are neither split nor joined."""

from functools import reduce

from ..ir.expressions import (
    Affine,
    Apply,
    Axis,
    Expr,
    Integer,
    Load,
    OffsetKey,
    Reduce,
    ScalarValue,
    folded_in,
    rewrite,
    walk,
)
from ..ir.formula_printer import print_value
from ..ir.op import Op
from ..ir.sizes import extent_of, product_of, unravel
from ..schedule.stage import Stage
from ..schedule.turns import rows_of

_MOST_SPELLED = 12  # Nodes of a subscript.


def plain_names(text: str) -> str:
    return text.replace("__", "")


class Speller:
    def __init__(self, op: Op, stage: Stage, line_stage: Stage) -> None:
        """`line_stage` is the stage itself, or the one that it prepares for."""
        self.stage = stage
        self.known: dict[Expr, Expr] = {}
        self.joined: dict[Expr, str] = {}
        if split := stage.split:
            whole = (Axis(split.size), Integer(split.divisor))
            self.known = {Axis(split.outer): Apply("floordiv", whole), Axis(split.inner): Apply("mod", whole)}
        if loop := stage.loop:
            self.known |= {
                rows_of(loop): Axis(loop.segment),
                Axis(loop.turns): ScalarValue(loop.counter or "turn"),
            }
        fold, written = line_stage.fold, line_stage.line and line_stage.line.written
        if not fold or not written:
            return
        for node in walk(written.value):
            if isinstance(node, Reduce) and isinstance(key := node.key, OffsetKey) and key.axes:
                places = unravel(
                    Axis(key.segment), [extent_of(op.sizes[axis], op.rules) for axis in key.axes]
                )
                self.known |= dict(zip(places, map(Axis, key.axes), strict=True))
        clauses = [node.axes for node in walk(written.value) if isinstance(node, Reduce)]
        for axes in (written.scatters or (), *clauses):
            extents = [extent_of(op.sizes[axis], op.rules) for axis in axes]
            if len(axes) > 1 and op.rules.get(fold.axis) == product_of(extents):
                self.known |= dict(zip(unravel(Axis(fold.axis), extents), map(Axis, axes), strict=True))
                self.joined[Axis(fold.axis)] = ", ".join(axes).lower()
                break

    def axis(self, size: str | None) -> str:
        return self.spell(Axis(str(size)))

    def spell(self, node: Expr) -> str:
        written = self.stage.line and self.stage.line.written
        if written and written.scatters is not None and node == self.stage.target:
            return print_value(written.target)
        if isinstance(node, Load):
            return f"{plain_names(node.tensor)}[{', '.join(map(self.spell, node.subscripts)) or '()'}]"
        if node in self.joined:
            return self.joined[node]
        node = rewrite(self._sum(node) if isinstance(node, Affine) else node, lambda n: self.known.get(n, n))
        if folded_in(node) or sum(1 for _ in walk(node)) > _MOST_SPELLED:
            return "..."
        return plain_names(print_value(node))

    def _sum(self, subscript: Affine) -> Expr:
        steps, split = dict(zip(subscript.axes, subscript.steps, strict=True)), self.stage.split
        if split:
            inner, outer = Axis(split.inner), Axis(split.outer)
            if (steps.get(inner), steps.get(outer)) == (Integer(1), Integer(split.divisor)):
                steps[Axis(split.size)] = steps.pop(inner)
                del steps[outer]
        terms = [_signed(step, axis) for axis, step in steps.items()]
        terms += [_signed(part) for part in _summands(subscript.start) if part != Integer(0)]
        (is_negative, first), *rest = sorted(terms, key=lambda term: term[0]) or [(False, Integer(0))]
        start = Apply("neg", (first,)) if is_negative else first
        return reduce(lambda total, term: Apply("sub" if term[0] else "add", (total, term[1])), rest, start)


def _summands(node: Expr) -> list[Expr]:
    is_sum = isinstance(node, Apply) and node.op == "add"
    return (
        [part for arg in node.args for part in _summands(arg)]
        if isinstance(node, Apply) and is_sum
        else [node]
    )


def _signed(factor: Expr, axis: Axis | None = None) -> tuple[bool, Expr]:
    """Whether the product is negative, and its magnitude."""
    is_negative = isinstance(factor, Integer) and factor.number < 0
    factor = Integer(abs(factor.number)) if isinstance(factor, Integer) else factor
    return is_negative, factor if not axis else axis if factor == Integer(1) else Apply("mul", (factor, axis))
