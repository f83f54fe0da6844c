"""Errors that are the user's to mend, and where in a file they stand."""

import difflib
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_SHOWN_COLUMNS = 120  # Of a line, on either side of the error.
_MOST_SHOWN = 30  # Errors in one file.
_MOST_SOUGHT = 200  # Finding a remedy takes time, and a file can hold 100,000 mistakes.


@dataclass(frozen=True)
class SourceLocation:
    file: str
    line: int  # From 1, as is the column.
    column: int
    text: str  # The line itself.

    def at(self, word: str) -> "SourceLocation":
        """The first location from here on where the line has `word`, or else this one."""
        start = self.text.find(word, self.column - 1)
        return SourceLocation(self.file, self.line, start + 1, self.text) if start >= 0 else self


NOWHERE = SourceLocation("<derived>", 1, 1, "")  # Stands for the location of what no file holds.


class UserError(Exception):
    """Printed as it is, with no traceback."""


class SpecError(UserError):
    def __init__(self, location: SourceLocation, cause: str, remedy: str) -> None:
        lines = [f"{location.file}:{location.line}:{location.column}: error: {cause}"]
        if location.text:
            skipped = max(location.column - _SHOWN_COLUMNS, 0)
            shown = location.text[skipped : location.column + _SHOWN_COLUMNS]
            lines += [f"    {shown}", " " * (3 + location.column - skipped) + "^"]
        # A spec's text must not reach a terminal as control codes.
        printable = ("".join(c if c.isprintable() else " " for c in line) for line in [*lines, f"  {remedy}"])
        super().__init__("\n".join(printable))
        self.location, self.cause, self.remedy = location, cause, remedy

    def __reduce__(self) -> tuple[type["SpecError"], tuple[SourceLocation, str, str]]:
        return SpecError, (self.location, self.cause, self.remedy)


class Report:
    """Gathers errors, so that the user hears of them all at once."""

    def __init__(self) -> None:
        self.errors: list[SpecError] = []

    def __len__(self) -> int:
        return len(self.errors)

    def add(self, error: SpecError) -> None:
        self.errors.append(error)
        file = error.location.file
        if sum(other.location.file == file for other in self.errors[-_MOST_SOUGHT:]) == _MOST_SOUGHT:
            raise UserError(f"{self._text()}\n{file}: stopped looking after {_MOST_SOUGHT} errors")

    @contextmanager
    def part(self) -> Iterator[None]:
        """An error ends this part of the work alone."""
        try:
            yield
        except SpecError as error:
            self.add(error)

    def raise_any(self) -> None:
        if self.errors:
            raise UserError(self._text())

    def _text(self) -> str:
        by_file: dict[str, dict[str, None]] = {}
        for error in sorted(self.errors, key=lambda e: (e.location.file, e.location.line, e.location.column)):
            by_file.setdefault(error.location.file, {})[str(error)] = None
        texts = []
        for file, errors in by_file.items():
            texts += list(errors)[:_MOST_SHOWN]
            texts += [f"{file}: and {len(errors) - _MOST_SHOWN} more errors"] * (len(errors) > _MOST_SHOWN)
        return "\n".join(texts)


class _Strict(Report):
    def add(self, error: SpecError) -> None:
        raise error


STRICT = _Strict()  # Raises the first error.


def run_for_user(work: Callable[[], int | None]) -> int:
    """Gives an exit status, and no traceback for what the user can mend."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a spec's text, in an ASCII locale.
    try:
        return work() or 0
    except UserError as error:
        print(error, file=sys.stderr)
    except OSError as error:
        print(f"error: {error.filename or 'cannot write the output'}: {error.strerror}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 1


def near_match(word: str, known: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word[:100], list(known), n=1)), None)


def choose_from(word: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not one of `known`."""
    names = list(known)
    if near := near_match(word, names):
        return f"Did you mean '{near}'?"
    return f"Choose from: {', '.join(names)}." if names else "There is none to choose from."
