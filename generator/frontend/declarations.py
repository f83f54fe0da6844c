"""Reads the declarations under a spec's `args`."""

import re
from collections.abc import Collection

from ..errors import SourceLocation, SpecError, choose_from
from ..ir.arguments import MAX_RANK, Argument, Dim, Position, Scalar, SizeArgument, Tensor
from .document import Node, parse_number
from .dtype_names import find_dtype, suggest_dtype

SIZE = r"[A-Z][A-Z0-9_]*"
_TENSOR_WORDS = ("broadcast", "sorted", "inout", "accumulable", "optional")
_SCALAR_DTYPES = ("bool", "i32", "i64", "u32", "f32", "f64")


def parse_argument(name: str, node: Node, variables: Collection[str]) -> Argument:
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
            name, location, _type(match[2], variables, location), _dims(match[3], location), ordered
        )
    if match := re.fullmatch(r"(optional )?(\w+)( optional)?(?: ?= ?(.+))?", text):
        default = None if match[4] is None else parse_number(match[4], location)
        scalar = Scalar(
            name, location, _type(match[2], variables, location), default, bool(match[1] or match[3])
        )
        if scalar.type not in (*variables, *_SCALAR_DTYPES):
            remedy = f"Use a type variable, or one of {', '.join(_SCALAR_DTYPES)}."
            raise SpecError(location, f"a scalar cannot be {scalar.type}", remedy)
        if scalar.optional and default is not None:
            raise SpecError(location, f"'{name}' is optional and has a default", "Keep one of the two.")
        return scalar
    remedy = "Write a tensor like T[N, D], a scalar like f32 = 1 or optional i64, position(V) or size(S)."
    raise SpecError(location, f"cannot read the declaration of '{name}'", remedy)


def _type(word: str, variables: Collection[str], location: SourceLocation) -> str:
    if word in variables:
        return word
    if dtype := find_dtype(word):
        return dtype.name
    cause = f"'{word}' is neither a dtype nor a variable under 'types'"
    raise SpecError(location.at(word), cause, suggest_dtype(word, variables))


def _dims(text: str, location: SourceLocation) -> tuple[Dim, ...]:
    dims = []
    for part in text.replace(" ", "").replace("\u2026", "...").split(",") if text.strip() else []:
        if re.fullmatch(r"[0-9]{1,9}", part):
            dims.append(Dim(None, int(part)))
        elif match := re.fullmatch(rf"({SIZE})(?:(\.\.\.)|\+([0-9]{{1,9}}))?", part):
            dims.append(Dim(match[1], int(match[3] or 0), bool(match[2])))
        else:
            raise SpecError(
                location.at("[").at(part),
                f"'{part}' is not a size",
                "Sizes are capitals: N, N..., B + 1, or a number.",
            )
    if len(dims) > MAX_RANK:
        raise SpecError(
            location, f"a tensor has at most {MAX_RANK} axes", "Join some as one size, like A...."
        )
    return tuple(dims)
