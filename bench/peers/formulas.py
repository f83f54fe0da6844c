"""PyTorch's way to compute each spec of bench/specs and examples/recipes, with the spec's own arguments."""

from collections.abc import Callable

import torch
from torch import Tensor

FORMULAS: dict[str, Callable[..., Tensor]] = {}


def _peer(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    FORMULAS[function.__name__] = function
    return function


def _wide(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype == torch.float64 else tensor.float()


@_peer
def expert_combine(rows: Tensor, picks: Tensor, gain: Tensor, out: Tensor) -> Tensor:
    return (rows[picks] * gain[..., None]).sum(1)


@_peer
def fixed_bag(weight: Tensor, indices: Tensor, out: Tensor) -> Tensor:
    if torch.compiler.is_compiling():  # The compiler would leave embedding_bag as it is.
        return weight[indices].mean(1)
    return torch.nn.functional.embedding_bag(indices, weight, mode="mean")


@_peer
def edge_sum(x: Tensor, gain: Tensor, source: Tensor, target: Tensor, out: Tensor) -> Tensor:
    return x.new_zeros(out.shape).index_add_(0, target, x.index_select(0, source) * gain[..., None])


@_peer
def edge_dot(keys: Tensor, queries: Tensor, source: Tensor, target: Tensor, out: Tensor) -> Tensor:
    return (queries.index_select(0, target) * keys.index_select(0, source)).sum(-1)


@_peer
def rotate_pairs(x: Tensor, cosine: Tensor, sine: Tensor, position: Tensor, out: Tensor) -> Tensor:
    cos, sin, (a, b) = cosine[position][:, None], sine[position][:, None], x.unbind(-1)
    return torch.stack((a * cos - b * sin, b * cos + a * sin), -1).to(x.dtype)


@_peer
def label_log_prob(logits: Tensor, labels: Tensor, out: Tensor) -> Tensor:
    return _wide(logits).log_softmax(-1).gather(1, labels[:, None])[:, 0]


@_peer
def block_lookup(codes: Tensor, scale: Tensor, indices: Tensor, out: Tensor) -> Tensor:
    return (_wide(scale[indices])[..., None] * codes[indices]).to(out.dtype)


@_peer
def pad_rows(x: Tensor, starts: Tensor, out: Tensor) -> Tensor:
    places = starts[:-1, None] + torch.arange(out.shape[1], device=x.device)
    return torch.where((places < starts[1:, None])[..., None], x[places.clamp(max=len(x) - 1)], 0)


@_peer
def pad_sequences(x: Tensor, offsets: Tensor, out: Tensor) -> Tensor:
    return pad_rows(x, offsets, out)


@_peer
def edge_length(points: Tensor, source: Tensor, target: Tensor, out: Tensor) -> Tensor:
    return torch.linalg.vector_norm(points.index_select(0, source) - points.index_select(0, target), dim=-1)


@_peer
def segment_spread(input: Tensor, ids: Tensor, out: Tensor) -> Tensor:
    counts = input.new_zeros(len(out)).index_add_(0, ids, input.new_ones(len(ids))).clamp(min=1)[:, None]
    middle = input.new_zeros(out.shape).index_add_(0, ids, input) / counts
    squares = (input - middle.index_select(0, ids)).square()
    return (input.new_zeros(out.shape).index_add_(0, ids, squares) / counts).sqrt()


@_peer
def row_sum(x: Tensor, out: Tensor) -> Tensor:
    return x.sum(-1)


@_peer
def row_max(x: Tensor, out: Tensor) -> Tensor:
    return x.amax(-1)


@_peer
def bias_gradient(x: Tensor, out: Tensor) -> Tensor:
    return x.sum((0, 1))


@_peer
def paged_write(keys: Tensor, slots: Tensor, cache: Tensor) -> Tensor:
    cache[slots // cache.shape[2], :, slots % cache.shape[2]] = keys
    return cache


@_peer
def paged_write_fp8(keys: Tensor, slots: Tensor, gain: float, cache: Tensor) -> Tensor:
    codes = (gain * _wide(keys)).clamp(-448, 448).to(torch.float8_e4m3fn)
    return paged_write(codes.to(cache.dtype), slots, cache)


@_peer
def paged_gather(cache: Tensor, pages: Tensor, out: Tensor) -> Tensor:
    return cache[pages].transpose(2, 3).reshape(out.shape)


@_peer
def paged_gather_fp8(cache: Tensor, pages: Tensor, scale: float, out: Tensor) -> Tensor:
    return (scale * _wide(paged_gather(cache, pages, out))).to(out.dtype)


@_peer
def expert_permute(x: Tensor, order: Tensor, picks_each: int, out: Tensor) -> Tensor:
    return x.index_select(0, order // picks_each)


@_peer
def rotary_embedding(x: Tensor, cosine: Tensor, sine: Tensor, position: Tensor, out: Tensor) -> Tensor:
    cos, sin, (a, b) = cosine[position][:, None], sine[position][:, None], x.unbind(2)
    return torch.stack((a * cos - b * sin, b * cos + a * sin), 2).to(x.dtype)


@_peer
def token_bitmask(logits: Tensor, mask: Tensor, out: Tensor) -> Tensor:
    bits = mask[..., None] >> torch.arange(32, dtype=torch.int32, device=mask.device) & 1
    return logits.masked_fill(bits.flatten(1)[:, : logits.shape[1]] == 0, -torch.inf)


@_peer
def vocabulary_shard(weight: Tensor, ids: Tensor, first: int, out: Tensor) -> Tensor:
    is_own = (ids >= first) & (ids < first + len(weight))
    return torch.where(is_own[..., None], weight[(ids - first) * is_own], 0)


@_peer
def unpad_rows(x: Tensor, kept: Tensor, out: Tensor) -> Tensor:
    return x.flatten(0, 1).index_select(0, kept)


@_peer
def hashed_lookup(weight: Tensor, ids: Tensor, out: Tensor) -> Tensor:
    mixed = (ids ^ ids >> 32) * 0x2545F4914F6CDD1D
    return weight[(mixed >> 32 & 0xFFFFFFFF) % len(weight)]
