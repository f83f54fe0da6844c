"""Spells formula trees as expressions that mean the same in C and CUDA."""

import math
import re

from ..ir.arguments import Dim, Scalar
from ..ir.dtypes import BOOL, F32, F64, I64, DType
from ..ir.expressions import WRAPS, Apply, Expr, Integer, Load, Real, ScalarValue, Size, is_literal
from ..ir.op import Op
from ..ir.signature import Signature
from .stages import STORED

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "matches": "=="}
C_TYPES = {I64: "int64_t", F32: "float", F64: "double"}
_F64_BITS = 53  # Integers up to this power of 2 are exact in f64.
_LONGEST_PART = 400  # In characters. A longer one gets a name, since its users may repeat it.
_UNBOUND = re.compile(r"@(\d+)")  # Stands for such a part, until `bound` defines it.


def word_type(dtype: DType) -> str:
    return f"uint{dtype.bits}_t"


def scalar_names(op: Op) -> list[str]:
    """In the order of their slots in the frame."""
    return [*op.args_of(Scalar), *(["accumulate"] if op.accumulates else [])]


def literal(number: float, dtype: DType) -> str:
    if not dtype.is_float:
        return "INT64_MIN" if number == -(1 << 63) else str(number)
    rounded = dtype.decode(dtype.encode(number))
    if math.isnan(rounded):
        return "NAN"
    if math.isinf(rounded):
        return f"({C_TYPES[dtype]}){'-' if rounded < 0 else ''}INFINITY"
    return repr(rounded) + ("F" if dtype == F32 else "")


def bare(text: str) -> str:
    """Drops parentheses that enclose all of an expression."""
    depth = 0
    for at, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return text[1:-1] if at and at == len(text) - 1 else text
    return text


def call(function: str, *args: str) -> str:
    return f"{function}({', '.join(map(bare, args))})"


class Speller:
    """`names` spells what has been read. Loads are unsigned words, but those in `ids` are int64_t."""

    def __init__(self, op: Op, signature: Signature, names: dict[Expr, str], ids: set[Expr]) -> None:
        self.op, self.signature, self.names, self.ids = op, signature, names, ids
        self.computes = False  # Whether anything stored went through arithmetic.
        self._texts: dict[Expr, str] = {}
        self._parts: list[tuple[str, str]] = []  # The C type and the text of each, after those that it uses.

    def bound(self, text: str) -> str:
        """Makes a whole expression of what the other methods gave, by defining the long parts in it."""
        needed = set(map(int, _UNBOUND.findall(text)))
        if not needed:
            return text
        for number in range(max(needed), -1, -1):
            if number in needed:
                needed.update(map(int, _UNBOUND.findall(self._parts[number][1])))
        steps = [f"const {self._parts[n][0]} part{n} = {self._parts[n][1]}; " for n in sorted(needed)]
        return _UNBOUND.sub(r"part\1", f"IXSI_WITH({''.join(steps)}{bare(text)})")

    def size(self, dim: Dim) -> str:
        if dim.size is None:
            return str(dim.extra)
        size = f"frame->size[{list(self.op.sizes).index(dim.size)}]"
        return f"({size} + {dim.extra})" if dim.extra else size

    def stored(self, node: Expr, dtype: DType) -> str:
        """The bits to write. Stores go inside selects, so that what is only moved stays as it is."""
        real = self.signature.widened(dtype)
        match node:
            case Apply("select", (test, then, otherwise)):
                branches = (self.stored(then, dtype), self.stored(otherwise, dtype))
                return call(f"ixsi_pick_x{dtype.bits}", self.test(test), *branches)
            case Load(tensor=name) | ScalarValue(name=name) if self.signature.dtypes[name] == dtype:
                return f"({word_type(dtype)}){self.names[node]}" if node in self.ids else self.bits(node)
            case Integer() | Real():
                number = node.number
                bits = dtype.encode(real.decode(real.encode(number)) if dtype.is_float else number)
                return f"{bits:#x}U" if bits else "0"
        if node == STORED:
            return self.names[node]
        self.computes = True
        if not dtype.is_float:
            return f"({word_type(dtype)}){self.test(node) if dtype == BOOL else self.value(node, I64)}"
        value = self.value(node, real)
        if real == F64 and dtype != F64:
            value = f"(float){value}" if dtype == F32 else call("ixsi_odd_f32", value)
        # The CPU's kernels lift this call out of the expression, so it must stand alone.
        return call(f"ixsi_round_{dtype.name}", self.bound(value))

    def test(self, node: Expr) -> str:
        if isinstance(node, Integer):
            return "true" if node.number else "false"
        is_test = self.signature.type_of(node) == BOOL
        return self._natural(node) if is_test else f"({self._natural(node)} != 0)"

    def value(self, node: Expr, dtype: DType) -> str:
        """As i64, f32 or f64."""
        if isinstance(node, Integer | Real):
            return literal(node.number, dtype)
        text = self._natural(node)
        return text if self.signature.type_of(node) == dtype else f"({C_TYPES[dtype]}){text}"

    def bits(self, node: Expr) -> str:
        if isinstance(node, ScalarValue):
            slot = scalar_names(self.op).index(node.name)
            return f"({word_type(self.signature.dtypes[node.name])})frame->scalar[{slot}]"
        return self.names[node]

    def _natural(self, node: Expr) -> str:
        if node not in self._texts:
            text = self._spell(node)
            if len(text) > _LONGEST_PART:
                self._parts.append((C_TYPES.get(self.signature.type_of(node), "bool"), bare(text)))
                text = f"@{len(self._parts) - 1}"
            self._texts[node] = text
        return self._texts[node]

    def _spell(self, node: Expr) -> str:
        match node:
            case Integer(value):
                return literal(value, I64)
            case Real(text):
                return literal(float(text), F64)
            case Size(dim):
                return self.size(dim)
            case Load(tensor=name) | ScalarValue(name=name) if node not in self.ids:
                return self._element(self.bits(node), self.signature.dtypes[name])
            case Apply():
                return self._test(node) if self.signature.type_of(node) == BOOL else self._arithmetic(node)
        return self.names[node]

    def _element(self, bits: str, dtype: DType) -> str:
        if dtype.is_float:
            widen = "(double)" if self.signature.real == F64 and dtype != F64 else ""
            return widen + call(f"ixsi_read_{dtype.name}", bits)
        if dtype == BOOL:
            return f"({bits} != 0)"
        return f"(int64_t)(int{dtype.bits}_t){bits}" if dtype.signed and dtype != I64 else f"(int64_t){bits}"

    def _test(self, node: Apply) -> str:
        if node.op == "not":
            return f"(!{self.test(node.args[0])})"
        if node.op in ("and", "or"):
            return f"({(' & ' if node.op == 'and' else ' | ').join(map(self.test, node.args))})"
        if node == WRAPS:
            return "frame->wraps"
        if node.op == "valid":
            return f"({self.names[node.args[0]]} >= 0)"
        left, right = self._comparable(*node.args)
        test = f"({left} {_COMPARISONS[node.op]} {right})"
        for name, scalar in self.op.args_of(Scalar).items():
            if scalar.optional and ScalarValue(name) in node.args:
                is_set = f"frame->is_set[{scalar_names(self.op).index(name)}]"
                test = f"({is_set} & {test})" if node.op == "eq" else f"((!{is_set}) | {test})"
        return test

    def _comparable(self, left: Expr, right: Expr) -> tuple[str, str]:
        """Two values of one C type, in the exact order of these. Only a literal is rounded, beside an f32."""
        signature, dtype = self.signature, self.signature.promoted(left, right)
        others = [side for side in (left, right) if signature.type_of(side) != dtype]
        if dtype == F32 and all(is_literal(side) or signature.type_of(side) == BOOL for side in others):
            return self.value(left, F32), self.value(right, F32)
        if dtype.is_float and signature.may_exceed(left, _F64_BITS):
            return call("ixsi_excess", self.value(left, I64), self.value(right, F64)), "0"
        if dtype.is_float and signature.may_exceed(right, _F64_BITS):
            return "0", call("ixsi_excess", self.value(right, I64), self.value(left, F64))
        dtype = F64 if dtype.is_float else I64
        return self.value(left, dtype), self.value(right, dtype)

    def _arithmetic(self, node: Apply) -> str:
        signature, dtype = self.signature, self.signature.type_of(node)
        if node.op in ("div", "mean"):
            dividend, divisor, *carries = node.args
            sides = (dividend, divisor)
            if signature.promoted(*sides) == I64 and any(signature.may_exceed(x, _F64_BITS) for x in sides):
                high = self.value(carries[0], I64) if carries else "0"
                return call("ixsi_quotient", high, self.value(dividend, I64), self.value(divisor, I64))
            return arithmetic("div", dtype, self.value(dividend, dtype), self.value(divisor, dtype))
        if node.op == "select":
            branches = (self.value(arg, dtype) for arg in node.args[1:])
            return call(f"ixsi_pick_{dtype.name}", self.test(node.args[0]), *branches)
        return arithmetic(node.op, dtype, *(self.value(arg, dtype) for arg in node.args))


def arithmetic(op: str, dtype: DType, *args: str) -> str:
    if op in ("minimum", "maximum", "exp", "log"):
        return call(f"ixsi_{op}_{dtype.name}", *args)
    if dtype == I64:
        return call(f"ixsi_{op}", *args)
    if op in ("abs", "sqrt"):
        return call(("fabs" if op == "abs" else op) + ("f" if dtype == F32 else ""), *args)
    return f"(-({bare(args[0])}))" if op == "neg" else f"({args[0]} {_OPERATORS[op]} {args[1]})"
