"""Converts a workload's arguments to the forms that peers take. This is never timed, which favours peers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..clocks import Call, Clock

SORTED = ("segment_sum", "segment_max")
BAGS = "embedding_bag_sum"
# Other ops have only PyTorch's own function, eager or compiled, as their peer.
WITH_MANY_PEERS = (
    "embedding",
    "index_select",
    "where",
    "embedding_backward",
    "unsorted_segment_sum",
    "unsorted_segment_max",
    *SORTED,
    BAGS,
)


@dataclass(frozen=True)
class Problem:
    op: str
    arguments: dict[str, Any]
    zeroed: bool = False

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    @property
    def out(self) -> Tensor:
        return self["grad_weight" if self.op == "embedding_backward" else "out"]

    @property
    def reducer(self) -> str:
        return "max" if self.op.endswith("_max") else "sum"

    def terms_and_ids(self) -> tuple[Tensor, Tensor]:
        """Returns the terms and the ids of a reduction that is keyed by ids."""
        if self.op == "embedding_backward":
            return self["grad_out"].flatten(0, -2), self["indices"].flatten()
        return self["input"], self["ids"]

    def offsets(self) -> Tensor:
        """Returns the offsets of the bags, or of the runs of sorted ids."""
        if self.op == BAGS:
            return self["offsets"]
        bounds = torch.arange(len(self.out) + 1, dtype=self["ids"].dtype, device=self.out.device)
        return torch.searchsorted(self["ids"], bounds, out_int32=True)

    def bag_ids(self) -> Tensor:
        positions = torch.arange(len(self["indices"]), dtype=self["offsets"].dtype, device=self.out.device)
        return torch.searchsorted(self["offsets"][1:], positions, right=True, out_int32=True)

    def has_equal_bags(self) -> bool:
        lengths = self["offsets"].diff()
        return bool((lengths == lengths[0]).all())


def _median(clock: Clock, call: Call, repeats: int) -> float:
    return clock.medians([call], repeats)[0]


@dataclass(frozen=True)
class PeerCall:
    """Holds one peer's call on one problem, ready to be timed."""

    call: Call
    to_tensor: Callable[[Any], Tensor] = torch.as_tensor  # This converts the call's result.
    time: Callable[[Clock, Call, int], float] = _median
