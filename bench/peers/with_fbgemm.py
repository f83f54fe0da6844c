"""FBGEMM's table-batched embeddings, on a CPU."""

from collections.abc import Sequence
from typing import Any

import torch


def fbgemm_tables(
    shapes: Sequence[tuple[int, int]],
    optimizer: str,
    dtype: Any,
    features: Sequence[int] | None = None,
    mode: str = "sum",
    *,
    rate: float,
) -> Any:
    """Takes the arguments of EmbeddingTables."""
    from fbgemm_gpu import split_table_batched_embeddings_ops_training as training

    return training.SplitTableBatchedEmbeddingBagsCodegen(
        [
            (rows, width, training.EmbeddingLocation.HOST, training.ComputeDevice.CPU)
            for rows, width in shapes
        ],
        feature_table_map=features,
        weights_precision=training.SparseType.FP16 if dtype == torch.float16 else training.SparseType.FP32,
        optimizer=training.OptimType[f"EXACT_{optimizer.upper()}"],
        pooling_mode=training.PoolingMode[mode.upper()],
        learning_rate=rate,
        eps=1e-8,
    )
