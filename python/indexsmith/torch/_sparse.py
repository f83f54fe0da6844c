"""Gives a table the sparse gradient of a lookup, or of bags, that ran on its detached values."""

from typing import Any

import torch
from torch import Tensor

from .._op import Op


class SparseGradient(torch.autograd.Function):  # type: ignore[misc]
    """`op` is one of the two sparse gradients. `counts` divides the gradient of each bag."""

    @staticmethod
    def forward(
        ctx: Any, out: Tensor, weight: Tensor, op: Op, padding: int | None, *tensors: Tensor | None
    ) -> Tensor:
        ctx.op, ctx.padding, ctx.shape, ctx.dtype = op, padding, weight.shape, weight.dtype
        ctx.save_for_backward(*tensors)
        ctx.mark_dirty(out)  # Else the result would be a view that cannot be written to.
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        indices, offsets, scale, counts = ctx.saved_tensors
        own = (grad if counts is None else grad / counts.unsqueeze(1)).to(ctx.dtype).contiguous()
        room = min(indices.numel(), ctx.shape[0])
        values = {"grad_out": own, "indices": indices.contiguous(), "table_rows": ctx.shape[0]}
        values |= {
            "ids": indices.new_empty(room, dtype=torch.int64),
            "rows": own.new_empty(room, ctx.shape[1]),
        }
        if offsets is not None:
            values |= {
                "offsets": offsets,
                "scale": own.new_ones(()) if scale is None else scale.to(ctx.dtype),
            }
        ids, rows, count = ctx.op._run_unchecked(values)
        # PyTorch keeps the count of a sparse tensor on the host, so this waits for a GPU.
        kept = slice(count.item())
        ids, rows = ids[kept], rows[kept]
        if ctx.padding is not None:
            is_real = ids != ctx.padding
            ids, rows = ids[is_real], rows[is_real]
        sparse = torch.sparse_coo_tensor(
            ids[None], rows, ctx.shape, is_coalesced=True, check_invariants=False
        )
        return grad, sparse, *[None] * 6


def count_terms(indices: Tensor, offsets: Tensor, padding: int | None) -> Tensor:
    """Of each bag, apart from padding, and at least 1."""
    ends = offsets.clamp(0, len(indices))
    if padding is not None:
        ends = torch.nn.functional.pad((indices != padding).cumsum(0), (1, 0))[ends]
    return ends.diff().clamp_(min=1)
