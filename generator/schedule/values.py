"""Lowers a formula's tree, for one choice of types, to the kernel IR."""

from ..ir.arguments import Dim, Scalar
from ..ir.dtypes import BOOL, F32, F64, I64, U64, DType
from ..ir.expressions import (
    WRAPS,
    Apply,
    Axis,
    Cast,
    Expr,
    Held,
    Index,
    Integer,
    Load,
    Real,
    ScalarValue,
    SegmentOf,
    Size,
    is_literal,
)
from ..ir.op import Op
from ..ir.signature import Signature
from .casts import round_at_random, round_to, unrounded
from .kernel_ir import (
    NEVER,
    ZERO,
    Constant,
    Decode,
    Encode,
    Lookup,
    Parameter,
    Value,
    constant,
    convert,
    intrinsic,
    is_nonzero,
    operation,
    word,
)
from .stage import SEARCHED, STORED

_F64_BITS = 53  # Integers up to this power of 2 are exact in f64.


class ValueLowering:
    """`known` holds what the kernel has already read or worked out. A load is a word, or an i64 for an id."""

    def __init__(self, op: Op, signature: Signature, known: dict[Expr, Value]) -> None:
        self.op, self.signature, self.known = op, signature, known
        self.computes = False  # Whether anything stored went through arithmetic.
        self._values: dict[Expr, Value] = {}

    def size(self, dim: Dim) -> Value:
        if dim.size is None:
            return constant(dim.extra, I64)
        size = Parameter(I64, "size", list(self.op.sizes).index(dim.size))
        return operation("add", size, constant(dim.extra, I64)) if dim.extra else size

    def position(self, index: Index) -> Value:
        """It is -1 for a bad index."""
        value, wraps = self.value(index.value, I64), Parameter(BOOL, "wraps") if index.wraps else NEVER
        return value if index.is_proved else intrinsic("index", I64, value, self.size(index.bound), wraps)

    def stored(self, node: Expr, dtype: DType) -> Value:
        """The word to write. Stores go inside selects, so that what is only moved keeps its bits."""
        real = self.signature.widened(dtype)
        match node:
            case Apply("select", (test, then, otherwise)):
                branches = (self.stored(then, dtype), self.stored(otherwise, dtype))
                return operation("select", self.test(test), *branches)
            case Load(tensor=name) | ScalarValue(name=name) if self.signature.dtypes[name] == dtype:
                return convert(self._bits(node), word(dtype))
            case Held(name) if self.signature.dtypes[name] == dtype:
                return self.stored(node.value, dtype)
            case Cast() if self.signature.named[node.type] == dtype:
                return self._cast(node)
            case Integer() | Real():
                number = real.decode(real.encode(node.number)) if dtype.is_float else node.number
                return Constant(word(dtype), dtype.encode(number))
        if node == STORED:
            return self.known[node]
        self.computes = True
        if not dtype.is_float:
            return convert(self.test(node) if dtype == BOOL else self.value(node, I64), word(dtype))
        value = self.value(node, real)
        if real == F64 and dtype != F64:
            value = convert(value, F32) if dtype == F32 else intrinsic("odd_f32", F32, value)
        return Encode(word(dtype), dtype, args=(value,))

    def test(self, node: Expr) -> Value:
        return constant(node.number, BOOL) if isinstance(node, Integer) else is_nonzero(self._natural(node))

    def value(self, node: Expr, dtype: DType) -> Value:
        """`dtype` is i64, f32 or f64."""
        if isinstance(node, Integer | Real):
            return constant(node.number, dtype)
        natural = self._natural(node)
        if isinstance(natural, Lookup):
            entries = tuple(constant(entry.dtype.decode(entry.bits), dtype) for entry in natural.entries)
            return Lookup(dtype, entries, args=natural.args)
        return convert(natural, dtype)

    def _natural(self, node: Expr) -> Value:
        """The node in its own type."""
        if node not in self._values:
            self._values[node] = self._lower(node)
            assert self._values[node].dtype == self.signature.type_of(node)
        return self._values[node]

    def _lower(self, node: Expr) -> Value:
        dtype = self.signature.type_of(node)
        match node:
            case Integer() | Real():
                return constant(node.number, dtype)
            case Size(dim):
                return self.size(dim)
            case Load(tensor=name) | ScalarValue(name=name):
                return self._element(self._bits(node), self.signature.dtypes[name], dtype)
            case Held(name, value):
                source, computes = self.signature.dtypes[name], self.computes
                bits, self.computes = self.stored(value, source), computes
                return convert(unrounded(bits, source), dtype)
            case Cast():
                return self._element(self._cast(node), self.signature.named[node.type], dtype)
            case Index() if node not in self.known:
                return self.position(node)
            case Apply("position", (index,)):
                return self.value(index, I64)
            case Apply("pick", (index, *numbers)):
                # Lanes past a row's end work it out too, so even an index that is proved may be out of range.
                at = intrinsic("entry", I64, self.value(index, I64), constant(len(numbers), I64))
                entries = (constant(n.number, dtype) for n in numbers if isinstance(n, Integer | Real))
                return Lookup(dtype, tuple(entries), args=(at,))
            case Apply():
                return self._logic(node) if dtype == BOOL else self._arithmetic(node, dtype)
        return self.known[node]

    def _cast(self, node: Cast) -> Value:
        """Gives a word."""
        target, source = self.signature.named[node.type], self.signature.promoted(node.value)
        self.computes = True
        if not node.noise or not (source.is_float or target.is_float):
            return round_to(self.value(node.value, source), target)
        value = self.value(node.value, self.signature.real)
        if target.mantissa >= value.dtype.mantissa:
            return round_to(value, target)
        return round_to(round_at_random(value, self.value(node.noise, I64), target), target)

    def _bits(self, node: Load | ScalarValue) -> Value:
        if isinstance(node, Load):
            return self.known[node]
        slot = Parameter(U64, "scalar", self.op.scalar_names.index(node.name))
        return convert(slot, word(self.signature.dtypes[node.name]))

    def _element(self, bits: Value, source: DType, dtype: DType) -> Value:
        if source.is_float:
            return convert(Decode(F64 if source == F64 else F32, source.unpacked, args=(bits,)), dtype)
        if source == BOOL:
            return is_nonzero(bits)
        return bits if bits.dtype == I64 else convert(convert(bits, source.unpacked), I64)

    def _logic(self, node: Apply) -> Value:
        if node.op in ("and", "or", "not"):
            return operation(node.op, *map(self.test, node.args))
        if node == WRAPS:
            return Parameter(BOOL, "wraps")
        if node.op == "valid":
            return operation("ge", self.value(node.args[0], I64), ZERO)
        test = operation("eq" if node.op == "matches" else node.op, *self._comparable(*node.args))
        for name, scalar in self.op.args_of(Scalar).items():
            if scalar.optional and ScalarValue(name) in node.args:  # Unless it is set, it equals nothing.
                is_set = Parameter(BOOL, "is_set", self.op.scalar_names.index(name))
                join, first = ("and", is_set) if node.op == "eq" else ("or", operation("not", is_set))
                test = operation(join, first, test)
        return test

    def _comparable(self, left: Expr, right: Expr) -> tuple[Value, Value]:
        """Two values of one type, in the exact order of these. Only a literal is rounded, beside an f32."""
        signature, dtype = self.signature, self.signature.promoted(left, right)
        others = [side for side in (left, right) if signature.type_of(side) != dtype]
        if dtype == F32 and all(is_literal(side) or signature.type_of(side) == BOOL for side in others):
            return self.value(left, F32), self.value(right, F32)
        if dtype.is_float and signature.may_exceed(left, _F64_BITS):
            return self._excess(left, right), constant(0, F64)
        if dtype.is_float and signature.may_exceed(right, _F64_BITS):
            return constant(0, F64), self._excess(right, left)
        dtype = F64 if dtype.is_float else I64
        return self.value(left, dtype), self.value(right, dtype)

    def _excess(self, integer: Expr, real: Expr) -> Value:
        return intrinsic("excess", F64, self.value(integer, I64), self.value(real, F64))

    def _arithmetic(self, node: Apply, dtype: DType) -> Value:
        if node.op in ("div", "mean"):
            dividend, divisor, *carries = node.args
            are_integers = self.signature.promoted(dividend, divisor) == I64
            if are_integers and any(self.signature.may_exceed(x, _F64_BITS) for x in (dividend, divisor)):
                high = self.value(carries[0], I64) if carries else ZERO
                return intrinsic("quotient", F64, high, self.value(dividend, I64), self.value(divisor, I64))
            return operation("div", self.value(dividend, dtype), self.value(divisor, dtype))
        match node:
            case Apply("floor" | "round_even", (whole,)) if dtype == I64:
                return self.value(whole, I64)
            case Apply("floordiv", (dividend, Integer(by))) if by > 0 and by.bit_count() == 1:
                return operation("rshift", self.value(dividend, I64), constant(by.bit_length() - 1, I64))
            case Apply("mod", (dividend, Integer(by))) if by > 0 and by.bit_count() == 1:
                return operation("bit_and", self.value(dividend, I64), constant(by - 1, I64))
            case Apply("floordiv" | "mod", (dividend, Size(by))) if by.extra >= 0 and _is_position(dividend):
                return intrinsic(f"{node.op}_position", I64, self.value(dividend, I64), self.size(by))
        if node.op == "select":
            test, *branches = node.args
            return operation("select", self.test(test), *(self.value(branch, dtype) for branch in branches))
        return operation(node.op, *(self.value(arg, dtype) for arg in node.args))


def _is_position(node: Expr) -> bool:
    """Whether it counts elements that a kernel visits. A failed search is bad, so its -1 is never used."""
    match node:
        case Held(_, value) | Apply("position", (Index(value),)):
            return _is_position(value)
        case Apply("select", (_, *branches)):
            return all(map(_is_position, branches))
        case Load(tensor):
            return tensor.startswith(SEARCHED)
    return isinstance(node, Axis | SegmentOf) or node == Integer(0)
