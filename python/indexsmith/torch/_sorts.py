"""Sorts that are kept beside their ids, so that no reduction by those ids sorts them again."""

import ctypes
import weakref
from typing import Any

import torch
from torch import Tensor

from .. import _abi
from .._arrays import ON_CPU
from .._extension import describe, kept_sorts
from .._function import shipped_function
from .._status import check


class _KeptSort:
    def __init__(self, owner: Tensor, sort: _abi.KeptSort, pairs: Tensor) -> None:
        address = sort.ids.data
        self.sort, self._pairs, self._state = sort, pairs, _state_of(owner)
        self._owner = weakref.ref(owner, lambda _: kept_sorts.pop(address, None))

    def __call__(self) -> bytes | None:
        owner = self._owner()
        return bytes(self.sort) if owner is not None and _state_of(owner) == self._state else None


def _state_of(tensor: Tensor) -> tuple[int, int]:
    return tensor._version, tensor.data_ptr()


def has_kept_sort(ids: Tensor, segments: int) -> bool:
    kept: Any = kept_sorts.get(ids.data_ptr())
    if not kept or not kept():
        return False
    own = kept.sort.ids
    return (own.shape[0], own.strides[0], kept.sort.segments) == (len(ids), ids.stride(0), segments)


def keep_sort(ids: Tensor, segments: int) -> Tensor:
    """Sorts a vector of ids now, and returns it. Ops that reduce by it into `segments` rows use that sort.

    So do their gradients. It lasts until the ids, or the tensor that they view, are changed or freed.
    """
    if not isinstance(ids, Tensor):
        raise TypeError(f"keep_sort takes a PyTorch tensor, not {type(ids).__name__}")
    if segments < 0:
        raise ValueError(f"keep_sort cannot sort into {segments} segments")
    if ids.dim() != 1:
        raise ValueError(f"keep_sort takes a vector of ids, not a tensor of {ids.dim()} axes")
    if ids.is_inference():
        raise ValueError(
            "keep_sort cannot tell when an inference tensor changes; clone it outside inference mode"
        )
    if len(ids) and not has_kept_sort(ids, segments):
        pairs = ids.new_empty(len(ids), dtype=torch.int64)
        view = _abi.Tensor(ids.data_ptr(), describe(ids).dtype, 1, (len(ids),), (ids.stride(0),))
        sort = _abi.KeptSort(view, segments, False, pairs.data_ptr())
        _fill(sort, ids)
        kept_sorts[ids.data_ptr()] = _KeptSort(ids if ids._base is None else ids._base, sort, pairs)
    return ids


def _fill(sort: _abi.KeptSort, ids: Tensor) -> None:
    # Any library for the device has the sort, and this one is small.
    op = shipped_function("one_hot")._load()
    gpu = ids.get_device() if ids.is_cuda else ON_CPU
    dll = (op._runner(op, frozenset(), gpu) if op._runner else op)._dll
    context, size = _abi.Context(threads=torch.get_num_threads()), ctypes.c_size_t()
    if ids.is_cuda:
        context.device = _abi.DEVICES.index("cuda")
        context.stream = torch.cuda.current_stream(gpu).cuda_stream
    with torch.cuda.device(gpu):  # It does nothing for a negative number.
        check(dll, dll.ixs_kept_sort_workspace_size(context, sort, size))
        workspace = ids.new_empty(size.value, dtype=torch.uint8)
        context.workspace, context.workspace_size = workspace.data_ptr(), size.value
        check(dll, dll.ixs_kept_sort_fill(context, sort))
