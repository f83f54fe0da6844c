"""The functions that are made of several reductions."""

import torch
from torch import Tensor

from ._groups import Groups, in_python, written

_STD_EPSILON = 1e-6  # torch_scatter adds it to each count.


def _require_floats(name: str, src: Tensor) -> None:
    if not src.is_floating_point():
        raise ValueError(f"{name} takes floats, not {src.dtype}")


def _shift(groups: Groups, src: Tensor, start: Tensor | None = None) -> Tensor:
    """Each group's maximum, or 0 if that is not finite. No result depends on it, so it has no gradient."""
    lowest = src.new_full((), -torch.inf).expand(groups.shape_for(src)) if start is None else start
    return groups.top(src.detach(), lowest.detach()).nan_to_num(0, 0, 0)


@in_python
def _softmax(src: Tensor, index: Tensor, dim: int, size: int | None, log_epsilon: float | None) -> Tensor:
    _require_floats("scatter_softmax" if log_epsilon is None else "scatter_log_softmax", src)
    groups, length = Groups.of(src, index, dim, None, size), src.shape[dim]
    shifted = src - groups.spread(_shift(groups, src), length)
    powers = shifted.exp()
    if log_epsilon is None:
        return powers / groups.spread(groups.sum(powers), length)
    return shifted - groups.spread((groups.sum(powers) + log_epsilon).log(), length)


@in_python
def _logsumexp(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None, eps: float
) -> Tensor:
    _require_floats("scatter_logsumexp", src)
    groups = Groups.of(src, index, dim, out, size)
    shift = _shift(groups, src, out)
    powers = (src - groups.spread(shift, src.shape[dim])).exp()
    total = groups.sum(powers, None if out is None else (out - shift).exp())
    is_empty = total == 0
    result = (total.masked_fill(is_empty, 1) + eps).log() + shift
    return written(out, result.masked_fill(is_empty, 0 if out is None else -torch.inf))


@in_python
def _std(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None, unbiased: bool
) -> Tensor:
    groups = Groups.of(src, index, dim, out, size)
    values = src if src.is_floating_point() else src.to(torch.get_default_dtype())
    deviations = values - groups.spread(groups.mean(values), src.shape[dim])
    squares = written(out, groups.sum(deviations * deviations, out))
    counts = (
        (groups.counts(src) - int(unbiased)).clamp(min=1).to(torch.promote_types(values.dtype, torch.float32))
    )
    is_flat = squares == 0  # The root has no slope there, so the gradient is 0, as that of torch.std is.
    roots = (squares.masked_fill(is_flat, 1) / (counts + _STD_EPSILON)).sqrt()
    return roots.masked_fill(is_flat, 0).to(values.dtype)


def scatter_softmax(src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None) -> Tensor:
    return _softmax(src, index, dim, dim_size, None)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    return _softmax(src, index, dim, dim_size, eps)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """An empty group gives 0, unless `out` is given. Each element of that counts as a term."""
    return _logsumexp(src, index, dim, out, dim_size, eps)


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """The squares of the deviations are added to `out`, if that is given."""
    return _std(src, index, dim, out, dim_size, unbiased)
