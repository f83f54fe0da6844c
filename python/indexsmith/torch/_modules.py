"""Stand-ins for torch.nn's Embedding and EmbeddingBag, from which they inherit all but `forward`."""

import os
from typing import Any

import torch
from torch import Tensor

from ._functional import Build, build_at, check_mode, look_up, pool_bags, refuse_options
from ._ops import Path

# torch.fx replaces a function only in the file that asks for it.
torch.fx.wrap("look_up")
torch.fx.wrap("pool_bags")


class UsesLibrary:
    """Runs the build that was at `library` when the module was made or unpickled."""

    def _use(self, library: Path) -> None:
        self.library = None if library is None else os.path.abspath(library)
        self._build: Build = build_at(self.library)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[misc]
        self._use(self.library)


class _StandIn(UsesLibrary):
    def __init__(self: Any, *args: Any, device: Any = None, library: Path = None, **kwargs: Any) -> None:
        """skip_init looks for `device` by name."""
        super().__init__(*args, **kwargs, **({} if device is None else {"device": device}))
        refuse_options(self.max_norm, self.scale_grad_by_freq)
        check_mode(getattr(self, "mode", "sum"))
        self._use(library)

    @classmethod
    def from_pretrained(cls, *args: Any, library: Path = None, **kwargs: Any) -> Any:
        module = super().from_pretrained(*args, **kwargs)  # type: ignore[misc]
        module._use(library)
        return module


class Embedding(_StandIn, torch.nn.Embedding):  # type: ignore[misc]
    """`library` is the path of a build, if not the default one."""

    def forward(self, input: Tensor) -> Tensor:
        refuse_options(self.max_norm, self.scale_grad_by_freq)
        return look_up(self._build, input, self.weight, self.padding_idx, self.sparse)


class EmbeddingBag(_StandIn, torch.nn.EmbeddingBag):  # type: ignore[misc]
    """`library` is the path of a build, if not the default one."""

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        refuse_options(self.max_norm, self.scale_grad_by_freq)
        options = self.mode, per_sample_weights, self.include_last_offset, self.padding_idx, self.sparse
        return pool_bags(self._build, input, self.weight, offsets, *options)
