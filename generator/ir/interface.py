"""What a caller sees of an op: its name, type variables, arguments and sizes."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TypeVar

from ..errors import NOWHERE, SourceLocation
from .arguments import Argument, Dim, Scalar, Tensor
from .dtypes import DTYPES, DType
from .expressions import Expr

_Kind = TypeVar("_Kind")


@dataclass(frozen=True, kw_only=True)
class Interface:
    name: str
    doc: str
    types: dict[str, tuple[DType, ...]]
    args: dict[str, Argument]
    sizes: dict[str, Dim]  # In order of first mention.
    # Of the sizes that follow from others: those of dims like `V // 32`, and those of axes with free names.
    rules: dict[str, Expr]
    bad_index: str | None
    properties: tuple[str, ...]
    gradient_of: str | None
    differentiable: tuple[str, ...] = ()
    packed: dict[str, DType] = field(default_factory=dict)  # Those that its declarations name.
    # Where each top-level key's value stands, if the op came from a file. Only messages use them.
    locations: dict[str, SourceLocation] = field(default_factory=dict, compare=False)

    def location(self, key: str) -> SourceLocation:
        return self.locations.get(key, NOWHERE)

    @property
    def file_name(self) -> str:
        return PurePath(self.location("op").file).name

    def args_of(self, kind: type[_Kind]) -> dict[str, _Kind]:
        return {name: arg for name, arg in self.args.items() if isinstance(arg, kind)}

    @property
    def accumulates(self) -> bool:
        return any("accumulable" in tensor.words for tensor in self.args_of(Tensor).values())

    @property
    def scalar_names(self) -> list[str]:
        """With the `accumulate` flag, in the order in which a launch holds them."""
        return [*self.args_of(Scalar), *(["accumulate"] if self.accumulates else [])]

    def dtypes_of(self, type_name: str) -> tuple[DType, ...]:
        return self.types.get(type_name) or (self.packed.get(type_name) or DTYPES[type_name],)
