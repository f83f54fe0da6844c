"""Sums up a report's JSON: geometric means, and the rows that are slower than a peer or a baseline."""

import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

_LAUNCH_MICROSECONDS = 5  # Below this time, a launch is the limit and the floor says nothing.
_PEER_MARGIN = 1.03
_BASELINE_MARGIN = 1.10


@dataclass(frozen=True)
class Row:
    name: str
    time: float | None
    floor: float | None  # The floor is None where a launch takes longer.
    peers: dict[str, float]
    baseline: str | None

    @property
    def best_peer(self) -> str | None:
        return min(self.peers, key=self.peers.__getitem__, default=None)


def read_rows(results: Mapping[str, Any], library: int) -> list[Row]:
    min_floor = _LAUNCH_MICROSECONDS if results["machine"]["device"] == "cuda" else 0
    return [
        Row(
            name,
            row["timings"][library]["microseconds"],
            row["floor"] if (row["floor"] or 0) > min_floor else None,
            row["peers"],
            row.get("baseline"),
        )
        for name, row in results["workloads"].items()
    ]


def describe_means(rows: list[Row]) -> Iterator[str]:
    timed = [(row, row.time) for row in rows if row.time]
    for claim, ratios in {
        "the memory floor": [time / row.floor for row, time in timed if row.floor],
        "as fast as each row's best peer": [
            min(row.peers.values()) / time for row, time in timed if row.peers
        ],
        "as fast as eager PyTorch": [
            row.peers["eager"] / time for row, time in timed if "eager" in row.peers
        ],
    }.items():
        if ratios:
            mean = statistics.geometric_mean(ratios)
            yield f"{mean:.2f}x {claim} (geometric mean of {len(ratios)} of {len(rows)} workloads)"


def describe_losses(rows: list[Row]) -> Iterator[str]:
    times = {row.name: row.time for row in rows}
    peers = [(row, peer, row.peers[peer]) for row in rows if (peer := row.best_peer)]
    yield from _losses("their best peer", _PEER_MARGIN, peers)
    baselines = [(row, row.baseline, times.get(row.baseline)) for row in rows if row.baseline]
    yield from _losses("their baseline", _BASELINE_MARGIN, baselines)


def _losses(what: str, margin: float, comparisons: list[tuple[Row, str, Any]]) -> Iterator[str]:
    ratios = [
        (row.time / time, f"{row.name}  {row.time:.1f} us, {other} {time:.1f}")
        for row, other, time in comparisons
        if row.time and time
    ]
    if ratios:
        yield from list_over(ratios, margin, f"are over {margin - 1:.0%} slower than {what}")


def list_over(ratios: list[tuple[float, str]], limit: float, claim: str) -> Iterator[str]:
    """Yields a count of the ratios over the limit, and then each one with its text, worst first."""
    over = sorted((entry for entry in ratios if entry[0] > limit), reverse=True)
    yield f"{len(over)} of {len(ratios)} {claim}{':' if over else '.'}"
    yield from (f"{ratio:7.2f}x  {text}" for ratio, text in over)
