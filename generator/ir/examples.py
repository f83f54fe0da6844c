"""The examples of an op: values of its arguments, as the author wrote them."""

from dataclasses import dataclass, field

from ..errors import NOWHERE, SourceLocation


@dataclass(frozen=True)
class Numeral:
    text: str
    value: float = field(compare=False)  # As a float, NaN would differ from itself, and 0.0 equal -0.0.
    location: SourceLocation = field(default=NOWHERE, compare=False)


@dataclass(frozen=True)
class Nested:
    """Nested lists of numbers, in row-major order."""

    shape: tuple[int, ...]
    numerals: tuple[Numeral, ...]
    location: SourceLocation = field(default=NOWHERE, compare=False)


@dataclass(frozen=True)
class Example:
    values: dict[str, Nested]  # An output has the values that the formula must give.
    before: dict[str, Nested]  # The old contents of outputs.
    location: SourceLocation = field(default=NOWHERE, compare=False)
