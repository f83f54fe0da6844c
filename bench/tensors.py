"""Draws a workload's tensors, on the device that will use them."""

import math
import zlib

import torch

from indexsmith._abi import DTYPES

from .peers.eager import eager_result
from .workloads import Recipe, Workload


def torch_dtype(name: str) -> torch.dtype:
    return getattr(torch, DTYPES[name][2])


def draw_tensors(workload: Workload, device: str) -> dict[str, torch.Tensor]:
    """The seed comes from the name, so a workload has the same data whatever ran before it."""
    torch.manual_seed(zlib.crc32(workload.name.encode()))
    tensors = {name: draw_tensor(recipe, device) for name, recipe in workload.tensors.items()}
    for name, recipe in workload.tensors.items():
        if recipe.result_of:
            tensors[name] = eager_result(recipe.result_of, tensors)
    for owner in {recipe.beside for recipe in workload.tensors.values() if recipe.beside}:
        names = [owner, *(name for name, recipe in workload.tensors.items() if recipe.beside == owner)]
        tensors |= zip(names, _interleave([tensors[name] for name in names]), strict=True)
    return tensors


def _interleave(tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    """Gives views of one table, each of whose rows holds a row of every tensor."""
    rows = [tensor.view(len(tensor), -1).view(torch.uint8) for tensor in tensors]
    parts = torch.cat(rows, 1).split([row.shape[1] for row in rows], 1)
    return [part.view(old.dtype).view(old.shape) for part, old in zip(parts, tensors, strict=True)]


def draw_tensor(recipe: Recipe, device: str) -> torch.Tensor:
    dtype = torch_dtype(recipe.dtype)
    count = math.prod(recipe.shape)
    if recipe.terms is not None:
        owners = draw_indices(recipe.draw, recipe.terms, count - 1, device).sort().values
        flat = torch.searchsorted(owners, torch.arange(count, device=device))
    elif recipe.draw == "triangle":
        flat = torch.ones(recipe.shape, device=device).triu(1).flatten()
    elif recipe.below is not None and recipe.draw == "distinct":
        flat = _draw_distinct(recipe.shape, recipe.axis, recipe.below, device).flatten()
    elif recipe.below is not None:
        flat = draw_indices(recipe.draw, count, recipe.below, device)
        flat = flat.sort().values if recipe.sorted else flat
    elif dtype.is_floating_point:
        flat = torch.randn(count, dtype=dtype if dtype.itemsize > 1 else torch.float16, device=device)
    else:
        flat = torch.randint(2 if dtype == torch.bool else 100, (count,), dtype=torch.uint8, device=device)
    flat = flat.to(dtype)
    tensor = reverse_axes(flat.view(recipe.shape[::-1])) if recipe.column_major else flat.view(recipe.shape)
    return tensor.expand(recipe.expanded or recipe.shape)


def reverse_axes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.permute(tuple(reversed(range(tensor.dim()))))


def _draw_distinct(shape: tuple[int, ...], axis: int, below: int, device: str) -> torch.Tensor:
    keys = torch.rand((*shape[:axis], *shape[axis + 1 :], below), device=device)
    return keys.topk(shape[axis]).indices.movedim(-1, axis).contiguous()


def draw_indices(draw: str, count: int, below: int, device: str) -> torch.Tensor:
    if draw == "uniform":
        return torch.randint(below, (count,), device=device)
    if draw == "single":
        return torch.randint(below, (1,), device=device).repeat(count)
    if draw == "permutation":
        return torch.randperm(count, device=device) % below
    if draw == "fixed":
        return torch.arange(count, device=device) * below // max(count, 1)
    exponent = float(draw.removeprefix("zipf "))
    totals = torch.arange(1, below + 1, dtype=torch.float64, device=device).pow(-exponent).cumsum(0)
    points = torch.rand(count, dtype=torch.float64, device=device) * totals[-1]
    ranks = torch.searchsorted(totals, points).clamp(max=below - 1)
    return torch.randperm(below, device=device)[ranks]
