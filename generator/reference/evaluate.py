"""CPython's evaluation of a formula, one output element at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

from ..frontend.checks import Op
from ..ir.arguments import Scalar, SizeArgument
from ..ir.dtypes import F64
from ..ir.expressions import Apply, Reduce, axes_of, walk
from ..ir.signature import Signature
from .number import FUNCTIONS, Number
from .reducers import Term, reduce_terms
from .sizes import Shape, Sizes, extent_of, shape_of
from .source import Program, compile_line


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
        self.programs = [compile_line(line) for line in op.lines]

    def __call__(self, call: Call) -> dict[str, tuple[int, ...]]:
        """The new bits of each output that the call gives."""
        run = _Run(self.op, call)
        for program in self.programs:
            run.execute(program)
        return {name: tuple(run.bits[name]) for name in self.op.outputs if name in call.arrays}


def is_approximate(op: Op) -> bool:
    """Whether the formula has functions that Python and the library may round differently."""
    return any(isinstance(n, Apply) and n.op in ("exp", "log") for x in op.lines for n in walk(x.value))


class _BadIndex(Exception):
    pass


def _expand(array: Array, full: Shape) -> list[int]:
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
            self.bits[name] = _expand(given, full) if given else [0] * math.prod(full)
        self.names: dict[str, object] = {
            "__builtins__": {},
            **{f"_{name}": function for name, function in FUNCTIONS.items()},
            "_number": Number,
            "_literal": Number.as_literal,
            "_load": self.load,
            "_load_index": self.load_index,
            "_holds": self.holds,
            "_wrap": self.wrap,
            "_valid": self.valid,
            "_segment_of": self.segment_of,
            "_axis": self.axis,
            "_term": self.term,
            "inf": Number(math.inf),
            **{size: Number(math.prod(shape)) for size, shape in call.sizes.items()},
            **{name: self.scalar(scalar) for name, scalar in op.spec.args_of(Scalar).items()},
        }
        self.names |= {name: self.names[arg.size] for name, arg in op.spec.args_of(SizeArgument).items()}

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

    def valid(self, index: Number, bound: Number) -> Number:
        return Number(0 <= self.wrap(index, bound).value < bound.value)

    def offset(self, name: str, subscripts: Sequence[Number]) -> int:
        offset = 0
        for subscript, extent in zip(subscripts, self.extents[name], strict=True):
            position = (self.wrap(subscript, Number(extent)) if subscript.value < 0 else subscript).value
            if not 0 <= position < extent:
                raise _BadIndex
            offset = offset * extent + int(position)
        return offset

    def load(self, name: str, *subscripts: Number) -> Number:
        offset = self.offset(name, subscripts)
        self.met_bad |= (name, offset) in self.bad
        return self.element(name, self.bits[name][offset])

    def load_index(self, name: str, *subscripts: Number) -> Number:
        if (name, self.offset(name, subscripts)) in self.bad:
            raise _BadIndex
        return self.load(name, *subscripts)

    def holds(self, test: Callable[[], object]) -> bool:
        try:
            return bool(test())
        except _BadIndex:
            return False

    def segment_of(self, name: str, term: Number) -> Number:
        offsets = [self.element(name, bits).value for bits in self.bits[name]]
        for segment in range(len(offsets) - 1):
            if offsets[segment] <= term.value < offsets[segment + 1]:
                return Number(segment)
        raise _BadIndex

    def axis(self, size: Number) -> list[Number]:
        return [Number(position) for position in range(int(size.value))]

    def term(self, position: Number, is_kept: Callable[[], object], value: Callable[[], Number]) -> Term:
        try:
            return position, value() if is_kept() else None
        except _BadIndex:
            return position, None

    def execute(self, program: Program) -> None:
        name, axes = program.line.target.tensor, axes_of(program.line.target)
        accumulates = self.call.accumulate and "accumulable" in self.op.tensors[name].words
        # The -1 of an empty argmax is no position, so a reducer's result never wraps.
        how = [(self.call.signature.type_of(c), not isinstance(c, Reduce)) for c in program.choices]
        self.names["_promote"] = lambda choice, value: value.promoted(*how[choice])
        for at in product(*(self.axis(Number(math.prod(self.call.sizes[size]))) for size in axes)):
            self.names.update(zip(map(str.lower, axes), at, strict=True))
            old = self.load(name, *at) if program.line.adds or accumulates else None
            value, offset = self.new_value(program, old), self.offset(name, at)
            if value is not None:
                self.bits[name][offset] = value.stored(self.call.signature.dtypes[name], self.real)
            if self.met_bad:
                self.bad.add((name, offset))
        if not program.line.wraps:
            self.positions.add(name)

    def keeps(self, program: Program) -> bool:
        return self.holds(lambda: program.keeps and eval(program.keeps, self.names))

    def new_value(self, program: Program, old: Number | None) -> Number | None:
        """None leaves the element as it is. `old` is given where the line adds to it."""
        if program.reduce and program.terms:
            terms = eval(program.terms, self.names)
            has_terms = any(value is not None for _, value in terms)
            if not has_terms and (old is not None or self.keeps(program)):
                self.met_bad = False
                return None
            reduction = reduce_terms(program.reduce.reducer, terms, bool(program.reduce.key))
            if not self.op.moves_term(program.line):
                reduction.chosen = None
            self.names.update(_reduction=reduction, _has_terms=has_terms)
        self.met_bad = False
        try:
            value: Number = eval(program.value, self.names)
        except _BadIndex:
            self.met_bad = True
            keeps = self.op.spec.bad_index == "keep" and program.line.target.tensor in self.op.spec.args
            return None if old is not None or keeps else Number(0)
        return value if old is None else old + value
