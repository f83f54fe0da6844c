"""Stand-ins for torch.nn.functional's embedding and embedding_bag, with the same types of error."""

import os
from typing import Any

import torch
from torch import Tensor

from ._eager import eager
from ._kernels import require_one_device
from ._namespaces import NAMESPACES, call
from ._ops import Path, namespace_of_file, stamp_of
from ._sparse import SparseGradient, count_terms

_MODES = ("sum", "mean", "max")
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_MOVED = (
    *(torch.bool, torch.int8, torch.uint8, torch.int16, torch.uint16, torch.int32, torch.uint32),
    *(torch.int64, torch.uint64, torch.float8_e4m3fn, torch.float8_e5m2),
)

Build = tuple[str | None, str]  # A library's path, and the stamp of its file.


def build_at(library: Path) -> Build:
    path = None if library is None else os.fspath(library)
    return path, stamp_of(path)


def call_shipped(name: str, *args: Any) -> Any:
    """Runs a custom op of the library at hand, or else builds it on demand."""
    return call(namespace_of_file(*build_at(None)), name, *args)


def refuse_options(max_norm: float | None, scale_grad_by_freq: bool) -> None:
    given = {"max_norm": max_norm is not None, "scale_grad_by_freq": scale_grad_by_freq}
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
    refuse_options(max_norm, scale_grad_by_freq)
    return look_up(build_at(library), input, weight, padding_idx, sparse)


@torch.fx.wrap  # type: ignore[untyped-decorator]
def look_up(build: Build, input: Tensor, weight: Tensor, padding_idx: int | None, sparse: bool) -> Tensor:
    """torch.fx records this as one call, since it cannot trace the tests."""
    require_tensors("embedding", input, weight)
    if weight.dim() != 2:
        raise RuntimeError(f"weight must have 2 axes, not {weight.dim()}")
    padding = None if padding_idx is None else padding_row(padding_idx, weight.shape[0])
    if sparse and _takes_sparse_gradient(weight):
        out = look_up(build, input, weight.detach(), padding, False)
        return _with_sparse_gradient(build, "embedding", out, weight, padding, input, None, None, None)
    if type(weight) is not torch.nn.Parameter and hasattr(weight, "placements"):
        from ._distributed import look_up_distributed

        return look_up_distributed(namespace_of_file(*build), input, weight, padding)
    return look_up_local(namespace_of_file(*build), input, weight, padding)


def _is_trained(weight: Tensor) -> bool:
    return bool(torch.is_grad_enabled() and weight.requires_grad)


def _is_recorded() -> bool:
    """An exported or traced program may be trained, whatever held when it was recorded."""
    return bool(torch.compiler.is_exporting() or torch.jit.is_tracing())


def _takes_sparse_gradient(weight: Tensor) -> bool:
    """A recorded program would lose it, and so gets the dense one. torch.compile can break its graph."""
    return _is_trained(weight) and (torch.compiler.is_dynamo_compiling() or not _is_recorded())


@eager
def _with_sparse_gradient(build: Build, name: str, out: Tensor, weight: Tensor, *others: Any) -> Tensor:
    if hasattr(weight, "placements") or weight.dtype not in _FLOATS:
        raise NotImplementedError("sparse gradients need a table of floats that is not distributed")
    op = NAMESPACES[namespace_of_file(*build)]._find(f"{name}_sparse_gradient")
    if not op:
        raise AttributeError(f"the library has no op for '{name}_sparse_gradient'")
    return SparseGradient.apply(out, weight, op, *others)


def look_up_local(namespace: str, input: Tensor, weight: Tensor, padding: int | None) -> Tensor:
    if weight.dtype in _FLOATS:
        return call(namespace, "checked__embedding", weight, input, padding)
    if weight.is_complex():
        parts = look_up_local(namespace, input, torch.view_as_real(weight.resolve_conj()).flatten(1), padding)
        return torch.view_as_complex(parts.unflatten(-1, (weight.shape[1], 2)))
    if weight.dtype in _MOVED:
        return call(namespace, "checked__rows", weight, 0, input)
    return torch.nn.functional.embedding(input, weight, padding)  # The library has no such dtype.


def row_in_shard(row: int | None, first_row: int, weight: Tensor) -> int | None:
    return row - first_row if row is not None and 0 <= row - first_row < weight.shape[0] else None


def look_up_shard(
    namespace: str, input: Tensor, weight: Tensor, padding: int | None, first_row: int, rows: int, group: str
) -> Tensor:
    """`weight` holds the table's rows from `first_row` on, and the other ranks of the group hold the rest."""
    if input.is_floating_point() or input.is_complex() or input.dtype == torch.bool:
        raise RuntimeError(f"indices must be integers, not {input.dtype}")
    own = row_in_shard(padding, first_row, weight)
    return call(namespace, "checked__shard", first_row, rows, group, weight, input.long() - first_row, own)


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
    refuse_options(max_norm, scale_grad_by_freq)
    return pool_bags(
        build_at(library),
        input,
        weight,
        offsets,
        mode,
        per_sample_weights,
        include_last_offset,
        padding_idx,
        sparse,
    )


@torch.fx.wrap  # type: ignore[untyped-decorator]
def pool_bags(
    build: Build,
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None,
    mode: str,
    scale: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
    sparse: bool,
) -> Tensor:
    check_mode(mode)
    require_tensors(
        "embedding_bag", input, weight, *[value for value in (offsets, scale) if value is not None]
    )
    if weight.dim() != 2:
        raise ValueError(f"weight must have 2 axes, not {weight.dim()}")
    bounds = _all_offsets(input, offsets, include_last_offset)
    padding = padding_row(padding_idx, weight.shape[0], RuntimeError)
    if sparse and mode == "max":
        raise ValueError("mode 'max' has no sparse gradient")
    if sparse and _takes_sparse_gradient(weight):
        out = pool_bags(
            build, input, weight.detach(), offsets, mode, scale, include_last_offset, padding, False
        )
        ids, scale = input.reshape(-1).to(bounds.dtype), None if scale is None else scale.detach().reshape(-1)
        counts = count_terms(ids, bounds, padding) if mode == "mean" else None
        return _with_sparse_gradient(build, "embedding_bag", out, weight, padding, ids, bounds, scale, counts)
    given = None if offsets is None else bool(include_last_offset)
    namespace = namespace_of_file(*build)
    bags = given, weight, input.reshape(-1).to(bounds.dtype), bounds
    if scale is not None:
        if scale.shape != input.shape:
            raise ValueError(f"per_sample_weights has the shape {scale.shape}, and input {input.shape}")
        if mode != "sum":
            raise NotImplementedError(f"per_sample_weights needs mode 'sum', not '{mode}'")
        return call(namespace, "checked__embedding_bag_weighted", *bags, scale.reshape(-1), padding)
    if mode == "max":
        trains = _is_trained(weight) or _is_recorded()
        return call(namespace, "checked__embedding_bag_max", *bags, padding, trains)[0]
    return call(namespace, f"checked__embedding_bag_{mode}", *bags, padding)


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
