"""Errors that are the user's to mend, and where in a file they stand."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    file: str
    line: int  # From 1, as is the column.
    column: int
    text: str  # The line itself.


class UserError(Exception):
    """Printed as it is, with no traceback."""


class SpecError(UserError):
    def __init__(self, place: Place, cause: str, remedy: str) -> None:
        lines = [f"{place.file}:{place.line}:{place.column}: error: {cause}"]
        if place.text:
            lines += [f"    {place.text}", " " * (3 + place.column) + "^"]
        super().__init__("\n".join([*lines, f"  {remedy}"]))
        self.place = place


def choose_from(word: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not one of `known`."""
    names = list(known)
    near = difflib.get_close_matches(word, names, n=1)
    if near:
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(names)}." if names else "There is none to choose from."
