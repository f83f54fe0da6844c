"""Spells a formula for the C reference, whose values carry their types (tests/driver/value.h)."""

import math

from ..arguments import Dim
from ..tree import Apply, Axis, Expr, Index, Integer, Load, Real, Reduce, ScalarValue, SegmentOf, Size

_TESTS = ("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "valid", "matches")
_ALWAYS_REAL = ("div", "sqrt", "exp", "log")


def c_integer(value: int) -> str:
    return "INT64_MIN" if value == -(2**63) else str(value)


def c_real(value: float) -> str:
    return value.hex() if math.isfinite(value) else repr(value).replace("inf", "INFINITY").upper()


def c_dim(dim: Dim) -> str:
    return f"{{{f'AXIS_{dim.size}' if dim.size else 'NO_SIZE'}, {dim.extra}}}"


def c_extent(dim: Dim) -> str:
    parts = [f"s->extent[AXIS_{dim.size}]" if dim.size else "0", *([str(dim.extra)] if dim.extra else [])]
    return " + ".join(parts)


def c_position(node: Axis | Index) -> str:
    """An int64_t, which is -1 for a bad index."""
    if isinstance(node, Axis):
        return f"s->at[AXIS_{node.size}]"
    return f"ref_index(s, {c_value(node.value)}, {c_extent(node.bound)}, {str(node.wraps).lower()})"


def c_test(node: Expr) -> str:
    """A bool."""
    match node:
        case Apply("and" | "or", args):
            return "(" + (" && " if node.op == "and" else " || ").join(map(c_test, args)) + ")"
        case Apply("not", (operand,)):
            return f"!{c_test(operand)}"
        case Apply("valid", (Index() as index,)):
            return f"({c_position(index)} >= 0)"
        case Apply("matches", (Index() as index, Axis() as axis)):
            return f"({c_position(index)} == {c_position(axis)})"
        case Apply(op, (left, right)) if op in _TESTS:
            return f"ref_{op}(s, {c_value(left)}, {c_value(right)})"
    return f"ref_truth({c_value(node)})"


def c_value(node: Expr) -> str:
    """A ref_value."""
    match node:
        case Integer():
            return f"ref_integer({c_integer(node.value)})"
        case Real():
            return f"ref_real(s, {c_real(float(node.text))})"
        case Axis():
            return f"ref_integer({c_position(node)})"
        case Size():
            return f"ref_integer({c_extent(node.dim)})"
        case ScalarValue():
            return f"ref_scalar(s, SLOT_{node.name})"
        case Load():
            subscripts = ", ".join(map(c_position, node.subscripts)) or "0"
            return f"ref_load(s, SLOT_{node.tensor}, {len(node.subscripts)}, (int64_t[]){{{subscripts}}})"
        case SegmentOf():
            return f"ref_segment_of(s, SLOT_{node.offsets}, {c_position(node.term)})"
        case Apply(op) if op in _TESTS:
            return f"ref_integer({c_test(node)})"
        case Apply("if", (test, then, otherwise)):
            return _promoted(node, f"{c_test(test)} ? {c_value(then)} : {c_value(otherwise)}")
        case Apply(op, args):
            return f"ref_{op}(s, {', '.join(map(c_value, args))})"
        case Reduce(default=default):
            choice = f"s->has_terms ? s->reduction : {c_value(default)}" if default else "s->reduction"
            return _promoted(node, choice)
    raise AssertionError(f"{node} is no value")


def _promoted(node: Expr, text: str) -> str:
    """A choice is real if either side would be, so the side that is taken cannot tell alone."""
    reasons = dict.fromkeys(_reasons_to_be_real(node))
    is_real = "true" if "true" in reasons else " || ".join(reasons) or "false"
    return f"ref_promote(s, {is_real}, {text})"


def _reasons_to_be_real(node: Expr) -> list[str]:
    parts: tuple[Expr | None, ...] = ()
    match node:
        case Real() | Reduce(reducer="mean"):
            return ["true"]
        case Load(tensor=name) | ScalarValue(name=name):
            return [f"ref_holds_floats(s, SLOT_{name})"]
        case Apply(op) if op in _ALWAYS_REAL:
            return ["true"]
        case Apply(op, args) if op not in _TESTS:
            parts = args[1:] if op == "if" else args
        case Reduce():
            parts = (None if node.reducer.startswith("arg") else node.term, node.default)
    return [reason for part in parts if part for reason in _reasons_to_be_real(part)]
