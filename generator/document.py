"""Reads YAML into text, lists and tables that remember their place.

Scalars stay text: YAML's own typing reads `1e-3` as a string and `no` as a boolean.
"""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import yaml

from .errors import Place, SpecError, UserError, choose_from

MAX_BYTES = 1 << 20
MAX_DEPTH = 16
MAX_NODES = 200_000  # Counted after aliases are expanded.


@dataclass(frozen=True)
class Node:
    place: Place
    value: "str | tuple[Node, ...] | dict[str, Node]"
    key_place: Place  # Of the key above this node, if it has one.

    def text(self, what: str) -> str:
        if not isinstance(self.value, str):
            raise SpecError(self.place, f"{what} must be text", "Put it in quotes if it starts with [ or {.")
        return self.value

    def items(self, what: str) -> "tuple[Node, ...]":
        """The entries of a list. A lone word counts as a list of one."""
        if isinstance(self.value, dict):
            raise SpecError(self.place, f"{what} must be a list", "Write [a, b], or '- ' before each entry.")
        if isinstance(self.value, str):
            return (self,) if self.value else ()
        return self.value

    def table(self, what: str, keys: Iterable[str] | None = None) -> "dict[str, Node]":
        if not isinstance(self.value, dict):
            raise SpecError(self.place, f"{what} must be a mapping", "Write 'name: value', one a line.")
        known = list(self.value if keys is None else keys)
        for key, node in self.value.items():
            if key not in known:
                raise SpecError(node.key_place, f"unknown key '{key}' in {what}", choose_from(key, known))
        return self.value


@dataclass(frozen=True)
class Document:
    root: Node
    lines: tuple[str, ...]


def parse_number(text: str, place: Place) -> float:
    """An int where the text is one, else a float."""
    word = text.strip().lower()
    if word in ("true", "false"):
        return int(word == "true")
    if re.fullmatch(r"[-+]?[0-9]{1,30}", word):
        return int(word)
    try:
        return float(re.sub(r"\.(inf|nan)$", r"\1", word))
    except ValueError:
        raise SpecError(place, f"'{text}' is not a number", "Write it like 3, 1e-3, -inf or nan.") from None


def read_document(path: Path) -> Document:
    lines = tuple(re.split(r"\r\n|\r|\n", _read_text(path)))

    def place_of(line: int, column: int) -> Place:
        return Place(str(path), line + 1, column + 1, lines[line] if line < len(lines) else "")

    nodes = 0

    def convert(node: yaml.Node, depth: int, key_place: Place | None) -> Node:
        nonlocal nodes
        nodes += 1
        place = place_of(node.start_mark.line, node.start_mark.column)
        if depth > MAX_DEPTH or nodes > MAX_NODES:
            limits = f"Keep within {MAX_DEPTH} levels and {MAX_NODES} values, aliases expanded."
            raise SpecError(place, "the file nests or expands too far", limits)
        if isinstance(node, yaml.ScalarNode):
            return Node(place, node.value, key_place or place)
        if isinstance(node, yaml.SequenceNode):
            return Node(place, tuple(convert(n, depth + 1, None) for n in node.value), key_place or place)
        table: dict[str, Node] = {}
        for key_node, value in node.value:
            key = convert(key_node, depth + 1, None)
            name = key.text("a key")
            if name in table:
                raise SpecError(key.place, f"'{name}' is given twice", "Remove one of the two.")
            table[name] = convert(value, depth + 1, key.place)
        return Node(place, table, key_place or place)

    try:
        root = yaml.compose("\n".join(lines), Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = place_of(mark.line, mark.column) if mark else place_of(0, 0)
        remedy = "Indent with spaces, and quote text that holds ': ' or stands inside { }."
        raise SpecError(place, f"this is not valid YAML: {error.problem}", remedy) from None
    except (yaml.YAMLError, RecursionError) as error:
        cause = f"this is not valid YAML: {str(error).splitlines()[0]}"
        raise SpecError(place_of(0, 0), cause, "Remove control characters and deep nesting.") from None
    if root is None:
        raise SpecError(place_of(0, 0), "the file is empty", "Write a spec in it, or remove it.")
    return Document(convert(root, 0, None), lines)


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: error: cannot read it: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise SpecError(Place(str(path), 1, 1, ""), "the file is over 1 MiB", "Shorten its examples.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        place = Place(str(path), data[: error.start].count(b"\n") + 1, 1, "")
        raise SpecError(place, "this line is not UTF-8", "Save the file as UTF-8.") from None
