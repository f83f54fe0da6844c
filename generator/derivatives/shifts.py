"""Finds the maxima that only keep an exponential in range, as in a softmax or a log-sum-exp.

Moving such a maximum changes no output. Its gradient is 0, which would take several passes to work out.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..ir.expressions import (
    Apply,
    Axis,
    Expr,
    Index,
    Integer,
    Load,
    Reduce,
    Subscript,
    axes_of,
    children,
    walk,
)
from .equations import Equations
from .guards import conditions_of, matched, may_fail


@dataclass(frozen=True)
class _Response:
    """If `element` grows by t, a value grows by `rate * t`, or is multiplied by the exponential of that."""

    element: Expr
    rate: int
    is_scaled: bool = False


class _Unknown(Exception):
    """A value responds in some other way."""


def has_no_effect(equations: Equations, name: str) -> bool:
    line = equations.lines[name]
    if not isinstance(line.value, Reduce) or line.value.reducer not in ("max", "min"):
        return False
    analysis = _Analysis(equations, {name: _Response(line.target, 1)})
    try:
        return not any(analysis.response_of(result) for result in equations.results.values())
    except _Unknown:
        return False


class _Analysis:
    """A response of None stands for a value that stays the same."""

    def __init__(self, equations: Equations, of_temporaries: dict[str, _Response | None]) -> None:
        self._equations, self._of_temporaries = equations, of_temporaries

    def response_of(self, node: Expr) -> _Response | None:
        match node:
            case Load(name) if name in self._equations.lines:
                self._require_still(node.subscripts)
                return self._of_load(node)
            case Reduce(reducer="sum" | "mean"):
                return self._of_sum(node)
            case Apply("select", (test, a, b)):
                self._require_still([test])
                responses = {self.response_of(branch) for branch in (a, b) if branch != Integer(0)}
                response = next(iter(responses), None)
                if len(responses) > 1 or (response and Integer(0) in (a, b) and not response.is_scaled):
                    raise _Unknown
                return response
            case Apply("add" | "sub" | "mul" | "div" as op, (a, b)):
                first, second = self.response_of(a), self.response_of(b)
                return _combined(first, second, -1 if op in ("sub", "div") else 1, op in ("mul", "div"))
            case Apply("exp" | "log" as op, (a,)):
                response = self.response_of(a)
                if response and response.is_scaled != (op == "log"):
                    raise _Unknown
                return response and replace(response, is_scaled=op == "exp")
            case Apply("neg", (a,)):
                response = self.response_of(a)
                return (
                    replace(response, rate=-response.rate)
                    if response and not response.is_scaled
                    else response
                )
        self._require_still(children(node))
        return None

    def _require_still(self, nodes: Iterable[Expr]) -> None:
        if any(map(self.response_of, nodes)):
            raise _Unknown

    def _of_load(self, load: Load) -> _Response | None:
        line = self._equations.lines[load.tensor]
        if load.tensor not in self._of_temporaries:
            response = self._of_temporaries[load.tensor] = self.response_of(line.value)
            indices = {n for n in walk(line.value) if isinstance(n, Index) and may_fail(n)}
            if response and not response.is_scaled and indices - set(walk(response.element)):
                raise _Unknown  # At a bad index it is 0, and does not move.
        response = self._of_temporaries[load.tensor]
        places = {
            a: s for a, s in zip(axes_of(line.target), load.subscripts, strict=True) if isinstance(s, Index)
        }
        return response and replace(response, element=self._equations.moved(response.element, places))

    def _of_sum(self, reduce: Reduce) -> _Response | None:
        conditions = conditions_of(reduce)
        self._require_still(conditions)
        response = self.response_of(reduce.term)
        if not response:
            return None
        element = response.element
        assert isinstance(element, Load)
        segments: dict[Subscript, Subscript] = {
            pair[0]: Axis(pair[1]) for pair in map(matched, conditions) if pair
        }
        element = replace(element, subscripts=tuple(segments.get(s, s) for s in element.subscripts))
        if not response.is_scaled or set(axes_of(element)) & set(reduce.axes):
            raise _Unknown
        return replace(response, element=element)


def _combined(a: _Response | None, b: _Response | None, sign: int, is_scaled: bool) -> _Response | None:
    """Of a sum or a difference; or with `is_scaled`, of a product or a quotient."""
    if a and a == b and a.is_scaled and not is_scaled:
        return a
    moving = [response for response in (a, b) if response]
    if any(r.is_scaled != is_scaled or r.element != moving[0].element for r in moving):
        raise _Unknown
    rate = (a.rate if a else 0) + sign * (b.rate if b else 0)
    return replace(moving[0], rate=rate) if rate else None
