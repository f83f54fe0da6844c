"""An op's arguments. Each prints as its declaration in a spec."""

from dataclasses import dataclass, field

from ..errors import SourceLocation

MAX_RANK = 8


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
    location: SourceLocation = field(compare=False)


@dataclass(frozen=True)
class Tensor(Named):
    type: str  # A type variable or a dtype; empty for a temporary.
    dims: tuple[Dim, ...]
    words: tuple[str, ...] = ()
    is_written: bool = field(default=False, compare=False)  # Known once the formula has been read.

    def __str__(self) -> str:
        return " ".join([f"{self.type}[{', '.join(map(str, self.dims))}]", *self.words])

    @property
    def fixes_sizes(self) -> bool:
        """An optional input does, since each output that needs its sizes needs it; see needs.py."""
        return "broadcast" not in self.words and not ("optional" in self.words and self.is_written)


@dataclass(frozen=True)
class Scalar(Named):
    type: str
    default: float | None = field(default=None, compare=False)
    optional: bool = False
    default_text: str = field(init=False)  # As a float, NaN would differ from itself, and 0.0 equal -0.0.

    def __post_init__(self) -> None:
        object.__setattr__(self, "default_text", "" if self.default is None else f" = {self.default}")

    def __str__(self) -> str:
        return f"{'optional ' if self.optional else ''}{self.type}{self.default_text}"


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
