"""Embedding tables whose rows are dealt to the ranks of a process group."""

from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ._tables import EmbeddingTables


class _Exchange(torch.autograd.Function):  # type: ignore[misc]
    """Sends so many rows to each rank, and gets so many from each."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, sent: list[int], received: list[int], group: Any) -> Tensor:
        ctx.back = received, sent, group
        result = rows.new_empty(sum(received), *rows.shape[1:])
        dist.all_to_all_single(result, rows.contiguous(), received, sent, group)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return _Exchange.apply(grad, *ctx.back), None, None, None


class ShardedEmbeddingTables(EmbeddingTables):
    """Row i of each table is on rank i % ranks. Each rank brings a batch of its own, of any size.

    Ids go to the ranks that have their rows, and sums come back. An update takes the gradients of all ranks.
    """

    def __init__(
        self,
        shapes: Iterable[tuple[int, int]],
        features: Iterable[int] | None = None,
        *,
        group: Any = None,
        **options: Any,
    ) -> None:
        self.group, self.rank, self.ranks = group, dist.get_rank(group), dist.get_world_size(group)
        super().__init__(shapes, features, **options)

    def _own_rows(self, table: int) -> int:
        return len(range(self.rank, self.shapes[table][0], self.ranks))

    def _own_part(self, weight: Tensor) -> Tensor:
        return weight[self.rank :: self.ranks]

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        if not self.step.is_meta:  # Ranks that share a seed must not draw the same rows.
            seed = int(torch.randint(1 << 62, (), device="cpu")) + self.rank
            super().reset_parameters(generator or torch.Generator(self.step.device).manual_seed(seed))

    def _forward(self, indices: Tensor, offsets: Tensor, scale: Tensor | None) -> Tensor:
        batch, ranks = self._batch(offsets), self.ranks
        bags = (
            torch.searchsorted(
                offsets.contiguous(), torch.arange(len(indices), device=offsets.device), right=True
            )
            - 1
        )
        owners = torch.where((bags >= 0) & (bags < len(offsets) - 1), indices % ranks, ranks)
        sent = owners.bincount(minlength=ranks + 1)[:ranks]
        notes = torch.stack([sent, torch.full_like(sent, batch)], 1)
        received, batches = _Exchange.apply(notes, [1] * ranks, [1] * ranks, self.group).T.tolist()
        route = sent.tolist(), received, self.group
        order = owners.argsort(stable=True)[: sum(route[0])]

        # Together, the ranks' batches make one, in the order of the ranks.
        whole, start = sum(batches), sum(batches[: self.rank])
        bags = bags[order] // max(batch, 1) * (whole - batch) + bags[order] + start
        ids, bags = _Exchange.apply(torch.stack([indices[order] // ranks, bags], 1), *route).T
        bags, by_bag = bags.sort(stable=True)
        all_offsets = torch.searchsorted(
            bags, torch.arange(len(self.features) * whole + 1, device=bags.device)
        )
        scale = None if scale is None else _Exchange.apply(scale[order], *route)[by_bag]
        sums = self._record(ids[by_bag], all_offsets, scale, "sum")
        parts = _Exchange.apply(sums, batches, [batch] * ranks, self.group)
        out = parts.unflatten(0, (ranks, batch)).sum(0)
        self._check(indices, offsets)  # A rank that raised any sooner would leave the others waiting.
        return self._divided(out, indices, offsets) if self.mode == "mean" else out
