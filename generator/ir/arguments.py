"""The declarations under a spec's `args`."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from ..errors import Place, SpecError, choose_from
from ..frontend.document import Node, parse_number
from .dtypes import find_dtype, suggest_dtype

MAX_RANK = 8
SIZE = r"[A-Z][A-Z0-9_]*"
_TENSOR_WORDS = ("broadcast", "sorted", "inout", "accumulable", "optional")
_SCALAR_DTYPES = ("bool", "i32", "i64", "u32", "f32", "f64")


@dataclass(frozen=True)
class Dim:
    """`N`, `N...`, `B + 1` or `3`."""

    size: str | None
    extra: int = 0
    variadic: bool = False

    def __str__(self) -> str:
        if self.size is None:
            return str(self.extra)
        return self.size + ("..." if self.variadic else f" + {self.extra}" if self.extra else "")


@dataclass(frozen=True)
class Named:
    name: str
    place: Place = field(compare=False)


@dataclass(frozen=True)
class Tensor(Named):
    type: str  # A type variable or a dtype; empty for a temporary.
    dims: tuple[Dim, ...]
    words: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([f"{self.type}[{', '.join(map(str, self.dims))}]", *self.words])

    @property
    def fixes_sizes(self) -> bool:
        return "broadcast" not in self.words and "optional" not in self.words


@dataclass(frozen=True)
class Scalar(Named):
    type: str
    default: float | None = None
    optional: bool = False

    def __str__(self) -> str:
        default = "" if self.default is None else f" = {self.default}"
        return f"{'optional ' if self.optional else ''}{self.type}{default}"


@dataclass(frozen=True)
class Position(Named):
    size: str

    def __str__(self) -> str:
        return f"position({self.size})"


@dataclass(frozen=True)
class SizeArgument(Named):
    size: str

    def __str__(self) -> str:
        return f"size({self.size})"


Argument = Tensor | Scalar | Position | SizeArgument


def parse_argument(name: str, node: Node, variables: Collection[str]) -> Argument:
    text, place = " ".join(node.text(f"the declaration of '{name}'").split()), node.place
    if match := re.fullmatch(rf"(position|size) ?\( ?({SIZE}) ?\)", text):
        return (Position if match[1] == "position" else SizeArgument)(name, place, match[2])
    if match := re.fullmatch(r"((?:\w+ )*)(\w+) ?\[([^]]*)\]([\w ,]*)", text):
        words = f"{match[1]} {match[4]}".replace(",", " ").split()
        for word in words:
            if word not in _TENSOR_WORDS:
                raise SpecError(
                    place.at(word), f"'{word}' is not a tensor word", choose_from(word, _TENSOR_WORDS)
                )
        ordered = tuple(word for word in _TENSOR_WORDS if word in words)
        return Tensor(name, place, _type(match[2], variables, place), _dims(match[3], place), ordered)
    if match := re.fullmatch(r"(optional )?(\w+)( optional)?(?: ?= ?(.+))?", text):
        default = None if match[4] is None else parse_number(match[4], place)
        scalar = Scalar(name, place, _type(match[2], variables, place), default, bool(match[1] or match[3]))
        if scalar.type not in (*variables, *_SCALAR_DTYPES):
            remedy = f"Use a type variable, or one of {', '.join(_SCALAR_DTYPES)}."
            raise SpecError(place, f"a scalar cannot be {scalar.type}", remedy)
        if scalar.optional and default is not None:
            raise SpecError(place, f"'{name}' is optional and has a default", "Keep one of the two.")
        return scalar
    remedy = "Write a tensor like T[N, D], a scalar like f32 = 1 or optional i64, position(V) or size(S)."
    raise SpecError(place, f"cannot read the declaration of '{name}'", remedy)


def _type(word: str, variables: Collection[str], place: Place) -> str:
    if word in variables:
        return word
    if dtype := find_dtype(word):
        return dtype.name
    cause = f"'{word}' is neither a dtype nor a variable under 'types'"
    raise SpecError(place.at(word), cause, suggest_dtype(word, variables))


def _dims(text: str, place: Place) -> tuple[Dim, ...]:
    dims = []
    for part in text.replace(" ", "").replace("\u2026", "...").split(",") if text.strip() else []:
        if re.fullmatch(r"[0-9]{1,9}", part):
            dims.append(Dim(None, int(part)))
        elif match := re.fullmatch(rf"({SIZE})(?:(\.\.\.)|\+([0-9]{{1,9}}))?", part):
            dims.append(Dim(match[1], int(match[3] or 0), bool(match[2])))
        else:
            raise SpecError(
                place.at("[").at(part),
                f"'{part}' is not a size",
                "Sizes are capitals: N, N..., B + 1, or a number.",
            )
    if len(dims) > MAX_RANK:
        raise SpecError(place, f"a tensor has at most {MAX_RANK} axes", "Join some as one size, like A....")
    return tuple(dims)
