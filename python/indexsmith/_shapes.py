"""Works out the shapes of an op's outputs from its declarations. The library checks the rest."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ._registry import Parameter

Shape = tuple[Any, ...]  # Of ints, or of a compiler's symbols for them.
Sizes = dict[str, Shape]


class Dim(NamedTuple):
    size: str  # Empty for a plain number.
    extra: int
    variadic: bool


def read_dims(declaration: str) -> tuple[Dim, ...]:
    parts = re.findall(
        r"(?=\w)([A-Z]\w*)?(\.\.\.)?(?: \+ )?(\d+)?", declaration.partition("[")[2].partition("]")[0]
    )
    return tuple(Dim(size, int(extra or 0), bool(dots)) for size, dots, extra in parts)


def named_size(parameter: Parameter) -> str:
    """The V of position(V), or the S of size(S)."""
    return parameter.declaration.partition("(")[2].rstrip(")")


class Shapes:
    def __init__(self, op: str, parameters: Sequence[Parameter]) -> None:
        self._op = op
        tensors = [parameter for parameter in parameters if parameter.kind == "tensor"]
        self.dims = {tensor.name: read_dims(tensor.declaration) for tensor in tensors}
        self._broadcast = {tensor.name for tensor in tensors if "broadcast" in tensor.flags}
        fixing = [
            self.dims[tensor.name] for tensor in tensors if not tensor.flags & {"broadcast", "optional"}
        ]
        self._around: dict[
            str, tuple[Sequence[Dim], Sequence[Dim]]
        ] = {}  # The dims before and after each position.
        for position in (parameter for parameter in parameters if parameter.kind == "position"):
            dim = Dim(named_size(position), 0, False)
            dims = next(dims for dims in fixing if dim in dims)
            self._around[position.name] = dims[: dims.index(dim)], dims[dims.index(dim) + 1 :]

    def solve(self, shapes: Mapping[str, Shape], values: Mapping[str, Any], given: Sizes) -> Sizes:
        """`values` holds the positions. Sizes that nothing fixes are left out."""
        ranks = self._ranks(shapes, values, {size: len(shape) for size, shape in given.items()})
        sizes = dict(given)
        stretched: Sizes = {}
        for name, shape in shapes.items():
            counts = [ranks[dim.size] if dim.variadic else 1 for dim in self.dims[name]]
            missing = sum(counts) - len(shape)
            if min(counts, default=0) < 0 or missing < 0 or (missing and name not in self._broadcast):
                raise ValueError(
                    f"{self._op}: {name} has the shape {list(shape)}, whose rank does not fit the others"
                )
            rest = (1,) * missing + tuple(shape)
            for dim, count in zip(self.dims[name], counts, strict=True):
                part = tuple(extent - dim.extra for extent in rest[:count]) if dim.extra else rest[:count]
                rest = rest[count:]
                if name not in self._broadcast:
                    sizes.setdefault(dim.size, part)
                else:
                    pairs = zip(stretched.get(dim.size, part), part, strict=True)
                    stretched[dim.size] = tuple(new if old == 1 else old for old, new in pairs)
        return stretched | sizes

    def shape_of(self, name: str, sizes: Sizes) -> Shape:
        dims = self.dims[name]
        shape = tuple(
            extent + dim.extra for dim in dims for extent in (sizes[dim.size] if dim.size else (0,))
        )
        if any(isinstance(extent, int) and extent < 0 for extent in shape):
            raise ValueError(f"{self._op}: {name} would have the shape {list(shape)}")
        return shape

    def _ranks(
        self, shapes: Mapping[str, Shape], values: Mapping[str, Any], ranks: dict[str, int]
    ) -> dict[str, int]:
        totals: list[tuple[Sequence[Dim], int]] = [
            (self.dims[name], len(shape)) for name, shape in shapes.items() if name not in self._broadcast
        ]
        for name, (before, after) in self._around.items():
            totals.append((before, values[name]) if values[name] >= 0 else (after, -1 - values[name]))
        # What is still unknown after those takes the rank of the broadcast input with the most axes.
        widest = sorted(self._broadcast & shapes.keys(), key=lambda name: (-len(shapes[name]), name))
        totals += [(self.dims[name], len(shapes[name])) for name in widest]
        while True:
            for dims, total in totals:
                unknown = [dim.size for dim in dims if dim.variadic and dim.size not in ranks]
                if len(unknown) == 1:
                    ranks[unknown[0]] = total - sum(
                        ranks.get(d.size, 1) for d in dims if d.size != unknown[0]
                    )
                    break
            else:
                break
        for name in shapes:
            if any(dim.variadic and dim.size not in ranks for dim in self.dims[name]):
                raise ValueError(
                    f"{self._op}: its inputs do not tell the ranks within {name}; pass the outputs too"
                )
        for name in self._around:
            if min(ranks.values(), default=0) < 0:
                raise ValueError(f"{self._op}: {name} is {values[name]}, which is no axis of these tensors")
        return ranks
