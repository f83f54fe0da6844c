"""Draws a workload's tensors, on the device that will use them."""

import math
import zlib

import torch

from indexsmith._abi import DTYPES

from .workloads import Recipe, Workload


def torch_dtype(name: str) -> torch.dtype:
    return getattr(torch, DTYPES[name][2])


def draw_tensors(workload: Workload, device: str) -> dict[str, torch.Tensor]:
    """The seed comes from the name, so a workload has the same data whatever ran before it."""
    torch.manual_seed(zlib.crc32(workload.name.encode()))
    return {name: draw_tensor(recipe, device) for name, recipe in workload.tensors.items()}


def draw_tensor(recipe: Recipe, device: str) -> torch.Tensor:
    dtype = torch_dtype(recipe.dtype)
    count = math.prod(recipe.shape)
    if recipe.terms is not None:
        owners = _draw_indices(recipe.draw, recipe.terms, count - 1, device).sort().values
        flat = torch.searchsorted(owners, torch.arange(count, device=device))
    elif recipe.below is not None:
        flat = _draw_indices(recipe.draw, count, recipe.below, device)
        flat = flat.sort().values if recipe.sorted else flat
    elif dtype.is_floating_point:
        flat = torch.randn(count, dtype=dtype if dtype.itemsize > 1 else torch.float16, device=device)
    else:
        flat = torch.randint(2 if dtype == torch.bool else 100, (count,), dtype=torch.uint8, device=device)
    if recipe.column_major:
        return reverse_axes(flat.to(dtype).view(recipe.shape[::-1]))
    return flat.to(dtype).view(recipe.shape)


def reverse_axes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.permute(tuple(reversed(range(tensor.dim()))))


def _draw_indices(draw: str, count: int, below: int, device: str) -> torch.Tensor:
    if draw == "uniform":
        return torch.randint(below, (count,), device=device)
    if draw == "single":
        return torch.randint(below, (1,), device=device).repeat(count)
    if draw == "fixed":
        return torch.arange(count, device=device) * below // max(count, 1)
    exponent = float(draw.removeprefix("zipf "))
    totals = torch.arange(1, below + 1, dtype=torch.float64, device=device).pow(-exponent).cumsum(0)
    points = torch.rand(count, dtype=torch.float64, device=device) * totals[-1]
    ranks = torch.searchsorted(totals, points).clamp(max=below - 1)
    return torch.randperm(below, device=device)[ranks]
