"""Reverse-mode differentiation: the chain rule, from the last line to the first."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ..errors import SpecError
from ..ir.expressions import (
    Apply,
    Cast,
    Expr,
    Integer,
    Line,
    Load,
    Reduce,
    ScalarValue,
    axes_of,
    loads_in,
    names_read,
    negate,
    rewrite,
)
from ..ir.op import Op
from .equations import Equations
from .guards import Guards, conditions_of, good, joined, matched, tests_of
from .products import Product
from .reducers import slope_of_term
from .shares import Share, merged, placed, total_of, with_divisors_outside, without_keys
from .shifts import has_no_effect
from .slopes import Slope, slope_of_norm, slopes_of

_MOST_SHARES = 400
_MOST_CARRIED = 6  # A gradient with more loads gets a temporary, and is not repeated in each of its uses.


class _Known(NamedTuple):
    """Where the guards hold, an output of the forward op has this value."""

    value: Expr
    guards: Guards
    output: Load


class Reverse:
    def __init__(self, op: Op, equations: Equations, targets: Mapping[str, Load], later_orders: int) -> None:
        """`targets` has the element of the gradient of each input that gets one."""
        self._op, self._scope, self._targets, self._later_orders = op, equations, targets, later_orders
        self._shares: dict[str, list[Share]] = defaultdict(list)
        self._share_count = 0
        self._is_active = cache(self._find_is_active)
        self._forward = list(equations.lines.values())
        self._known = [known for line in self._forward for known in self._known_from(line)]

    def reaches(self, output: str) -> bool:
        return self._is_active(self._scope.results[output])

    def lines(self, seeds: Mapping[str, str]) -> list[Line]:
        """`seeds` names the gradient of each output that has one. Only temporaries that are read are kept."""
        scope = self._scope
        for output, seed in seeds.items():
            result = scope.results[output]
            self._shares[result.tensor].append(Share((), (), Product.of(replace(result, tensor=seed))))
        for line in reversed(self._forward):
            scope.location, scope.order = line.location, axes_of(line.target)
            if self._is_active(line.target) and (shares := merged(self._shares[line.target.tensor])):
                self._through_line(line, self._gradient_of(line, shares))
        results = []
        for name, target in self._targets.items():
            scope.order = axes_of(target)
            total = total_of(scope, merged(self._shares[name]), target.tensor)
            results.append(Line(target, False, total, scope.location))
        needed: set[str] = set()
        lines = []
        for line in reversed([*scope.lines.values(), *results]):
            if line.target.tensor in needed or line.target.tensor not in scope.lines:
                lines.append(replace(line, value=rewrite(line.value, self._read_back)))
                needed |= names_read(lines[-1].value)
        return lines[::-1]

    # ---- What the outputs of the forward op tell ----

    def _output_in(self, load: Load) -> Load:
        return replace(load, tensor=self._scope.stored_in.get(load.tensor, load.tensor))

    def _is_precise(self, output: str) -> bool:
        """Whether it loses no more by rounding than the gradients do."""
        own = self._op.tensors[output].type
        types = {self._op.tensors[name].type for name in self._op.differentiable if name in self._op.tensors}
        return own in types or all(dtype.is_float and dtype.bits >= 32 for dtype in self._op.dtypes_of(own))

    def _is_exact(self, line: Line) -> bool:
        """Whether the output has the very value that the temporary would."""
        match line.value:
            case Reduce(reducer="max" | "min", term=Load(name)) if name in self._op.args:
                output = self._output_in(line.target).tensor
                return (
                    output in self._op.args and self._op.tensors[name].type == self._op.tensors[output].type
                )
        return line.target.tensor in self._scope.read_back

    def _read_back(self, node: Expr) -> Expr:
        is_temporary = isinstance(node, Load) and node.tensor in self._scope.stored_in
        if isinstance(node, Load) and is_temporary and self._is_exact(self._scope.lines[node.tensor]):
            return self._output_in(node)
        return node

    def _known_from(self, line: Line) -> Iterator[_Known]:
        """An output is read only where that spares working out a temporary."""
        output, value = self._output_in(line.target), line.value
        if output == line.target or not self._is_precise(output.tensor) or self._is_exact(line):
            return
        yield _Known(line.target, (), output)
        guards: Guards = ()
        while names_read(value) & self._scope.lines.keys():
            yield _Known(value, guards, output)
            match value:
                case Apply("select", (test, value, Integer(0))):
                    guards += tests_of(test)
                case Apply("select", (test, Integer(0), value)):
                    guards += tests_of(negate(test))
                case _:
                    return

    def _with_outputs(self, share: Share) -> Share:
        values = {known.value: known.output for known in self._known if {*known.guards} <= {*share.guards}}
        product = share.product.changed(lambda root: rewrite(root, lambda node: values.get(node, node)))
        for value, output in values.items():
            whole = Product.of(value)
            if set(whole.shared_with(product).powers) == set(whole.powers):
                product = product / whole * Product.of(output)
        return replace(share, product=product)

    # ---- The chain rule ----

    def _slopes(self, node: Expr) -> list[Slope]:
        match node:
            case Apply("sqrt", (operand,)) if self._is_sum_of_squares(operand):
                return [slope_of_norm(node)]
            case Apply():
                return slopes_of(node, self._weight)
            case Cast() if self._scope.is_float(node.type):
                return [Slope(node.value)]
        return []

    def _is_sum_of_squares(self, node: Expr) -> bool:
        match node:
            case Load(name) if name in self._scope.lines:
                return self._is_sum_of_squares(self._scope.lines[name].value)
            case Reduce(reducer="sum" | "mean"):
                return self._is_sum_of_squares(node.term)
            case Apply("add"):
                return all(map(self._is_sum_of_squares, node.args))
        return all(power % 2 == 0 for factor, power in Product.of(node).powers if self._is_active(factor))

    def _weight(self, operand: Expr, op: str) -> Expr:
        line = self._scope.lines.get(operand.tensor) if isinstance(operand, Load) else None
        if (
            line
            and line.target == operand
            and isinstance(line.value, Reduce)
            and line.value.reducer == op[:3]
        ):
            return self._scope.ties(line.value, operand)
        return Integer(1)

    def _find_is_active(self, node: Expr) -> bool:
        """Whether it has a derivative with respect to some input that gets a gradient."""
        match node:
            case Load(name) if name in self._scope.lines:
                return self._is_active(self._scope.lines[name].value) and not has_no_effect(self._scope, name)
            case Load(name) | ScalarValue(name):
                return name in self._targets
            case Reduce():
                return not node.reducer.startswith("arg") and self._is_active(node.term)
        return any(self._is_active(slope.operand) for slope in self._slopes(node))

    def _gradient_of(self, line: Line, shares: list[Share]) -> Share:
        """That of a temporary, along its own axes."""
        scope, target, first = self._scope, line.target, shares[0]
        stem = f"grad_{target.tensor}"
        is_light = len(loads_in(*first.guards, *first.product.factors)) <= _MOST_CARRIED
        if len(shares) == 1 and not first.axes and is_light:
            return replace(first, axes=axes_of(target))
        outside, total = Product(), total_of(scope, shares, stem)
        # Otherwise a sum with no terms might be divided by 0, and then be read.
        if (
            isinstance(total, Reduce)
            and line.reduce
            and {*conditions_of(total)} <= {*conditions_of(line.reduce)}
        ):
            outside, total = with_divisors_outside(total)
        guards: tuple[Expr, ...] = ()
        if all(any(map(_is_branch, share.guards)) for share in shares):  # Its 0 must not meet a NaN.
            uses = total_of(
                scope, [replace(share, product=Product()) for share in shares], f"uses_{target.tensor}"
            )
            guards = (Apply("ne", (scope.store(f"uses_{target.tensor}", uses), Integer(0))),)
        return Share(axes_of(target), guards, Product.of(scope.store(stem, total)) * outside)

    def _through_line(self, line: Line, share: Share) -> None:
        value = line.value
        if isinstance(value, Reduce):
            has_terms = self._scope.has_terms(value)  # A term's own share need not test that.
            slope = slope_of_term(self._scope, value, line.target, self._later_orders)
            guards = joined((g for g in share.guards if g != has_terms), conditions_of(value), slope.guards)
            share = Share((*share.axes, *value.axes), guards, share.product * slope.factor)
            value = value.term
        self._through(value, value, share)

    def _through(self, whole: Expr, node: Expr, share: Share) -> None:
        if isinstance(node, Load | ScalarValue):
            load = node if isinstance(node, Load) else Load(node.name, ())
            self._add_share(load, replace(share, guards=joined(share.guards, good(whole, share.guards))))
        for slope in self._slopes(node):
            if self._is_active(slope.operand):
                inner = Share(share.axes, joined(share.guards, slope.guards), share.product * slope.factor)
                self._through(whole, slope.operand, inner)

    def _add_share(self, load: Load, share: Share) -> None:
        self._share_count += 1
        if self._share_count > _MOST_SHARES:
            cause = f"the derivative has over {_MOST_SHARES} parts"
            raise SpecError(self._scope.location, cause, "Split the op in two.")
        share, load = without_keys(self._scope, self._with_outputs(share), load)
        target = self._targets.get(load.tensor) or self._scope.lines[load.tensor].target
        self._shares[load.tensor].append(placed(self._scope, self._with_outputs(share), load, target))


def _is_branch(test: Expr) -> bool:
    """Unlike the test of an index."""
    return not matched(test) and not (isinstance(test, Apply) and test.op == "valid")
