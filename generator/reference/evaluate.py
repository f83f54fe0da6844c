"""The Python reference: it evaluates a formula one output element at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from ..ir.arguments import Scalar
from ..ir.dtypes import F64
from ..ir.expressions import (
    Apply,
    Axis,
    Cast,
    Expr,
    IdKey,
    Index,
    Line,
    OffsetKey,
    Reduce,
    axes_of,
    children,
    names_read,
    negate,
    walk,
)
from ..ir.op import Op
from ..ir.operators import OPERATORS
from ..ir.order import is_row_reduce
from ..ir.signature import Signature
from .expression import Closure, Compiler
from .number import Number, cast, dither
from .reducers import Term, reduce_terms
from .sizes import Shape, Sizes, extent_of, shape_of


@dataclass(frozen=True)
class Array:
    shape: Shape
    bits: tuple[int, ...]  # Of each element, in row-major order.


@dataclass(frozen=True)
class Call:
    name: str
    signature: Signature
    sizes: Sizes
    arrays: dict[str, Array]  # The tensors and scalars that are given. Outputs hold their old contents.
    wrap_negative: bool = False
    accumulate: bool = False


class Evaluator:
    def __init__(self, op: Op) -> None:
        self.op = op
        self.programs = [_Program(line) for line in op.lines]

    def __call__(self, call: Call) -> dict[str, tuple[int, ...]]:
        """The new bits of each output that the call gives."""
        run = _Run(self.op, call)
        for program in self.programs:
            name = program.line.target.tensor
            if "broadcast" in self.op.tensors[name].words and name in call.arrays:
                run.sum_copies(program.line, call.arrays[name])
            else:
                run.execute(program)
        return {name: tuple(run.bits[name]) for name in self.op.outputs if name in call.arrays}


def is_approximate(op: Op) -> bool:
    """Whether the formula has functions that Python and the library may round differently."""
    return any(isinstance(n, Apply) and not OPERATORS[n.op].is_exact for x in op.lines for n in walk(x.value))


class _BadIndex(Exception):
    pass


class _Program:
    """The closures of one line."""

    def __init__(self, line: Line) -> None:
        compile_ = Compiler(line)
        self.line, self.reduce, self.value = line, line.reduce, compile_(line.value, False)
        self.runs = [compile_(line.when, False)]
        self.subscripts = [compile_(subscript, True) for subscript in line.target.subscripts]
        if reduce := self.reduce:
            tests, in_index = _way_to(reduce, line.value)
            self.reaches = [compile_(*test) for test in tests]
            self.filters = [compile_(test, in_index or line.checks_terms) for test in reduce.filters]
            self.term = compile_(reduce.term, in_index or line.checks_terms)
            if isinstance(key := reduce.key, IdKey):
                self.matches = compile_(Apply("matches", (key.index, Axis(key.segment))), True)


def _way_to(goal: Reduce, node: Expr) -> tuple[list[tuple[Expr, bool]], bool]:
    """The tests that must hold for evaluation to reach `goal`. Each of them, and it, may lie in an index."""
    tests: list[tuple[Expr, bool]] = []
    in_index = False
    while node != goal:
        parts = children(node)
        at = next(at for at, part in enumerate(parts) if goal in walk(part))
        match node:
            case Index():
                in_index = True
            case Apply("select") if at:
                tests.append((parts[0] if at == 1 else negate(parts[0]), in_index))
            case Apply("and" | "or"):
                tests += [(part if node.op == "and" else negate(part), in_index) for part in parts[:at]]
        node = parts[at]
    return tests, in_index


def expanded(array: Array, full: Shape) -> list[int]:
    if array.shape == full:
        return list(array.bits)
    own = (1,) * (len(full) - len(array.shape)) + array.shape
    offsets = [0]
    for extent, own_extent in zip(full, own, strict=True):
        offsets = [offset * own_extent + i % own_extent for offset in offsets for i in range(extent)]
    return [array.bits[offset] for offset in offsets]


class _Run:
    def __init__(self, op: Op, call: Call) -> None:
        self.op, self.call, self.real = op, call, call.signature.real
        self.extents = {name: [extent_of(d, call.sizes) for d in t.dims] for name, t in op.tensors.items()}
        self.bits: dict[str, list[int]] = {}
        self.bad: set[tuple[str, int]] = set()  # The elements that are bad as indices, by tensor and offset.
        self.met_bad = False  # Whether the element that is being written is one.
        self.positions: set[str] = set()  # What argmax or argmin has written, whose -1 never wraps.
        for name, tensor in op.tensors.items():
            full = shape_of(tensor.dims, call.sizes)
            given = call.arrays.get(name)
            self.bits[name] = expanded(given, full) if given else [0] * math.prod(full)
        self.type_of = call.signature.type_of
        self.sizes: dict[str | None, Number] = {size: Number(math.prod(s)) for size, s in call.sizes.items()}
        self.sizes[None] = Number(0)
        self.scalars = {name: self.scalar(scalar) for name, scalar in op.args_of(Scalar).items()}
        self.at: dict[str, Number] = {}
        self.known: dict[Closure, Number] = {}
        self.reduction, self.has_terms = Number(0), False

    def element(self, name: str, bits: int) -> Number:
        dtype = self.call.signature.dtypes[name]
        return Number(
            dtype.decode(bits), F64 if dtype is F64 else self.real, (dtype, bits), name not in self.positions
        )

    def scalar(self, scalar: Scalar) -> Number:
        if scalar.name in self.call.arrays:
            return self.element(scalar.name, self.call.arrays[scalar.name].bits[0])
        if scalar.default is None:
            return Number(math.nan)  # Which equals nothing.
        return self.element(scalar.name, self.call.signature.dtypes[scalar.name].encode(scalar.default))

    def wrap(self, index: Number, bound: Number) -> Number:
        return index + bound if index.value < 0 and index.wraps and self.call.wrap_negative else index

    def position(self, index: Number, bound: int) -> int:
        position = (self.wrap(index, Number(bound)) if index.value < 0 else index).value
        if not 0 <= position < bound:
            raise _BadIndex
        return int(position)

    def offset(self, name: str, subscripts: Sequence[Number]) -> int:
        offset = 0
        for subscript, extent in zip(subscripts, self.extents[name], strict=True):
            offset = offset * extent + self.position(subscript, extent)
        return offset

    def cast(self, node: Cast, value: Number, noise: Number | None) -> Number:
        dtype, number = self.call.signature.named[node.type], value.value
        if noise is not None and (dtype.is_float or isinstance(number, float)):
            number = dither(value.as_real(self.real), int(noise.value), dtype)
        return Number(dtype.decode(cast(number, dtype)), self.real)

    def load(self, name: str, subscripts: Sequence[Number], in_index: bool) -> Number:
        offset = self.offset(name, subscripts)
        if (name, offset) in self.bad:
            if in_index:
                raise _BadIndex
            self.met_bad = True
        return self.element(name, self.bits[name][offset])

    def all_hold(self, tests: Sequence[Closure]) -> bool:
        """A test that meets a bad index does not hold."""
        self.known.clear()
        try:
            return all(test(self) for test in tests)
        except _BadIndex:
            return False

    def values(self, name: str) -> list[float]:
        return [self.element(name, bits).value for bits in self.bits[name]]

    def segment_of(self, name: str, term: Number) -> Number:
        offsets = self.values(name)
        for segment in range(len(offsets) - 1):
            if offsets[segment] <= term.value < offsets[segment + 1]:
                return Number(segment)
        raise _BadIndex

    def axis(self, size: str) -> list[Number]:
        return [Number(position) for position in range(int(self.sizes[size].value))]

    def terms(self, program: _Program, reduce: Reduce) -> Iterator[Term]:
        """The key picks the terms. One that a further condition or a bad index leaves out keeps its place."""
        positions = self.axis(reduce.axis)
        if isinstance(key := reduce.key, OffsetKey):
            first, end = self.values(key.offsets)[int(self.at[key.segment].value) :][:2]
            positions = [position for position in positions if first <= position.value < end]
        for position in positions:
            self.at[reduce.axis] = position
            if not isinstance(key, IdKey) or self.all_hold([program.matches]):
                yield position, self.term(program)

    def term(self, program: _Program) -> Number | None:
        try:
            return program.term(self) if self.all_hold(program.filters) else None
        except _BadIndex:
            return None

    def execute(self, program: _Program) -> None:
        name, axes = program.line.target.tensor, axes_of(program.line.target)
        accumulates = self.call.accumulate and "accumulable" in self.op.tensors[name].words
        for positions in product(*map(self.axis, axes)):
            self.at.update(zip(axes, positions, strict=True))
            if not self.all_hold(program.runs):
                continue
            at = [subscript(self) for subscript in program.subscripts]
            old = self.load(name, at, in_index=False) if program.line.adds or accumulates else None
            value, offset = self.new_value(program, old), self.offset(name, at)
            if value is not None:
                self.bits[name][offset] = value.stored(self.call.signature.dtypes[name], self.real)
            if self.met_bad:
                self.bad.add((name, offset))
        if not program.line.wraps:
            self.positions.add(name)

    def sum_copies(self, line: Line, output: Array) -> None:
        """Each element of a broadcast output is the sum of those of the full result that share its place."""
        name, (full,) = line.target.tensor, names_read(line.value)
        numbered = Array(output.shape, tuple(range(len(output.bits))))
        terms: list[list[Term]] = [[] for _ in output.bits]
        places = expanded(numbered, shape_of(self.op.tensors[name].dims, self.call.sizes))
        for place, bits in zip(places, self.bits[full], strict=True):
            terms[place].append((Number(len(terms[place])), self.element(full, bits)))
        accumulates = self.call.accumulate and "accumulable" in self.op.tensors[name].words
        self.bits[name] = list(output.bits)
        for place, own in enumerate(terms):
            total = reduce_terms("sum", own, in_leaves=True)
            if own or not accumulates:
                value = self.element(name, output.bits[place]) + total if accumulates else total
                self.bits[name][place] = value.stored(self.call.signature.dtypes[name], self.real)

    def new_value(self, program: _Program, old: Number | None) -> Number | None:
        """None leaves the element as it is. `old` is given where the line adds to it."""
        if reduce := program.reduce:
            terms = list(self.terms(program, reduce))
            self.has_terms = any(value is not None for _, value in terms)
            if not self.has_terms and (old is not None or (reduce.keeps and self.all_hold(program.reaches))):
                self.met_bad = False
                return None
            self.reduction = reduce_terms(reduce.reducer, terms, not is_row_reduce(program.line))
            if not self.op.moves_term(program.line):
                self.reduction.chosen = None
        self.met_bad = False
        self.known.clear()
        try:
            value = program.value(self)
        except _BadIndex:
            self.met_bad = True
            keeps = self.op.bad_index == "keep" and program.line.target.tensor in self.op.args
            return None if old is not None or keeps else Number(0)
        return value if old is None else old + value
