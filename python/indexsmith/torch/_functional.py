"""Stand-ins for torch.nn.functional's embedding and embedding_bag."""

from typing import Any

import torch
from torch import Tensor

from ._ops import Path, load

_MODES = ("sum", "mean", "max")


def refuse_options(max_norm: float | None, scale_grad_by_freq: bool, sparse: bool) -> None:
    given = {"max_norm": max_norm is not None, "scale_grad_by_freq": scale_grad_by_freq, "sparse": sparse}
    for option, is_set in given.items():
        if is_set:
            raise NotImplementedError(
                f"indexsmith does not offer {option}; use PyTorch's own embedding for that"
            )


def check_mode(mode: str) -> None:
    if mode not in _MODES:
        raise ValueError(f"mode is '{mode}', but must be one of {', '.join(_MODES)}")


def padding_row(padding_idx: int | None, rows: int) -> int | None:
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise ValueError(f"padding_idx is {padding_idx}, but the table has {rows} rows")
    return padding_idx + rows if padding_idx is not None and padding_idx < 0 else padding_idx


def table_gradient(ctx: Any, grad: Tensor) -> Tensor:
    (indices,) = ctx.saved_tensors
    return load(ctx.library).embedding_backward(grad, indices, ctx.rows, ctx.padding_idx)


class _PaddedLookup(torch.autograd.Function):  # type: ignore[misc]
    """PyTorch reads the padding row like any other, and only keeps the gradient from it."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, indices: Tensor, padding_idx: int, library: Path) -> Tensor:
        ctx.save_for_backward(indices)
        ctx.rows, ctx.padding_idx, ctx.library = weight.shape[0], padding_idx, library
        return load(library).embedding(weight, indices)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        return table_gradient(ctx, grad), None, None, None


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
    *,
    library: Path = None,
) -> Tensor:
    refuse_options(max_norm, scale_grad_by_freq, sparse)
    if padding_idx is None:
        return load(library).embedding(weight, input)
    return _PaddedLookup.apply(weight, input, padding_row(padding_idx, weight.shape[0]), library)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
    *,
    library: Path = None,
) -> Tensor:
    refuse_options(max_norm, scale_grad_by_freq, sparse)
    check_mode(mode)
    ops, padding = load(library), padding_row(padding_idx, weight.shape[0])
    offsets = _all_offsets(input, offsets, include_last_offset)
    indices = input.reshape(-1).to(offsets.dtype)
    if per_sample_weights is not None:
        if mode != "sum":
            raise NotImplementedError(f"per_sample_weights needs mode 'sum', not '{mode}'")
        if per_sample_weights.shape != input.shape:
            raise ValueError(
                f"per_sample_weights has the shape {per_sample_weights.shape}, and input {input.shape}"
            )
        return ops.embedding_bag_weighted(weight, indices, offsets, per_sample_weights.reshape(-1), padding)
    if mode == "max":
        trains = torch.is_grad_enabled() and weight.requires_grad
        return ops.embedding_bag_max(weight, indices, offsets, padding, with_argmax=trains)[0]
    return (ops.embedding_bag_sum if mode == "sum" else ops.embedding_bag_mean)(
        weight, indices, offsets, padding
    )


def _all_offsets(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> Tensor:
    """With the end of the last bag, in the wider of the two index dtypes."""
    if input.is_nested:
        raise NotImplementedError("indexsmith does not take nested tensors; pass their values and offsets")
    if input.dim() == 2 and offsets is None:
        return torch.arange(input.shape[0] + 1, dtype=input.dtype, device=input.device) * input.shape[1]
    if input.dim() != 1 or offsets is None or offsets.dim() != 1:
        raise ValueError("input must be a matrix with no offsets, or a vector with a vector of offsets")
    offsets = offsets.to(torch.promote_types(input.dtype, offsets.dtype))
    return offsets if include_last_offset else torch.cat([offsets, offsets.new_full((1,), input.shape[0])])
