"""Lets independent calls run side by side in a CUDA graph."""

from collections.abc import Collection, Iterator
from typing import TypeVar

import torch

_Item = TypeVar("_Item")


def side_by_side(items: Collection[_Item], like: torch.Tensor) -> Iterator[_Item]:
    """While a graph is captured, the work for each item goes to a branch of its own.

    Otherwise the host would take longer over the streams than the device gains.
    """
    if len(items) == 1 or not like.is_cuda or not torch.cuda.is_current_stream_capturing():
        yield from items
        return
    trunk, branches = torch.cuda.current_stream(like.device), [torch.cuda.Stream(like.device) for _ in items]
    for item, branch in zip(items, branches, strict=True):
        branch.wait_stream(trunk)
        with torch.cuda.stream(branch):
            yield item
    for branch in branches:
        trunk.wait_stream(branch)
