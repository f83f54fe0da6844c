"""Where the tables of EmbeddingTables lie in memory, and their features in its output."""

import ctypes
import mmap
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor

_HUGE_PAGE = 2 << 20
_madvise = ctypes.CDLL(None).madvise


class Run(NamedTuple):
    """Neighbouring features of one width. One call pools them."""

    width: int
    first: int
    end: int
    column: int

    def of_offsets(self, offsets: Tensor, batch: int) -> Tensor:
        first, end = self.first * batch, self.end * batch + 1
        return offsets if end - first == offsets.shape[0] else offsets[first:end]

    def of_output(self, output: Tensor) -> Tensor:
        """With an axis for the features."""
        row, step = output.stride()
        shape, start = (output.shape[0], self.end - self.first, self.width), self.column * step
        return output.as_strided(shape, (row, self.width * step, step), output.storage_offset() + start)


def runs_of(widths: Sequence[int]) -> list[Run]:
    runs, first, column = [], 0, 0
    for width, own in groupby(widths):
        count = len(list(own))
        runs.append(Run(width, first, first + count, column))
        first, column = first + count, column + count * width
    return runs


def spread(output: Tensor, runs: Sequence[Run]) -> Tensor:
    """Spaces the runs' parts evenly, with unset values for the features between them."""
    first = runs[0].first
    if len(runs) == 1:
        return runs[0].of_output(output)
    even = output.new_empty(len(output), runs[-1].end - first, runs[0].width)
    for run in runs:
        even[:, run.first - first : run.end - first] = run.of_output(output)
    return even


def ask_for_huge_pages(unwritten: Tensor) -> None:
    """A CPU takes longer to find a random small page, or to map a new one, than to move a row."""
    if unwritten.is_cpu and unwritten.nbytes >= _HUGE_PAGE:
        first = ctypes.c_void_p(unwritten.data_ptr() // mmap.PAGESIZE * mmap.PAGESIZE)
        _madvise(first, ctypes.c_size_t(unwritten.nbytes), mmap.MADV_HUGEPAGE)


class Store(torch.nn.Module):  # type: ignore[misc]
    """The tables of one width, end to end, with their optimiser's state."""

    def __init__(self, weight: Tensor, state: dict[str, Tensor], places: list[tuple[int, int]]) -> None:
        """`places` has the first row and the rows of each feature. One of another width has no rows."""
        super().__init__()
        self.places, self.state_names = places, tuple(state)
        self._copies: dict[tuple[Run, torch.device], dict[str, Tensor]] = {}
        for name, tensor in ({"weight": weight} | state).items():
            ask_for_huge_pages(tensor)
            self.register_buffer(name, tensor)

    def _apply(self, change: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """The state moves with the tables, but keeps its precision."""
        for name, old in self._buffers.items():
            new = change(old)
            keeps_dtype = name in self.state_names and new.dtype != old.dtype
            self._buffers[name] = old.to(new.device) if keeps_dtype else new
        return self

    def tables_of(self, run: Run) -> dict[str, Tensor]:
        """As arguments of an op. The places are no buffers, so that `to_empty` cannot lose them."""
        weight = self._buffers["weight"]
        if (key := (run, weight.device)) not in self._copies:
            places = torch.tensor(self.places[run.first : run.end], device=weight.device).T.contiguous()
            self._copies[key] = {"first_rows": places[0], "row_counts": places[1]}
        return {"weight": weight} | self._copies[key]

    def state(self) -> dict[str, Tensor]:
        return {name: self._buffers[name] for name in self.state_names}
