"""Stand-ins for torch.nn's Embedding and EmbeddingBag, from which they inherit all but `forward`."""

import os
from typing import Any

import torch
from torch import Tensor

from ._functional import check_mode, embedding, embedding_bag, refuse_options
from ._ops import Path


def remember_path(library: Path) -> str | None:
    return None if library is None else os.path.abspath(library)


class _UsesLibrary:
    def __init__(self: Any, *args: Any, device: Any = None, library: Path = None, **kwargs: Any) -> None:
        """skip_init looks for `device` by name."""
        super().__init__(*args, **kwargs, **({} if device is None else {"device": device}))
        refuse_options(self.max_norm, self.scale_grad_by_freq, self.sparse)
        check_mode(getattr(self, "mode", "sum"))
        self.library = remember_path(library)

    @classmethod
    def from_pretrained(cls, *args: Any, library: Path = None, **kwargs: Any) -> Any:
        module = super().from_pretrained(*args, **kwargs)  # type: ignore[misc]
        module.library = remember_path(library)
        return module


class Embedding(_UsesLibrary, torch.nn.Embedding):  # type: ignore[misc]
    """`library` is the path of a build, if not the default one."""

    def forward(self, input: Tensor) -> Tensor:
        options = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        return embedding(input, self.weight, self.padding_idx, *options, library=self.library)


class EmbeddingBag(_UsesLibrary, torch.nn.EmbeddingBag):  # type: ignore[misc]
    """`library` is the path of a build, if not the default one."""

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        options = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse
        bags = per_sample_weights, self.include_last_offset, self.padding_idx
        return embedding_bag(input, self.weight, offsets, *options, *bags, library=self.library)
