"""Turns a formula's tree into Python closures, which short-circuit as Python does.

They work out for themselves which loads go into an index and which indices wrap, so that they test the marks
that the checker puts on the tree.
"""

from collections import Counter
from collections.abc import Callable
from typing import Protocol

from ..ir.arguments import Dim
from ..ir.dtypes import DType
from ..ir.expressions import (
    Apply,
    Axis,
    Cast,
    Expr,
    Index,
    Integer,
    Line,
    Load,
    Real,
    Reduce,
    ScalarValue,
    SegmentOf,
    Size,
    children,
    is_literal,
    walk,
)
from ..ir.operators import OPERATORS, Form
from .number import FUNCTIONS, Number


class State(Protocol):
    """What a closure reads: one call, at one element and term."""

    at: dict[str, Number]  # The position along each size.
    sizes: dict[str | None, Number]
    scalars: dict[str, Number]
    reduction: Number
    has_terms: bool
    known: dict["Closure", Number]  # The values of shared nodes, at this element and term.

    def type_of(self, node: Expr) -> DType: ...
    def load(self, name: str, subscripts: list[Number], in_index: bool) -> Number: ...
    def position(self, index: Number, bound: int) -> int: ...
    def cast(self, node: Cast, value: Number, noise: Number | None) -> Number: ...
    def wrap(self, index: Number, bound: Number) -> Number: ...
    def segment_of(self, name: str, term: Number) -> Number: ...


Closure = Callable[[State], Number]


class Compiler:
    """Compiles the parts of one line. With `in_index`, a bad element is not just 0, but a bad index."""

    def __init__(self, line: Line) -> None:
        self._uses = Counter(child for node in walk(line.value) for child in children(node))
        self._closures: dict[tuple[Expr, bool], Closure] = {}

    def __call__(self, node: Expr, in_index: bool) -> Closure:
        if (node, in_index) not in self._closures:
            closure = self._compile(node, in_index)
            is_shared = isinstance(node, Apply | Load) and self._uses[node] > 1
            self._closures[node, in_index] = _once(closure) if is_shared else closure
        return self._closures[node, in_index]

    def _compile(self, node: Expr, in_index: bool) -> Closure:
        match node:
            case Integer() | Real():
                number = Number(node.number)
                return lambda _: number
            case ScalarValue(name):
                return lambda state: state.scalars[name]
            case Axis(size):
                return lambda state: state.at[size]
            case Size(dim):
                return lambda state: state.sizes[dim.size]
            case Index(value):
                return self(value, True)
            case Load(tensor):
                subscripts = [self(subscript, True) for subscript in node.subscripts]
                return lambda state: state.load(tensor, [at(state) for at in subscripts], in_index)
            case SegmentOf(offsets, term):
                return lambda state: state.segment_of(offsets, state.at[term.size])
            case Cast():
                operand, noise = self(node.value, in_index), node.noise and self(node.noise, in_index)
                return lambda state: state.cast(node, operand(state), noise(state) if noise else None)
            case Reduce():
                return self._reduction(node, in_index)
            case Apply():
                return self._application(node, in_index)
        raise AssertionError(f"{node} is no value")

    def _reduction(self, node: Reduce, in_index: bool) -> Closure:
        default = self(node.default, in_index) if node.default else None

        def reduction(state: State) -> Number:
            result = default(state) if default and not state.has_terms else state.reduction
            # The -1 of an empty argmax is no position, so a reducer's result never wraps.
            return result.promoted(state.type_of(node), wraps=False)

        return reduction

    def _application(self, node: Apply, in_index: bool) -> Closure:
        args = [self(arg, in_index) for arg in node.args]
        match node:
            case Apply("checked"):
                return args[0]
            case Apply("position", (Index(bound=bound),)):
                return lambda s: Number(s.position(args[0](s), int(_extent(s, bound).value)))
            case Apply("pick"):
                at, *numbers = args
                return lambda s: Number(
                    numbers[s.position(at(s), len(numbers))](s).promoted(s.type_of(node), True).value
                )
            case Apply("select"):
                test, then, otherwise = args
                return lambda s: (then(s) if test(s) else otherwise(s)).promoted(s.type_of(node), wraps=True)
            case Apply("and" | "or"):
                join = all if node.op == "and" else any
                return lambda s: Number(join(arg(s) for arg in args))
            case Apply("valid", (Index(bound=bound),)):
                return lambda s: Number(
                    0 <= s.wrap(args[0](s), _extent(s, bound)).value < _extent(s, bound).value
                )
            case Apply("matches", (_, Axis(size))):
                return lambda s: s.wrap(args[0](s), s.sizes[size]) == s.at[size]
        if OPERATORS[node.op].form == Form.COMPARISON:
            args = [_literal(c) if is_literal(arg) else c for arg, c in zip(node.args, args, strict=True)]
        function = FUNCTIONS[node.op]
        return lambda s: function(*[arg(s) for arg in args])


def _extent(state: State, dim: Dim) -> Number:
    return Number(state.sizes[dim.size].value + dim.extra)


def _literal(closure: Closure) -> Closure:
    return lambda state: closure(state).as_literal()


def _once(closure: Closure) -> Closure:
    def remembered(state: State) -> Number:
        if closure not in state.known:
            state.known[closure] = closure(state)
        return state.known[closure]

    return remembered
