"""Reads the declarations under a spec's `args`."""

import ast
import re
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress

from ..errors import SourceLocation, SpecError, choose_from
from ..ir.arguments import MAX_RANK, Argument, Dim, Position, Scalar, SizeArgument, Tensor
from ..ir.dtypes import DType
from ..ir.expressions import Apply, Expr, Integer, Size
from ..ir.formula_printer import print_value
from ..ir.sizes import SIZE_OPERATORS
from .document import Node, parse_number
from .dtype_names import NO_PACKED, find_dtype, suggest_dtype
from .syntax import BINARY

_LONGEST_RULE = 64  # In characters.
SIZE = r"[A-Z][A-Z0-9_]*"
_TENSOR_WORDS = ("broadcast", "sorted", "inout", "accumulable", "optional")
_SCALAR_DTYPES = ("bool", "i32", "i64", "u32", "f32", "f64")


def parse_argument(
    name: str,
    node: Node,
    variables: Collection[str],
    rules: dict[str, Expr],
    packed: Mapping[str, DType] = NO_PACKED,
) -> Argument:
    """`rules` gets that of each derived size."""
    text, location = " ".join(node.text(f"the declaration of '{name}'").split()), node.location
    if match := re.fullmatch(rf"(position|size) ?\( ?({SIZE}) ?\)", text):
        return (Position if match[1] == "position" else SizeArgument)(name, location, match[2])
    if match := re.fullmatch(r"((?:\w+ )*)(\w+) ?\[([^]]*)\]([\w ,]*)", text):
        words = f"{match[1]} {match[4]}".replace(",", " ").split()
        for word in words:
            if word not in _TENSOR_WORDS:
                raise SpecError(
                    location.at(word), f"'{word}' is not a tensor word", choose_from(word, _TENSOR_WORDS)
                )
        ordered = tuple(word for word in _TENSOR_WORDS if word in words)
        return Tensor(
            name,
            location,
            _type(match[2], variables, packed, location),
            _dims(match[3], location, rules, "sorted" in words),
            ordered,
        )
    if match := re.fullmatch(r"(optional )?(\w+)( optional)?(?: ?= ?(.+))?", text):
        default = None if match[4] is None else parse_number(match[4], location)
        scalar = Scalar(
            name, location, _type(match[2], variables, packed, location), default, bool(match[1] or match[3])
        )
        if scalar.type not in (*variables, *_SCALAR_DTYPES):
            remedy = f"Use a type variable, or one of {', '.join(_SCALAR_DTYPES)}."
            raise SpecError(location, f"a scalar cannot be {scalar.type}", remedy)
        if scalar.optional and default is not None:
            raise SpecError(location, f"'{name}' is optional and has a default", "Keep one of the two.")
        return scalar
    remedy = "Write a tensor like T[N, D], a scalar like f32 = 1 or optional i64, position(V) or size(S)."
    raise SpecError(location, f"cannot read the declaration of '{name}'", remedy)


def _type(
    word: str, variables: Collection[str], packed: Mapping[str, DType], location: SourceLocation
) -> str:
    if word in variables:
        return word
    if dtype := find_dtype(word, packed):
        return dtype.name
    cause = f"'{word}' is neither a dtype nor a variable under 'types'"
    raise SpecError(location.at(word), cause, suggest_dtype(word, [*variables, *packed]))


def _dims(text: str, location: SourceLocation, rules: dict[str, Expr], is_sorted: bool) -> tuple[Dim, ...]:
    dims = []
    for part in text.replace(" ", "").replace("\u2026", "...").split(",") if text.strip() else []:
        if re.fullmatch(r"[0-9]{1,9}", part):
            dims.append(Dim(None, int(part)))
        elif match := re.fullmatch(rf"({SIZE})(?:(\.\.\.)|\+([0-9]{{1,9}}))?", part):
            dims.append(Dim(match[1], int(match[3] or 0), bool(match[2])))
        elif rule := _rule(part):
            extra = 0
            match rule:
                case Apply("add", (Apply() as segments, Integer(1))) if is_sorted:  # These are offsets.
                    rule, extra = segments, 1
            dims.append(Dim(print_value(rule), extra))
            rules[print_value(rule)] = rule
        else:
            raise SpecError(
                location.at("[").at(part),
                f"'{part}' is not a size",
                "Sizes are capitals and numbers, with + - * and //: N, N..., 3, (V + 31) // 32.",
            )
    if len(dims) > MAX_RANK:
        raise SpecError(
            location, f"a tensor has at most {MAX_RANK} axes", "Join some as one size, like A...."
        )
    return tuple(dims)


def _rule(text: str) -> Expr | None:
    if len(text) > _LONGEST_RULE or not re.fullmatch(r"[A-Z0-9_+*/()-]+", text):
        return None
    with suppress(SyntaxError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        root = ast.parse(text, mode="eval").body
        return _read_rule(root) if isinstance(root, ast.BinOp) else None
    return None


def _read_rule(node: ast.expr) -> Expr | None:
    match node:
        case ast.Constant(value=int(number)) if number < 10**9:
            return Integer(number)
        case ast.Name(id=name) if re.fullmatch(SIZE, name):
            return Size(Dim(name))
        case ast.BinOp() if (op := BINARY.get(type(node.op))) in SIZE_OPERATORS:
            left, right = _read_rule(node.left), _read_rule(node.right)
            return Apply(op, (left, right)) if left and right and op else None
    return None
