"""Lays results out as a table, row by row, and as JSON."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from string import ascii_uppercase
from typing import Any

from .results import Machine, Result, Settings
from .workloads import Workload

_COLUMN = 10
_MAX_NOTE_LENGTH = 120


class Report:
    def __init__(
        self,
        workloads: Sequence[Workload],
        settings: Settings,
        machine: Machine,
        scale: float,
        peers: Sequence[str],
    ) -> None:
        self._settings = settings
        self._machine = machine
        self._scale = scale
        self._peers = peers
        self._width = max(len("geometric mean"), *(len(workload.name) for workload in workloads))
        self._labels = [f"{ascii_uppercase[i]} " for i in range(len(settings.libraries))]
        if len(self._labels) == 1:
            self._labels = [""]
        self._rows: list[tuple[Workload, Result]] = []

    def heading(self) -> str:
        machine = self._machine
        lines = [
            f"{machine.hardware}; a copy moves {machine.bandwidth / 1e9:.1f} GB/s. "
            f"Times are microseconds, the median of {self._settings.repeats}."
        ]
        lines += [f"{label}{p}" for label, p in zip(self._labels, self._settings.libraries, strict=True)]
        titles = list(self._figures(Result([])))
        return "\n".join([*lines, self._line("workload", titles)])

    def add(self, workload: Workload, result: Result) -> str:
        self._rows.append((workload, result))
        notes = [
            f"{label}FAILED: {timing.failed}" if timing.failed else f"{label}skipped: {timing.skipped}"
            for label, timing in zip(self._labels, result.timings, strict=True)
            if timing.failed or timing.skipped
        ]
        notes += [
            f"{peer} failed: {reason[:_MAX_NOTE_LENGTH]}" for peer, reason in result.peer_failures.items()
        ]
        figures = self._figures(result) if result.floor_bytes is not None else {}
        cells = [_format(title, value) for title, value in figures.items()]
        return "  ".join([self._line(workload.name, cells), *notes])

    def closing(self) -> str:
        # Means over different rows could not be compared, so a row counts only if every library has a time.
        rows = [
            self._figures(result)
            for _, result in self._rows
            if all(timing.microseconds for timing in result.timings)
        ]
        cells = []
        for title in self._figures(Result([])):
            values = [value for row in rows if (value := row[title])]
            cells.append(_format(title, statistics.geometric_mean(values)) if values and "/" in title else "")
        skipped = len(self._rows) - len(rows) - self.failures()
        counts = f"{len(rows)} timed, {self.failures()} failed, {skipped} skipped"
        return f"{self._line('geometric mean', cells)}\n{counts}" if rows else counts

    def failures(self) -> int:
        return sum(any(timing.failed for timing in result.timings) for _, result in self._rows)

    def as_json(self) -> dict[str, Any]:
        settings = asdict(self._settings) | {"libraries": [str(path) for path in self._settings.libraries]}
        return {
            "machine": asdict(self._machine),
            "settings": settings | {"scale": self._scale, "peers": list(self._peers)},
            "workloads": {
                workload.name: {
                    "op": workload.op,
                    "floor": self._floor(result),
                    "baseline": workload.baseline,
                    **asdict(result),
                }
                for workload, result in self._rows
            },
        }

    def _floor(self, result: Result) -> float | None:
        return result.floor_bytes / self._machine.bandwidth * 1e6 if result.floor_bytes else None

    def _figures(self, result: Result) -> dict[str, float | None]:
        """Returns a row's figures by column title. A title with a slash heads a ratio."""
        bases = {"floor": self._floor(result)}
        figures = bases | {peer: result.peers.get(peer) for peer in self._peers}
        if self._peers:
            name = "best" if len(self._peers) > 1 else self._peers[0]
            figures[name] = bases[name] = min(result.peers.values(), default=None)
        for number, label in enumerate(self._labels):
            time = result.timings[number].microseconds if result.timings else None
            figures[f"{label}time"] = time
            for name, base in bases.items():
                figures[f"{label.strip()}/{name}"] = time / base if time and base else None
        return figures

    def _line(self, name: str, cells: Sequence[str]) -> str:
        return name.ljust(self._width) + "".join(cell.rjust(_COLUMN) for cell in cells)


def _format(title: str, value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2f}" if "/" in title else f"{value:.1f}"
