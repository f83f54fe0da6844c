"""Spells formula trees as expressions that mean the same in C and CUDA."""

import math

from .arguments import Dim, Scalar
from .dtypes import BOOL, F32, F64, I64, DType
from .op import Op
from .schedule import STORED
from .signature import Signature
from .tree import WRAPS, Apply, Expr, Integer, Load, Real, ScalarValue, Size

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "matches": "=="}
C_TYPES = {I64: "int64_t", F32: "float", F64: "double"}


def word_type(dtype: DType) -> str:
    return f"uint{dtype.bits}_t"


def scalar_names(op: Op) -> list[str]:
    """In the order of their slots in the frame."""
    return [*op.spec.args_of(Scalar), *(["accumulate"] if op.accumulates else [])]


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

    def size(self, dim: Dim) -> str:
        if dim.size is None:
            return str(dim.extra)
        size = f"frame->size[{list(self.op.spec.sizes).index(dim.size)}]"
        return f"({size} + {dim.extra})" if dim.extra else size

    def stored(self, node: Expr, dtype: DType) -> str:
        """The bits to write. Stores go inside selects, so that what is only moved stays as it is."""
        real = self.signature.real
        match node:
            case Apply("if", (test, then, otherwise)):
                branches = (self.stored(then, dtype), self.stored(otherwise, dtype))
                return call(f"ixsi_pick_x{dtype.bits}", self.test(test), *branches)
            case Load(tensor=name) | ScalarValue(name=name) if self.signature.dtypes[name] == dtype:
                return f"({word_type(dtype)}){self.names[node]}" if node in self.ids else self.bits(node)
            case Integer() | Real():
                number = node.value if isinstance(node, Integer) else float(node.text)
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
        return call(f"ixsi_round_{dtype.name}", value)

    def test(self, node: Expr) -> str:
        if isinstance(node, Integer):
            return "true" if node.value else "false"
        is_test = self.signature.type_of(node) == BOOL
        return self._natural(node) if is_test else f"({self._natural(node)} != 0)"

    def value(self, node: Expr, dtype: DType) -> str:
        """As i64 or as the compute type."""
        if isinstance(node, Integer):
            return literal(node.value, dtype)
        text = self._natural(node)
        return text if self.signature.type_of(node) == dtype else f"({C_TYPES[dtype]}){text}"

    def bits(self, node: Expr) -> str:
        if isinstance(node, ScalarValue):
            slot = scalar_names(self.op).index(node.name)
            return f"({word_type(self.signature.dtypes[node.name])})frame->scalar[{slot}]"
        return self.names[node]

    def _natural(self, node: Expr) -> str:
        match node:
            case Integer(value):
                return literal(value, I64)
            case Real(text):
                return literal(float(text), self.signature.real)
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
        dtype = self.signature.promoted(*node.args)
        left, right = (self.value(arg, dtype) for arg in node.args)
        test = f"({left} {_COMPARISONS[node.op]} {right})"
        for name, scalar in self.op.spec.args_of(Scalar).items():
            if scalar.optional and ScalarValue(name) in node.args:
                is_set = f"frame->is_set[{scalar_names(self.op).index(name)}]"
                test = f"({is_set} & {test})" if node.op == "eq" else f"((!{is_set}) | {test})"
        return test

    def _arithmetic(self, node: Apply) -> str:
        dtype = self.signature.type_of(node)
        if node.op == "if":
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
