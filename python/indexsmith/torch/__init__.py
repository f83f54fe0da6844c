"""The library's ops as PyTorch custom ops, and embedding modules that are built on them.

ops = indexsmith.torch.load("build/libindexsmith.so")
sums = ops.segment_sum(rows, ids, S=10)
"""

from .._faults import synchronize
from ._functional import embedding, embedding_bag
from ._modules import Embedding, EmbeddingBag
from ._ops import load
from ._sharded import ShardedEmbedding
from ._sharded_tables import ShardedEmbeddingTables
from ._sorts import keep_sort
from ._tables import EmbeddingTables

__all__ = [
    "Embedding",
    "EmbeddingBag",
    "EmbeddingTables",
    "ShardedEmbedding",
    "ShardedEmbeddingTables",
    "embedding",
    "embedding_bag",
    "keep_sort",
    "load",
    "synchronize",
]
