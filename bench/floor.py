"""Counts the bytes that any implementation of a workload has to move."""

import math
from collections.abc import Collection, Mapping

import torch

from .tensors import reverse_axes, torch_dtype
from .workloads import Recipe, Workload

SECTOR = 32


def floor_bytes(workload: Workload, tensors: Mapping[str, torch.Tensor], in_place: Collection[str]) -> int:
    """Of `tensors`, only indices and conditions are read."""
    return sum(
        _needed_bytes(recipe, tensors) * (2 if name in in_place else 1)
        for name, recipe in workload.tensors.items()
    )


def _needed_bytes(recipe: Recipe, tensors: Mapping[str, torch.Tensor]) -> int:
    element = torch_dtype(recipe.dtype).itemsize
    mask = _needed_elements(recipe, tensors)
    if mask is None or 0 in recipe.shape:
        return int(math.prod(recipe.shape) * element)
    if recipe.column_major:
        return SECTOR * _count_sectors(reverse_axes(mask), recipe.shape[::-1], element)
    return SECTOR * _count_sectors(mask, recipe.shape, element)


def _needed_elements(recipe: Recipe, tensors: Mapping[str, torch.Tensor]) -> torch.Tensor | None:
    """Returns a mask of the tensor's rank that broadcasts to its shape, or None if all of it is needed."""
    rank = len(recipe.shape)
    if recipe.at:
        indices = tensors[recipe.at]
        if indices.dim() == rank > 1 and _has_batches(recipe, indices) and all(indices.stride()):
            mask = torch.zeros(recipe.shape, dtype=torch.bool, device=indices.device)
            return mask.scatter_(recipe.axis, indices.long(), True)
        indices = indices[tuple(slice(None if step else 1) for step in indices.stride())]
        mask = torch.zeros(recipe.shape[recipe.axis], dtype=torch.bool, device=indices.device)
        mask.index_fill_(0, indices.long().flatten(), True)
        return mask.view([-1 if axis == recipe.axis % rank else 1 for axis in range(rank)])
    if recipe.where:
        mask = tensors[recipe.where] != 0
    elif recipe.unless:
        mask = tensors[recipe.unless] == 0
    else:
        return None
    while mask.dim() > rank:
        mask = mask.any(0)
    mask = mask[(None,) * (rank - mask.dim())]
    for axis, size in enumerate(recipe.shape):
        if size == 1:
            mask = mask.any(axis, keepdim=True)
    return mask


def _has_batches(recipe: Recipe, indices: torch.Tensor) -> bool:
    """Whether the indices have all of the tensor's other axes."""
    axis = recipe.axis % len(recipe.shape)
    return all(size == recipe.shape[at] for at, size in enumerate(indices.shape) if at != axis)


def _count_sectors(mask: torch.Tensor, shape: tuple[int, ...], element: int) -> int:
    # The mask is constant over runs of inner axes, so one flag can stand for many elements of a large table.
    outer = max((axis + 1 for axis, size in enumerate(mask.shape) if size > 1), default=0)
    run = math.prod(shape[outer:]) * element
    unit = math.gcd(run, SECTOR)
    flags = mask.reshape(*mask.shape[:outer], 1).expand(*shape[:outer], run // unit).flatten()
    per_sector = SECTOR // unit
    flags = torch.cat([flags, flags.new_zeros(-len(flags) % per_sector)])
    return int(flags.view(-1, per_sector).any(1).count_nonzero())
