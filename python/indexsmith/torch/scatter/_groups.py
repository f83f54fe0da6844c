"""The elements of a tensor in groups along one axis, and the library's reductions of each group."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from .._functional import call_shipped
from .utils import with_rank

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SUMMED = (torch.int32, torch.int64)  # The integers that the library sums as they are.


def in_python(function: _Function) -> _Function:
    """TorchScript calls it, and does not compile it. So the public functions can be scripted."""
    torch.jit.ignore(function)
    return function


class Groups(NamedTuple):
    index: Tensor  # It has the rank of the tensors that are reduced, and broadcasts to their shape.
    dim: int
    size: int
    is_checked: bool  # Otherwise an element with a bad index is in no group.

    @staticmethod
    def of(
        src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None, is_checked: bool = True
    ) -> "Groups":
        if not -src.dim() <= dim < src.dim():
            raise IndexError(f"dim is {dim}, but src has {src.dim()} axes")
        if out is not None:
            size = out.shape[dim]
        elif size is None:
            size = int(index.max()) + 1 if index.numel() else 0
        return Groups(with_rank(index, src.dim(), dim), dim % src.dim(), size, is_checked)

    def shape_for(self, src: Tensor) -> list[int]:
        return [self.size if axis == self.dim else length for axis, length in enumerate(src.shape)]

    def _run(self, op: str, src: Tensor, *rest: Any) -> Tensor:
        args = (src, self.dim, self.index.expand(src.shape), *rest)
        return (
            call_shipped(f"checked__{op}", self.size, *args) if self.is_checked else call_shipped(op, *args)
        )

    def sum(self, src: Tensor, start: Tensor | None = None) -> Tensor:
        dtype = src.dtype if src.is_floating_point() or src.dtype in _SUMMED else torch.int32
        return self._run("scatter_add", src.to(dtype), self._start(src, start, 0, dtype)).to(src.dtype)

    def product(self, src: Tensor, start: Tensor | None = None) -> Tensor:
        dtype = src.dtype if src.is_floating_point() else torch.int64
        # The gradient reads it, and the caller may write to it.
        old = self._start(src, start, 1, dtype).clone()
        return self._run("scatter_prod", src.to(dtype), old, None).to(src.dtype)

    def _start(self, src: Tensor, start: Tensor | None, identity: int, dtype: torch.dtype) -> Tensor:
        if start is None:
            return src.new_full((), identity, dtype=dtype).expand(self.shape_for(src))
        if start.dtype != src.dtype:
            raise RuntimeError(f"out is {start.dtype}, but src is {src.dtype}")
        return start.to(dtype)

    def counts(self, src: Tensor) -> Tensor:
        """They broadcast to the shape of a result."""
        shape = [
            src.shape[axis] if axis == self.dim else length for axis, length in enumerate(self.index.shape)
        ]
        return self._replace(is_checked=False).sum(self.index.new_ones((), dtype=torch.int64).expand(shape))

    def mean(self, src: Tensor, start: Tensor | None = None) -> Tensor:
        return divided(self.sum(src, start), self.counts(src))

    def top(self, src: Tensor, start: Tensor) -> Tensor:
        """The maximum of floats, with no position. It checks no index."""
        return self._replace(is_checked=False)._run("scatter_max", src, start, None)

    def extreme(self, src: Tensor, is_max: bool, start: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Also gives the position of the first, which gets the whole gradient; or else the axis's length."""
        if src.is_floating_point():
            keys = src.detach().to(torch.promote_types(src.dtype, torch.float32))
        else:
            keys = src.long()
        keys = keys if is_max else -keys if src.is_floating_point() else ~keys
        chosen = self._run("scatter_argmax", keys, self.size)
        values, is_found = call_shipped("gather", src, self.dim, chosen), chosen >= 0
        if start is not None:
            is_found = is_found & (values > start if is_max else values < start)
            values = torch.where(is_found, values, start)
        return values, torch.where(is_found, chosen, src.shape[self.dim])

    def spread(self, values: Tensor, length: int) -> Tensor:
        """Gives each of so many elements along the axis the value of its group."""
        shape = self._replace(size=length).shape_for(values)
        return call_shipped("gather", values, self.dim, self.index.expand(shape))


def divided(sums: Tensor, counts: Tensor) -> Tensor:
    """Integers round down."""
    counts = counts.clamp(min=1)
    if not sums.is_floating_point():
        return (sums // counts).to(sums.dtype)
    return (sums / counts.to(torch.promote_types(sums.dtype, torch.float32))).to(sums.dtype)


def written(out: Tensor | None, result: Tensor) -> Tensor:
    return result if out is None else out.copy_(result)
