"""Stand-ins for torch.nn.functional's embedding and embedding_bag, with the same types of error."""

from typing import Any

import torch
from torch import Tensor

from ._kernels import require_one_device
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


def padding_row(padding_idx: int | None, rows: int, error: type[Exception] = AssertionError) -> int | None:
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise error(f"padding_idx is {padding_idx}, but the table has {rows} rows")
    return padding_idx + rows if padding_idx is not None and padding_idx < 0 else padding_idx


def require_tensors(name: str, *values: Any) -> None:
    for value in values:
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} takes tensors, not {type(value).__name__}")
    require_one_device(name, *values, error=RuntimeError)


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
    return look_up(load(library), input, weight, padding_idx)


def look_up(ops: Any, input: Tensor, weight: Tensor, padding_idx: int | None) -> Tensor:
    return ops.checked__embedding(weight, input, _check_lookup(input, weight, padding_idx))


@torch.fx.wrap  # type: ignore[untyped-decorator]
def _check_lookup(input: Tensor, weight: Tensor, padding_idx: int | None) -> int | None:
    """Gives the padding row. torch.fx records this as one call, since it cannot trace the tests."""
    require_tensors("embedding", input, weight)
    if weight.dim() != 2:
        raise RuntimeError(f"weight must have 2 axes, not {weight.dim()}")
    return padding_row(padding_idx, weight.shape[0])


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
    return pool_bags(
        load(library), input, weight, offsets, mode, per_sample_weights, include_last_offset, padding_idx
    )


def pool_bags(
    ops: Any,
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None,
    mode: str,
    scale: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
) -> Tensor:
    check_mode(mode)
    require_tensors(
        "embedding_bag", input, weight, *[value for value in (offsets, scale) if value is not None]
    )
    if weight.dim() != 2:
        raise ValueError(f"weight must have 2 axes, not {weight.dim()}")
    bounds = _all_offsets(input, offsets, include_last_offset)
    padding = padding_row(padding_idx, weight.shape[0], RuntimeError)
    given = None if offsets is None else bool(include_last_offset)
    bags = given, weight, input.reshape(-1).to(bounds.dtype), bounds
    if scale is not None:
        if scale.shape != input.shape:
            raise ValueError(f"per_sample_weights has the shape {scale.shape}, and input {input.shape}")
        if mode != "sum":
            raise NotImplementedError(f"per_sample_weights needs mode 'sum', not '{mode}'")
        return ops.checked__embedding_bag_weighted(*bags, scale.reshape(-1), padding)
    if mode == "max":
        # An exported program may be trained, whatever held when it was traced.
        trains = (torch.is_grad_enabled() and weight.requires_grad) or torch.compiler.is_exporting()
        return ops.checked__embedding_bag_max(*bags, padding, with_argmax=trains)[0]
    return (ops.checked__embedding_bag_sum if mode == "sum" else ops.checked__embedding_bag_mean)(
        *bags, padding
    )


def _all_offsets(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> Tensor:
    """With the end of the last bag, in the wider of the two index dtypes."""
    if input.is_nested:
        raise NotImplementedError("indexsmith does not take nested tensors; pass their values and offsets")
    if input.dim() == 2 and offsets is None:
        return torch.arange(input.shape[0] + 1, dtype=input.dtype, device=input.device) * input.shape[1]
    if input.dim() != 1 or offsets is None or offsets.dim() != 1:
        raise ValueError("input must be a matrix with no offsets, or a vector with a vector of offsets")
    if include_last_offset and offsets.shape[0] == 0:
        raise RuntimeError("include_last_offset needs at least one offset")
    offsets = offsets.to(torch.promote_types(input.dtype, offsets.dtype))
    return offsets if include_last_offset else torch.cat([offsets, offsets.new_full((1,), input.shape[0])])
