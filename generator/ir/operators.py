"""The one table of a formula's operators and functions.

The parser, the type rules and both printers read it. docs/architecture.md says what else a new
function needs.
"""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto


class Result(Enum):
    """How an operator's type follows from those of its operands."""

    PROMOTED = auto()  # It is f32 if any operand is, else f64 if any is, else i64.
    REAL = auto()  # It is promoted, but integers alone give f64.
    SELECTED = auto()  # It is promoted from the operands after the test.
    BOOL = auto()


class Form(IntEnum):
    """How a formula writes an operator, in Python's order from the loosest to the tightest."""

    CONDITIONAL = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    SUM = auto()
    PRODUCT = auto()
    SIGN = auto()
    CALL = auto()
    INTERNAL = auto()  # Only the generator makes it.


@dataclass(frozen=True)
class Operator:
    name: str
    arity: int | None  # None is two or more.
    result: Result
    form: Form = Form.CALL
    symbol: str = ""  # In a formula, unless it is a call.
    c_symbol: str = ""  # For reals and tests. Integer arithmetic wraps, so it always calls a function.
    is_exact: bool = True  # Otherwise the references may round it differently from the kernels.


OPERATORS = {
    operator.name: operator
    for operator in (
        Operator("add", 2, Result.PROMOTED, Form.SUM, "+", "+"),
        Operator("sub", 2, Result.PROMOTED, Form.SUM, "-", "-"),
        Operator("mul", 2, Result.PROMOTED, Form.PRODUCT, "*", "*"),
        Operator("div", 2, Result.REAL, Form.PRODUCT, "/", "/"),
        Operator("neg", 1, Result.PROMOTED, Form.SIGN, "-", "-"),
        Operator("eq", 2, Result.BOOL, Form.COMPARISON, "==", "=="),
        Operator("ne", 2, Result.BOOL, Form.COMPARISON, "!=", "!="),
        Operator("lt", 2, Result.BOOL, Form.COMPARISON, "<", "<"),
        Operator("le", 2, Result.BOOL, Form.COMPARISON, "<=", "<="),
        Operator("gt", 2, Result.BOOL, Form.COMPARISON, ">", ">"),
        Operator("ge", 2, Result.BOOL, Form.COMPARISON, ">=", ">="),
        # Kernels join tests with & and |, which do not branch.
        Operator("and", None, Result.BOOL, Form.AND, "and", "&"),
        Operator("or", None, Result.BOOL, Form.OR, "or", "|"),
        Operator("not", 1, Result.BOOL, Form.NOT, "not", "!"),
        Operator("select", 3, Result.SELECTED, Form.CONDITIONAL),
        Operator("minimum", 2, Result.PROMOTED),
        Operator("maximum", 2, Result.PROMOTED),
        Operator("abs", 1, Result.PROMOTED),
        Operator("sqrt", 1, Result.REAL),
        Operator("exp", 1, Result.REAL, is_exact=False),
        Operator("log", 1, Result.REAL, is_exact=False),
        # valid(index) tells that an index is in range, and matches(index, axis) that it is that position.
        Operator("valid", 1, Result.BOOL, Form.INTERNAL),
        Operator("matches", 2, Result.BOOL, Form.INTERNAL),
        # checked(load) is the load's value, and is bad where the line that wrote it met a bad index.
        Operator("checked", 1, Result.PROMOTED, Form.INTERNAL),
        # wraps() is the context's wrap_negative.
        Operator("wraps", 0, Result.BOOL, Form.INTERNAL),
        # mean(sum, count, carries) divides a sum that may have wrapped `carries` times.
        Operator("mean", 3, Result.REAL, Form.INTERNAL),
    )
}

REDUCERS = ("sum", "mean", "max", "min", "prod", "argmax", "argmin", "last")


def operators_of(*forms: Form) -> dict[str, Operator]:
    return {name: operator for name, operator in OPERATORS.items() if operator.form in forms}
