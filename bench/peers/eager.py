"""Implements each op as a PyTorch user would in eager mode.

Each function takes the op's arguments by name, uses the output for its shape alone, and returns the result.
"""

import inspect
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

Peer = Callable[..., Tensor]


def _embedding(weight: Tensor, indices: Tensor, out: Tensor) -> Tensor:
    return torch.nn.functional.embedding(indices, weight)


def _index_select(src: Tensor, axis: int, indices: Tensor, out: Tensor) -> Tensor:
    return src.index_select(axis, indices.flatten()).view(out.shape)


def _where(cond: Tensor, a: Tensor, b: Tensor, out: Tensor) -> Tensor:
    return torch.where(cond.bool(), a, b).expand(out.shape)


def _segment_sum(input: Tensor, ids: Tensor, out: Tensor) -> Tensor:
    return input.new_zeros(out.shape).index_add_(0, ids, input)


def _segment_max(input: Tensor, ids: Tensor, out: Tensor) -> Tensor:
    index = ids.long().view(-1, *[1] * (input.dim() - 1)).expand_as(input)
    return input.new_zeros(out.shape).scatter_reduce_(0, index, input, "amax", include_self=False)


def _embedding_backward(grad_out: Tensor, indices: Tensor, grad_weight: Tensor) -> Tensor:
    return torch.ops.aten.embedding_dense_backward(grad_out, indices, len(grad_weight), -1, False)


def _embedding_bag_sum(weight: Tensor, indices: Tensor, offsets: Tensor, out: Tensor) -> Tensor:
    return torch.nn.functional.embedding_bag(indices, weight, offsets, mode="sum", include_last_offset=True)


_PEERS: dict[str, Peer] = {
    "embedding": _embedding,
    "index_select": _index_select,
    "where": _where,
    "segment_sum": _segment_sum,
    "segment_max": _segment_max,
    "unsorted_segment_sum": _segment_sum,
    "unsorted_segment_max": _segment_max,
    "embedding_backward": _embedding_backward,
    "embedding_bag_sum": _embedding_bag_sum,
}


def find_eager(op: str, arguments: Iterable[str]) -> Peer | None:
    """Returns None if the op has no peer, or if the peer would ignore an argument such as padding_idx."""
    peer = _PEERS.get(op)
    return peer if peer and set(arguments) == set(inspect.signature(peer).parameters) else None
