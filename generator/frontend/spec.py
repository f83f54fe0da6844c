"""Reads a spec file as far as its interface. The formula and the examples are still text here."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..errors import STRICT, Report, SpecError, choose_from
from ..ir.arguments import Argument, Dim, Position, Scalar, SizeArgument, Tensor
from ..ir.dtypes import I64, DType
from ..ir.expressions import Expr
from ..ir.interface import Interface
from ..ir.limits import check_limit
from ..ir.sizes import sizes_in
from .declarations import SIZE, parse_argument
from .document import Node, read_document
from .dtype_names import NO_PACKED, find_dtype, suggest_dtype
from .names import check_name

FORMAT = 1
MAX_TYPE_COMBINATIONS = 256
_REQUIRED = ("op", "args", "formula", "examples")
_KEYS = (*_REQUIRED, "doc", "types", "bad_index", "properties", "gradient_of", "differentiable", "format")
_Kind = TypeVar("_Kind")


@dataclass(frozen=True, kw_only=True)
class Spec(Interface):
    source: tuple[str, ...]  # The file's lines, for messages.
    formula: tuple[Node, ...]
    examples: tuple[Node, ...]
    damaged: frozenset[str]  # The names and `key:`s that had errors, which their uses must not repeat.
    is_decoder: bool = False  # Of a packed dtype. Its lines are steps, and its fields may be unused.


def read_spec(
    path: Path, report: Report = STRICT, packed: Mapping[str, DType] = NO_PACKED, has_examples: bool = True
) -> Spec:
    """After an error it goes on with what is left, if anything."""
    document = read_document(path, report)
    check_format(document.root)
    _refuse_contract(document.root)
    top = document.root.table("a spec", _KEYS, report)
    damaged: set[str] = set()
    # A gradient op with no formula only chooses the arguments of the derived one.
    is_derived = "gradient_of" in top and "formula" not in top
    excused = {"formula": is_derived, "examples": is_derived or not has_examples}

    def read(key: str, parse: Callable[[Node], _Kind], otherwise: _Kind) -> _Kind:
        node = top.get(key)
        if node is None or not node.value:
            if key not in _REQUIRED or excused.get(key):
                return otherwise
            location = node.key_location if node else document.root.location
            report.add(
                SpecError(location, f"the spec has no '{key}'", f"Every spec needs {', '.join(_REQUIRED)}.")
            )
        else:
            with report.part():
                return parse(node)
        damaged.add(f"{key}:")
        return otherwise

    types: dict[str, tuple[DType, ...]] = read(
        "types", lambda node: _types(node, packed, report, damaged), {}
    )
    rules: dict[str, Expr] = {}
    args: dict[str, Argument] = read(
        "args", lambda node: _arguments(node, types, packed, rules, report, damaged), {}
    )
    sizes = _sizes(args, rules, report, damaged)
    if args:
        read("args", lambda node: check_limit("sizes", len(sizes), node.key_location), None)
    return Spec(
        source=document.lines,
        locations={key: node.location for key, node in top.items()},
        name=read("op", _name, ""),
        doc=read("doc", lambda node: " ".join(node.text("'doc'").split()), ""),
        types=types,
        args=args,
        packed={a.type: packed[a.type] for a in args.values() if isinstance(a, Tensor) and a.type in packed},
        sizes=sizes,
        rules={size: rule for size, rule in rules.items() if size in sizes},
        formula=read("formula", lambda node: node.items("'formula'"), ()),
        bad_index=read("bad_index", lambda node: _word(node, "bad_index", ("zero", "keep", "drop")), None),
        properties=read("properties", _properties, ()),
        gradient_of=read("gradient_of", lambda node: node.text("'gradient_of'"), None),
        differentiable=read("differentiable", _differentiable, ()),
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
        raise SpecError(top["equations"].key_location, cause, remedy)


def _name(node: Node) -> str:
    check_name(node.text("'op'"), node.location)
    return node.text("'op'")


def _properties(node: Node) -> tuple[str, ...]:
    return tuple(_word(item, "property", ("finite",)) for item in node.items("'properties'"))


def _differentiable(node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item.text("an argument's name") for item in node.items("'differentiable'")))


def check_format(root: Node) -> None:
    """Comes first, since a later format may have keys that this one lacks."""
    node = root.table("a spec").get("format")
    if node and node.text("'format'") != str(FORMAT):
        remedy = f"This version of indexsmith reads format {FORMAT}; a later format needs a later version."
        raise SpecError(node.location, f"unknown format '{node.value}'", remedy)


def _word(node: Node, what: str, known: tuple[str, ...]) -> str:
    word = node.text(what).lower()
    if word not in known:
        raise SpecError(node.location, f"unknown {what} '{word}'", choose_from(word, known))
    return word


def _types(
    node: Node, packed: Mapping[str, DType], report: Report, damaged: set[str]
) -> dict[str, tuple[DType, ...]]:
    types = {}
    check_limit("type variables", len(node.table("'types'")), node.location)
    for variable, choices in node.table("'types'").items():
        before = len(report)
        dtypes: dict[DType, None] = {}
        with report.part():
            for item in choices.items(f"'{variable}'"):
                with report.part():
                    dtypes[_dtype(item, packed, dtypes)] = None
        if not dtypes and len(report) == before:
            report.add(
                SpecError(choices.key_location, f"'{variable}' has no dtypes", "List some, like [f16, f32].")
            )
        if not re.fullmatch(SIZE, variable):
            report.add(
                SpecError(
                    choices.key_location, f"'{variable}' cannot be a type variable", "Use capitals, like T."
                )
            )
        if not dtypes:
            damaged.add("types:")
        types[variable] = tuple(dtypes) or (I64,)
    if math.prod(map(len, types.values())) > MAX_TYPE_COMBINATIONS:
        cause = f"the types combine in more than {MAX_TYPE_COMBINATIONS} ways"
        report.add(SpecError(node.location, cause, "List fewer dtypes, or let arguments share a variable."))
        damaged.add("types:")
    return types


def _dtype(node: Node, packed: Mapping[str, DType], earlier: dict[DType, None]) -> DType:
    word = node.text("a dtype")
    dtype = find_dtype(word, packed)
    if dtype is None:
        raise SpecError(node.location, f"unknown dtype '{word}'", suggest_dtype(word, packed))
    if dtype in earlier:
        raise SpecError(node.location, f"{dtype.name} is listed twice", "Remove one of the two.")
    return dtype


def _arguments(
    node: Node,
    types: dict[str, tuple[DType, ...]],
    packed: Mapping[str, DType],
    rules: dict[str, Expr],
    report: Report,
    damaged: set[str],
) -> dict[str, Argument]:
    args = {}
    check_limit("arguments", len(node.table("'args'")), node.key_location)
    for name, declaration in node.table("'args'").items():
        with report.part():
            check_name(name, declaration.key_location)
            # Where the type variables could not be read, each of their uses would be an error too.
            with suppress(SpecError) if "types:" in damaged and not types else nullcontext():
                args[name] = parse_argument(name, declaration, types, rules, packed)
        if name not in args:
            words = re.findall(r"\w+", declaration.value) if isinstance(declaration.value, str) else []
            damaged.update(
                ["declaration:", name, name.lower(), *map(str.upper, words), *map(str.lower, words)]
            )
    check_limit("scalars", sum(isinstance(arg, Scalar) for arg in args.values()), node.key_location)
    return args


def _sizes(
    args: dict[str, Argument], rules: dict[str, Expr], report: Report, damaged: set[str]
) -> dict[str, Dim]:
    sizes: dict[str, Dim] = {}
    before = len(report)
    for arg in args.values():
        for dim in arg.dims if isinstance(arg, Tensor) else ():
            bases = sizes_in(rules[dim.size]) if dim.size in rules else []
            for plain in (*map(Dim, bases), Dim(dim.size, 0, dim.variadic)):
                if plain.size and sizes.setdefault(plain.size, plain) != plain:
                    cause = f"{plain.size} is written both with and without '...'"
                    report.add(SpecError(arg.location, cause, "Write it the same way everywhere."))
    for arg in args.values():
        if isinstance(arg, Position | SizeArgument) and sizes.setdefault(arg.size, Dim(arg.size)).variadic:
            report.add(
                SpecError(
                    arg.location, f"{arg.size}... is not a single axis", "Name a size that has no '...'."
                )
            )
    if len(report) > before:
        damaged.add("args:")
    return sizes
