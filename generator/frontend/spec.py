"""A spec file as frozen data. The formula is still text here."""

import math
import re
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..errors import STRICT, Place, Report, SpecError, choose_from
from ..ir.arguments import SIZE, Argument, Dim, Position, Scalar, SizeArgument, Tensor, parse_argument
from ..ir.dtypes import DTYPES, I64, DType, find_dtype, suggest_dtype
from ..ir.limits import check_limit
from .document import Node, read_document
from .names import check_name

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
    damaged: frozenset[str] = (
        frozenset()
    )  # What had errors, which its uses must not repeat: names, and `key:`.

    def args_of(self, kind: type[_Kind]) -> dict[str, _Kind]:
        return {name: arg for name, arg in self.args.items() if isinstance(arg, kind)}

    @property
    def accumulates(self) -> bool:
        return any("accumulable" in tensor.words for tensor in self.args_of(Tensor).values())

    def dtypes_of(self, type_name: str) -> tuple[DType, ...]:
        return self.types.get(type_name) or (DTYPES[type_name],)


def read_spec(path: Path, report: Report = STRICT) -> Spec:
    """After an error it goes on with what is left, if anything."""
    document = read_document(path, report)
    _check_format(document.root)
    _refuse_contract(document.root)
    top = document.root.table("a spec", _KEYS, report)
    damaged: set[str] = set()

    def read(key: str, parse: Callable[[Node], _Kind], otherwise: _Kind) -> _Kind:
        node = top.get(key)
        if node is None or not node.value:
            if key not in _REQUIRED:
                return otherwise
            place = node.key_place if node else document.root.place
            report.add(
                SpecError(place, f"the spec has no '{key}'", f"Every spec needs {', '.join(_REQUIRED)}.")
            )
        else:
            with report.part():
                return parse(node)
        damaged.add(f"{key}:")
        return otherwise

    types: dict[str, tuple[DType, ...]] = read("types", lambda node: _types(node, report, damaged), {})
    args: dict[str, Argument] = read("args", lambda node: _arguments(node, types, report, damaged), {})
    sizes = _sizes(args, report, damaged)
    if args:
        read("args", lambda node: check_limit("sizes", len(sizes), node.key_place), None)
    return Spec(
        file_name=path.name,
        lines=document.lines,
        places={key: node.place for key, node in top.items()},
        name=read("op", _name, ""),
        doc=read("doc", lambda node: " ".join(node.text("'doc'").split()), ""),
        types=types,
        args=args,
        sizes=sizes,
        formula=read("formula", lambda node: node.items("'formula'"), ()),
        bad_index=read("bad_index", lambda node: _word(node, "bad_index", ("zero", "keep", "drop")), None),
        properties=read("properties", _properties, ()),
        gradient_of=read("gradient_of", lambda node: node.text("'gradient_of'"), None),
        examples=read("examples", lambda n: (n,) if isinstance(n.value, dict) else n.items("'examples'"), ()),
        damaged=frozenset(damaged - {*sizes, *map(str.lower, sizes)}),
    )


def _refuse_contract(root: Node) -> None:
    top = root.table("a spec")
    if "equations" in top and "formula" not in top:
        cause = "this is a contract: it describes an op in prose, from which nothing can be generated"
        remedy = (
            "A spec needs 'op' (a name), 'args' (like x: f32[N]), 'formula' (like out[n] = 2 * x[n]) "
            "and 'examples'. 'indexsmith new NAME' writes one to start from."
        )
        raise SpecError(top["equations"].key_place, cause, remedy)


def _name(node: Node) -> str:
    check_name(node.text("'op'"), node.place)
    return node.text("'op'")


def _properties(node: Node) -> tuple[str, ...]:
    return tuple(_word(item, "property", ("finite",)) for item in node.items("'properties'"))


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


def _types(node: Node, report: Report, damaged: set[str]) -> dict[str, tuple[DType, ...]]:
    types = {}
    check_limit("type variables", len(node.table("'types'")), node.place)
    for variable, choices in node.table("'types'").items():
        before = len(report)
        dtypes: dict[DType, None] = {}
        with report.part():
            for item in choices.items(f"'{variable}'"):
                with report.part():
                    dtypes[_dtype(item, dtypes)] = None
        if not dtypes and len(report) == before:
            report.add(
                SpecError(choices.key_place, f"'{variable}' has no dtypes", "List some, like [f16, f32].")
            )
        if not re.fullmatch(SIZE, variable):
            report.add(
                SpecError(
                    choices.key_place, f"'{variable}' cannot be a type variable", "Use capitals, like T."
                )
            )
        if not dtypes:
            damaged.add("types:")
        types[variable] = tuple(dtypes) or (I64,)
    if math.prod(map(len, types.values())) > MAX_TYPE_COMBINATIONS:
        cause = f"the types combine in more than {MAX_TYPE_COMBINATIONS} ways"
        report.add(SpecError(node.place, cause, "List fewer dtypes, or let arguments share a variable."))
        damaged.add("types:")
    return types


def _dtype(node: Node, earlier: dict[DType, None]) -> DType:
    word = node.text("a dtype")
    dtype = find_dtype(word)
    if dtype is None:
        raise SpecError(node.place, f"unknown dtype '{word}'", suggest_dtype(word))
    if dtype in earlier:
        raise SpecError(node.place, f"{dtype.name} is listed twice", "Remove one of the two.")
    return dtype


def _arguments(
    node: Node, types: dict[str, tuple[DType, ...]], report: Report, damaged: set[str]
) -> dict[str, Argument]:
    args = {}
    check_limit("arguments", len(node.table("'args'")), node.key_place)
    for name, declaration in node.table("'args'").items():
        with report.part():
            check_name(name, declaration.key_place)
            # Where the type variables could not be read, each of their uses would be an error too.
            with suppress(SpecError) if "types:" in damaged and not types else nullcontext():
                args[name] = parse_argument(name, declaration, types)
        if name not in args:
            words = re.findall(r"\w+", declaration.value) if isinstance(declaration.value, str) else []
            damaged.update(
                ["declaration:", name, name.lower(), *map(str.upper, words), *map(str.lower, words)]
            )
    check_limit("scalars", sum(isinstance(arg, Scalar) for arg in args.values()), node.key_place)
    return args


def _sizes(args: dict[str, Argument], report: Report, damaged: set[str]) -> dict[str, Dim]:
    sizes: dict[str, Dim] = {}
    before = len(report)
    for arg in args.values():
        for dim in arg.dims if isinstance(arg, Tensor) else ():
            plain = Dim(dim.size, 0, dim.variadic)
            if dim.size and sizes.setdefault(dim.size, plain) != plain:
                cause = f"{dim.size} is written both with and without '...'"
                report.add(SpecError(arg.place, cause, "Write it the same way everywhere."))
    for arg in args.values():
        if isinstance(arg, Position | SizeArgument) and sizes.setdefault(arg.size, Dim(arg.size)).variadic:
            report.add(
                SpecError(arg.place, f"{arg.size}... is not a single axis", "Name a size that has no '...'.")
            )
    if len(report) > before:
        damaged.add("args:")
    return sizes
