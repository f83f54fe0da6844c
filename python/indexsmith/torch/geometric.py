"""PyG's layers, with the library's ops in place of their messages. No tensor has a row for each edge.

What they do not speed up goes to PyG's own code: other aggregations, sparse matrices, features of edges,
batches of features, explanations, hooks, and subclasses with other messages.
"""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric import nn
from torch_geometric.typing import OptPairTensor, OptTensor
from torch_geometric.utils import add_remaining_self_loops, add_self_loops, remove_self_loops

from ._autograd import is_transformed
from ._functional import call_shipped
from ._sorts import has_kept_sort, keep_sort

_STEPS = ("message", "aggregate", "update", "edge_update")
_HOOKS = tuple(
    f"_{step}_forward_{kind}"
    for step in ("propagate", "message", "aggregate", "edge_update")
    for kind in ("pre_hooks", "hooks")
)
_SUMS = ("add", "sum")


def _is_plain(
    layer: Any, base: type, rows: Any, edge_index: Any, aggregations: tuple[str, ...] = _SUMS
) -> bool:
    """`rows` are the features of the sources."""
    return (
        isinstance(rows, Tensor)
        and isinstance(edge_index, Tensor)
        and rows.layout == edge_index.layout == torch.strided
        and rows.dim() == edge_index.dim() == 2
        and len(edge_index) == 2
        and edge_index.dtype in (torch.int32, torch.int64)
        and rows.is_floating_point()
        and rows.device.type in ("cpu", "cuda")
        and layer.node_dim in (0, -2)
        and layer.aggr in aggregations
        and not layer.explain
        and not any([getattr(layer, hooks) for hooks in _HOOKS])
        and all([getattr(type(layer), step, None) is getattr(base, step, None) for step in _STEPS])
    )


def _ends(layer: Any, edge_index: Tensor) -> tuple[Tensor, Tensor]:
    """The sources and the targets."""
    first, second = edge_index.as_tensor() if hasattr(edge_index, "as_tensor") else edge_index
    return (first, second) if layer.flow == "source_to_target" else (second, first)


def _can_keep_sorts() -> bool:
    return not (
        torch.compiler.is_compiling()
        or is_transformed()
        or torch.jit.is_tracing()
        or torch.is_inference_mode_enabled()
    )


def _needs_sort(ids: Tensor, segments: int) -> bool:
    return _can_keep_sorts() and not has_kept_sort(ids, segments)


def _sum_over_edges(rows: Tensor, gain: Tensor, source: Tensor, target: Tensor, targets: int) -> Tensor:
    """`rows` is [sources, heads, width], and `gain` is [edges, heads]."""
    dtype = torch.promote_types(rows.dtype, gain.dtype)
    return call_shipped("checked__edge_sum", rows.to(dtype), gain.to(dtype), source, target, targets)


def _target_count(layer: Any, sources: Tensor, targets: Tensor | None, size: Any) -> int | None:
    """None if PyG must work it out or refuse it."""
    count = len(sources if targets is None else targets)
    is_pair = targets is not None and targets is not sources
    if layer.flow != "source_to_target" and (is_pair or size is not None):
        return None
    if size is None:
        return count
    return (
        int(size[1])
        if size[0] == len(sources) and size[1] is not None and (targets is None or size[1] == count)
        else None
    )


class GCNConv(nn.GCNConv):  # type: ignore[misc]
    """With `cached=True` it also keeps the graph's sorts."""

    # PyG would look for these in the source of its own classes, which it takes ours for.
    propagate_type: ClassVar[Any] = {"x": Tensor, "edge_weight": OptTensor}

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        is_plain = _is_plain(self, nn.GCNConv, x, edge_index)
        if not is_plain or (edge_weight is not None and edge_weight.numel() != edge_index.shape[1]):
            return super().forward(x, edge_index, edge_weight)
        if self.normalize:
            edge_index, edge_weight = self._cached_edge_index or self._normalized(x, edge_index, edge_weight)
        rows = self.lin(x)
        source, target = _ends(self, edge_index)
        if self.cached and self.normalize and _can_keep_sorts() and not edge_index.is_inference():
            source, target = keep_sort(source, len(x)), keep_sort(target, len(x))
        gain = rows.new_ones(()).expand(len(source)) if edge_weight is None else edge_weight
        out = _sum_over_edges(rows.unsqueeze(1), gain.reshape(-1, 1), source, target, len(x)).squeeze(1)
        return out if self.bias is None else out + self.bias

    def _normalized(self, x: Tensor, edge_index: Tensor, weight: Tensor | None) -> tuple[Tensor, Tensor]:
        """Divides each weight by the roots of the degrees at its two ends."""
        if self.add_self_loops:
            edge_index, weight = add_remaining_self_loops(
                edge_index, weight, 2.0 if self.improved else 1.0, len(x)
            )
        source, target = _ends(self, edge_index)
        weight = x.new_ones(len(source)) if weight is None else weight
        weight = weight if weight.is_floating_point() else weight.to(x.dtype)
        degrees = call_shipped("unsorted_segment_sum", weight, target, len(x))
        scale = degrees.masked_fill(degrees == 0, 1).pow(-0.5).masked_fill(degrees == 0, 0)
        first, second = (call_shipped("index_select", scale, 0, ids) for ids in (source, target))
        normalized = edge_index, first * weight * second
        if self.cached:
            self._cached_edge_index = normalized
        return normalized


class SAGEConv(nn.SAGEConv):  # type: ignore[misc]
    propagate_type: ClassVar[Any] = {"x": OptPairTensor}

    def forward(self, x: Any, edge_index: Any, size: Any = None) -> Tensor:
        rows, own = (x, x) if isinstance(x, Tensor) else x
        is_plain = _is_plain(self, nn.SAGEConv, rows, edge_index, (*_SUMS, "mean"))
        if not is_plain or (count := _target_count(self, rows, own, size)) is None:
            return super().forward(x, edge_index, size)
        rows = self.lin(rows).relu() if self.project else rows
        source, target = _ends(self, edge_index)
        gain = rows.new_ones(()).expand(len(source))
        if self.aggr == "mean":
            degrees = call_shipped(
                "unsorted_segment_sum", target.new_ones(()).expand(len(target)), target, count
            )
            shares = degrees.to(torch.promote_types(rows.dtype, torch.float32)).reciprocal().to(rows.dtype)
            gain = call_shipped("index_select", shares, 0, target)
        out = self.lin_l(
            _sum_over_edges(rows.unsqueeze(1), gain.unsqueeze(1), source, target, count).squeeze(1)
        )
        if self.root_weight and own is not None:
            out = out + self.lin_r(own)
        return torch.nn.functional.normalize(out, dim=-1) if self.normalize else out


class GATConv(nn.GATConv):  # type: ignore[misc]
    propagate_type: ClassVar[Any] = {"x": OptPairTensor, "alpha": Tensor}
    edge_updater_type: ClassVar[Any] = {"alpha": OptPairTensor, "edge_attr": OptTensor}

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: Any = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        given, own = (x, x) if isinstance(x, Tensor) else x
        is_plain = own is not None and _is_plain(self, nn.GATConv, given, edge_index)
        is_plain = is_plain and (edge_attr is None or self.lin_edge is None)
        if not is_plain or (count := _target_count(self, given, own, size)) is None:
            return super().forward(x, edge_index, edge_attr, size, return_attention_weights)
        if self.add_self_loops:
            edge_index, _ = add_self_loops(remove_self_loops(edge_index)[0], num_nodes=min(len(given), count))
        source, target = _ends(self, edge_index)
        rows, *scores = self._project(given, own)
        # The sort of a copy lasts no longer than this call and its backward pass need it.
        sorts_sources = torch.is_grad_enabled() and _needs_sort(source, len(given))
        source = source.clone() if sorts_sources else source
        target = keep_sort(target.clone(), count) if _needs_sort(target, count) else target
        weights = call_shipped("edge_attention", *scores, source, target, self.negative_slope)
        weights = torch.nn.functional.dropout(weights, self.dropout, self.training)
        out = _sum_over_edges(rows, weights, source, target, count)
        if sorts_sources:  # Only the backward pass needs this, and a GPU is now busy while it is set up.
            keep_sort(source, len(given))
        out = out.flatten(1) if self.concat else out.mean(1)
        out = out if self.res is None else out + self.res(own)
        out = out if self.bias is None else out + self.bias
        return (out, (edge_index, weights)) if return_attention_weights else out

    def _project(self, given: Tensor, own: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The sources' rows, their scores, and the targets' scores."""
        heads = self.heads, self.out_channels
        rows = (self.lin_src if self.lin is None else self.lin)(given).unflatten(1, heads)
        if self.lin is not None and own is given:
            both = _scores(rows, torch.cat([self.att_src, self.att_dst]))
            return rows, both[:, 0], both[:, 1]
        own_rows = (self.lin_dst if self.lin is None else self.lin)(own).unflatten(1, heads)
        return rows, _scores(rows, self.att_src)[:, 0], _scores(own_rows, self.att_dst)[:, 0]


def _scores(rows: Tensor, vectors: Tensor) -> Tensor:
    """Each head's dot products with [count, heads, width], as one matrix product that reads the rows once."""
    heads = torch.eye(vectors.shape[1], dtype=vectors.dtype, device=vectors.device)
    matrix = (vectors.unsqueeze(1) * heads.unsqueeze(2)).flatten(2).flatten(0, 1)
    return torch.nn.functional.linear(rows.flatten(1), matrix).unflatten(1, vectors.shape[:2])
