"""A spec file as frozen data. The formula is still text here."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .arguments import SIZE, Argument, Dim, Position, SizeArgument, Tensor, parse_argument
from .document import Node, read_document
from .dtypes import DTYPES, DType, find_dtype
from .errors import Place, SpecError, choose_from
from .names import check_spelling

FORMAT = 1
MAX_TYPE_COMBINATIONS = 256
_REQUIRED = ("op", "args", "formula", "examples")
_KEYS = (*_REQUIRED, "doc", "types", "bad_index", "properties", "gradient_of", "format")
_Kind = TypeVar("_Kind")


@dataclass(frozen=True)
class Spec:
    file_name: str
    lines: tuple[str, ...]  # Of the file, for messages.
    places: dict[str, Place]  # Of each top-level key's value.
    name: str
    doc: str
    types: dict[str, tuple[DType, ...]]
    args: dict[str, Argument]
    sizes: dict[str, Dim]  # In order of first mention.
    formula: tuple[Node, ...]
    bad_index: str | None
    properties: tuple[str, ...]
    gradient_of: str | None
    examples: tuple[Node, ...]

    def args_of(self, kind: type[_Kind]) -> dict[str, _Kind]:
        return {name: arg for name, arg in self.args.items() if isinstance(arg, kind)}

    @property
    def accumulates(self) -> bool:
        return any("accumulable" in tensor.words for tensor in self.args_of(Tensor).values())

    def dtypes_of(self, type_name: str) -> tuple[DType, ...]:
        return self.types.get(type_name) or (DTYPES[type_name],)


def read_spec(path: Path) -> Spec:
    document = read_document(path)
    _check_format(document.root)
    top = document.root.table("a spec", _KEYS)
    for key in _REQUIRED:
        if key not in top or not top[key].value:
            place = top[key].key_place if key in top else document.root.place
            raise SpecError(place, f"the spec has no '{key}'", f"Every spec needs {', '.join(_REQUIRED)}.")
    name = top["op"].text("'op'")
    check_spelling(name, top["op"].place)
    types = _types(top["types"]) if "types" in top else {}
    args = {key: parse_argument(key, node, types) for key, node in top["args"].table("'args'").items()}
    properties = top["properties"].items("'properties'") if "properties" in top else ()
    examples = top["examples"]
    return Spec(
        file_name=path.name,
        lines=document.lines,
        places={key: node.place for key, node in top.items()},
        name=name,
        doc=" ".join(top["doc"].text("'doc'").split()) if "doc" in top else "",
        types=types,
        args=args,
        sizes=_sizes(args),
        formula=top["formula"].items("'formula'"),
        bad_index=_word(top["bad_index"], "bad_index", ("zero", "keep", "drop"))
        if "bad_index" in top
        else None,
        properties=tuple(_word(node, "property", ("finite",)) for node in properties),
        gradient_of=top["gradient_of"].text("'gradient_of'") if "gradient_of" in top else None,
        examples=(examples,) if isinstance(examples.value, dict) else examples.items("'examples'"),
    )


def _check_format(root: Node) -> None:
    """Comes first, since a later format may have keys that this one lacks."""
    node = root.table("a spec").get("format")
    if node and node.text("'format'") != str(FORMAT):
        remedy = f"This version of indexsmith reads format {FORMAT}; a later format needs a later version."
        raise SpecError(node.place, f"unknown format '{node.value}'", remedy)


def _word(node: Node, what: str, known: tuple[str, ...]) -> str:
    word = node.text(what).lower()
    if word not in known:
        raise SpecError(node.place, f"unknown {what} '{word}'", choose_from(word, known))
    return word


def _types(node: Node) -> dict[str, tuple[DType, ...]]:
    types = {}
    for variable, choices in node.table("'types'").items():
        if not re.fullmatch(SIZE, variable):
            raise SpecError(
                choices.key_place, f"'{variable}' cannot be a type variable", "Use capitals, like T."
            )
        dtypes: list[DType] = []
        for item in choices.items(f"'{variable}'"):
            word = item.text("a dtype")
            dtype = find_dtype(word)
            if dtype is None:
                raise SpecError(item.place, f"unknown dtype '{word}'", choose_from(word.lower(), DTYPES))
            if dtype in dtypes:
                raise SpecError(item.place, f"{dtype.name} is listed twice", "Remove one of the two.")
            dtypes.append(dtype)
        if not dtypes:
            raise SpecError(choices.key_place, f"'{variable}' has no dtypes", "List some, like [f16, f32].")
        types[variable] = tuple(dtypes)
    if math.prod(map(len, types.values())) > MAX_TYPE_COMBINATIONS:
        cause = f"the types combine in more than {MAX_TYPE_COMBINATIONS} ways"
        raise SpecError(node.place, cause, "List fewer dtypes, or let arguments share a variable.")
    return types


def _sizes(args: dict[str, Argument]) -> dict[str, Dim]:
    sizes: dict[str, Dim] = {}
    for arg in args.values():
        for dim in arg.dims if isinstance(arg, Tensor) else ():
            plain = Dim(dim.size, 0, dim.variadic)
            if dim.size and sizes.setdefault(dim.size, plain) != plain:
                cause = f"{dim.size} is written both with and without '...'"
                raise SpecError(arg.place, cause, "Write it the same way everywhere.")
    for arg in args.values():
        if isinstance(arg, Position | SizeArgument) and sizes.setdefault(arg.size, Dim(arg.size)).variadic:
            raise SpecError(
                arg.place, f"{arg.size}... is not a single axis", "Name a size that has no '...'."
            )
    return sizes
