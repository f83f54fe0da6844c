"""How an index lines up with the tensor that it reduces."""

from torch import Tensor


def with_rank(index: Tensor, rank: int, dim: int) -> Tensor:
    """A vector runs along `dim`. Any other index has the first axes."""
    before = dim % rank if index.dim() == 1 else 0
    return index.view([1] * before + list(index.shape) + [1] * (rank - before - index.dim()))


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """Gives the index `src` the shape of `other`."""
    return with_rank(src, other.dim(), dim).expand(other.shape)
