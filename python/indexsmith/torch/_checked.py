"""The custom ops behind the stand-ins: each runs one of the library's, and raises where PyTorch would.

The checks and the padding rule are inside the op, so that they survive compilation and export.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from .._extension import describe
from .._faults import Check, checking_indices, raise_deferred
from .._function import shipped_function
from .._op import Op
from ._derivatives import Derivatives
from ._kernels import run

_FIRST_OFFSET = Check(RuntimeError, "embedding_bag: offsets[0] must be 0")
_LAST_OFFSET = Check(RuntimeError, "embedding_bag: offsets[-1] must not exceed the length of input")


def _lookup(op: Op, weight: Tensor, indices: Tensor, padding_idx: int | None = None) -> Tensor:
    """PyTorch reads the padding row like any other, so only the gradient gets `padding_idx`."""
    raise_deferred()
    check = Check(IndexError if weight.numel() else RuntimeError, op.name)
    return run(op, {"weight": weight, "indices": indices}, check)


def _rows(op: Op, src: Tensor, axis: int, indices: Tensor) -> Tensor:
    """A lookup in a table of a dtype that has no gradient."""
    raise_deferred()
    check = Check(IndexError if src.numel() else RuntimeError, "embedding")
    return run(op, {"src": src, "axis": axis, "indices": indices}, check)


def _bags(op: Op, include_last_offset: bool | None, *args: Any) -> Any:
    """`offsets` always has the end of the last bag. The flag is None where the user gave no offsets."""
    raise_deferred()
    values = dict(zip(op._signature.names, args, strict=False))
    indices, offsets = values["indices"], values["offsets"]
    for tensor in (indices, offsets):
        describe(tensor)  # PyTorch would crash in reading a storage that has shrunk.
    if include_last_offset is not None and (given := offsets.shape[0] - (not include_last_offset)):
        _require_at_most(op, values, 0, 0, _FIRST_OFFSET)
        # Otherwise that length comes next in `offsets`, and a GPU finds the decrease with no further call.
        if include_last_offset or offsets.is_cpu:
            _require_at_most(op, values, given - 1, indices.shape[0], _LAST_OFFSET)
    # On a CPU this is several times as fast as the library's check, which is left to describe a fault.
    is_sound = indices.is_cpu and _are_below(indices, values["weight"].shape[0])
    return run(op, values, None if is_sound else Check(RuntimeError, op.name))


def _are_below(indices: Tensor, bound: int) -> bool:
    if not indices.numel():
        return True
    least, most = indices.aminmax()
    return bool(least.item() >= 0 and most.item() < bound)


def _require_at_most(op: Op, values: dict[str, Any], position: int, most: int, check: Check) -> None:
    offsets = values["offsets"]
    if not offsets.is_cpu:
        _audit_offset(op, values, position, most, check)
    elif not 0 <= (offset := offsets[position].item()) <= most:
        raise check.error(
            f"{check.subject}, but offsets[{position}] is {offset} and input has {len(values['indices'])}"
        )


def _audit_offset(op: Op, values: dict[str, Any], position: int, most: int, check: Check) -> None:
    """Reading the offset would wait for the GPU. So the op looks it up, in a table that has no columns."""
    weight, offsets = values["weight"], values["offsets"]
    bag = {
        "weight": weight.new_empty(most + 1, 0),
        "indices": offsets[position : position + 1],
        "offsets": torch.arange(2, dtype=offsets.dtype, device=offsets.device),
    }
    run(op, bag | ({"scale": weight.new_empty(1)} if "scale" in values else {}), check)


def _along_axis(op: Op, bound: int, *args: Any) -> Any:
    """A scatter or a gather. Its ids are often expanded, so they are checked apart, each just once."""
    raise_deferred()
    values = dict(zip(op._signature.names, args, strict=False))
    ids = values["indices"]
    ids = ids[tuple([slice(None if stride else 1) for stride in ids.stride()])]
    if not (ids.is_cpu and _are_below(ids, bound)):
        rows = {"src": ids.new_empty(bound, 0, dtype=torch.uint8), "axis": 0, "indices": ids}
        run(shipped_function("index_select")._load(), rows, Check(RuntimeError, op.name))
    return run(op, values)


def _edges(op: Op, *args: Any) -> Any:
    raise_deferred()
    return run(op, dict(zip(op._signature.names, args, strict=False)), Check(IndexError, op.name))


def _shard(
    op: Op,
    first_row: int,
    table_rows: int,
    group: str,
    weight: Tensor,
    indices: Tensor,
    padding_idx: int | None = None,
) -> Tensor:
    """`indices` count from `first_row`. The rows of other ranks are bad indices here, which give zeros."""
    with checking_indices(False):
        rows = run(op, {"weight": weight, "indices": indices})
    if rows.numel():
        # One rank at most has a row, so a sum of integers keeps its bits: -0 and NaN payloads too.
        words = rows.view(-1).view(torch.uint8)
        ranks = dist.distributed_c10d._resolve_process_group(group) if group else None
        dist.all_reduce(words.view(torch.int32) if len(words) % 4 == 0 else words, group=ranks)
    # A rank that raised before the all-reduce would leave the others waiting.
    raise_deferred()
    whole = {"weight": weight.new_empty(table_rows, 0), "indices": indices + first_row}
    run(op, whole, Check(IndexError, "sharded embedding"))
    return rows


class _ShardDerivatives(Derivatives):
    """A tangent or a second derivative would need an all-reduce of its own."""

    def backward(self, ctx: Any, *incoming: Any) -> tuple[Any, ...]:
        if torch.is_grad_enabled() and incoming[0] is not None and incoming[0].requires_grad:
            raise NotImplementedError("a sharded embedding has no second derivative")
        with checking_indices(False):
            return super().backward(ctx, *incoming)

    def jvp(self, ctx: Any, *tangents: Any) -> Any:
        raise NotImplementedError("a sharded embedding has no forward-mode derivative")


class CheckedOp(NamedTuple):
    op: str  # The library's op, whose arguments, outputs and gradient it has.
    kernel: Callable[..., Any]
    extras: tuple[str, ...] = ()  # Arguments that go before the op's.
    derivatives: type[Derivatives] = Derivatives


CHECKED_OPS = {
    "checked__embedding": CheckedOp("embedding", _lookup),
    "checked__rows": CheckedOp("index_select", _rows),
    "checked__shard": CheckedOp(
        "embedding", _shard, ("int first_row", "int table_rows", "str group"), _ShardDerivatives
    ),
    "checked__edge_sum": CheckedOp("edge_sum", _edges),
    **{
        f"checked__{name}": CheckedOp(name, _along_axis, ("SymInt bound",))
        for name in ("scatter_add", "scatter_prod", "scatter_argmax")
    },
    **{
        f"checked__embedding_bag_{kind}": CheckedOp(
            f"embedding_bag_{kind}", _bags, ("bool? include_last_offset",)
        )
        for kind in ("sum", "mean", "max", "weighted")
    },
}
