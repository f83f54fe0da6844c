"""Reductions and gathers by a sorted index (COO) or by offsets (CSR), along the last axis of those."""

import torch
from torch import Tensor

from .._functional import call_shipped
from ._groups import Groups, in_python, written

_REDUCERS = ("sum", "add", "mean", "min", "max")


def _by_index(src: Tensor, index: Tensor, out: Tensor | None, size: int | None) -> Groups:
    return Groups.of(src, index, index.dim() - 1, out, size, is_checked=False)


def _by_offsets(src: Tensor, indptr: Tensor, length: int) -> Groups:
    """An element that lies in no segment gets a bad index."""
    positions = torch.arange(length, dtype=indptr.dtype, device=indptr.device).expand(
        *indptr.shape[:-1], length
    )
    index = torch.searchsorted(indptr.contiguous(), positions.contiguous(), right=True) - 1
    return _by_index(src, index, None, max(indptr.shape[-1] - 1, 0))


def _has_own_op(src: Tensor, index: Tensor, reduce: str) -> bool:
    """Those need no sort."""
    if reduce not in _REDUCERS:
        raise ValueError(f"reduce is '{reduce}', but must be one of {', '.join(_REDUCERS)}")
    return bool(index.dim() == 1 and len(index) and src.is_floating_point() and reduce not in ("min", "max"))


def _reduced(groups: Groups, src: Tensor, start: Tensor | None, reduce: str) -> Tensor:
    if reduce in ("min", "max"):
        return groups.extreme(src, reduce == "max", start)[0]
    return groups.mean(src, start) if reduce == "mean" else groups.sum(src, start)


@in_python
def _reduce_coo(src: Tensor, index: Tensor, out: Tensor | None, size: int | None, reduce: str) -> Tensor:
    groups = _by_index(src, index, out, size)
    if _has_own_op(src, index, reduce) and out is None and len(index) == len(src):
        return call_shipped("segment_mean" if reduce == "mean" else "segment_sum", src, index, groups.size)
    return written(out, _reduced(groups, src, out, reduce))


@in_python
def _reduce_csr(src: Tensor, indptr: Tensor, out: Tensor | None, reduce: str) -> Tensor:
    if _has_own_op(src, indptr, reduce):
        return written(out, call_shipped("csr_mean" if reduce == "mean" else "csr_sum", src, indptr))
    return written(out, _reduced(_by_offsets(src, indptr, src.shape[indptr.dim() - 1]), src, None, reduce))


@in_python
def _extreme_coo(
    src: Tensor, index: Tensor, out: Tensor | None, size: int | None, is_max: bool
) -> tuple[Tensor, Tensor]:
    values, positions = _by_index(src, index, out, size).extreme(src, is_max, out)
    return written(out, values), positions


@in_python
def _extreme_csr(src: Tensor, indptr: Tensor, out: Tensor | None, is_max: bool) -> tuple[Tensor, Tensor]:
    values, positions = _by_offsets(src, indptr, src.shape[indptr.dim() - 1]).extreme(src, is_max)
    return written(out, values), positions


@in_python
def _gather_coo(src: Tensor, index: Tensor, out: Tensor | None) -> Tensor:
    return written(out, _by_index(src, index, src, None).spread(src, index.shape[-1]))


@in_python
def _gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None) -> Tensor:
    if out is not None:
        length = out.shape[indptr.dim() - 1]
    else:
        length = int(indptr[..., -1].max()) if indptr.numel() else 0
    groups = _by_offsets(src, indptr, length)
    values = groups.spread(src, length)
    return (
        values
        if out is None
        else out.copy_(values.where((groups.index >= 0) & (groups.index < groups.size), out))
    )


def segment_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """It starts from `out`, if that is given."""
    return _reduce_coo(src, index, out, dim_size, reduce)


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    return _reduce_coo(src, index, out, dim_size, "sum")


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    return _reduce_coo(src, index, out, dim_size, "mean")


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    return _extreme_coo(src, index, out, dim_size, False)


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    return _extreme_coo(src, index, out, dim_size, True)


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    return _gather_coo(src, index, out)


def segment_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum") -> Tensor:
    """It overwrites `out`, if that is given."""
    return _reduce_csr(src, indptr, out, reduce)


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    return _reduce_csr(src, indptr, out, "sum")


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    return _reduce_csr(src, indptr, out, "mean")


def segment_min_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    return _extreme_csr(src, indptr, out, False)


def segment_max_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    return _extreme_csr(src, indptr, out, True)


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    return _gather_csr(src, indptr, out)


segment_add_coo, segment_add_csr = segment_sum_coo, segment_sum_csr
