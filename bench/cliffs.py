"""Finds the cases of a sweep that are far from their floor, or whose cost grew faster than their work."""

from collections.abc import Mapping, Sequence
from typing import Any

from .summary import list_over
from .sweep import Case

# Below these sizes, launches and partly used sectors decide the time, and the floor counts neither.
_MIN_BYTES = 64e6
_MIN_ROW_BYTES = 32

_MAX_FLOOR_RATIO = 2
_MAX_EAGER_RATIO = 2.5
_MAX_GROWTH = 11  # Cost may grow by this factor for ten times the work.


def describe_cliffs(cases: Sequence[Case], rows: Mapping[str, Any], library: int) -> str:
    """`rows` are the workloads of a report's JSON."""
    timed = [
        (case, row, row["timings"][library])
        for case in cases
        if (row := rows.get(case.workload.name)) and row["timings"][library]["microseconds"]
    ]
    ratios = [
        (timing["microseconds"] / row["floor"], f"{case.workload.name}  {_against_floor(row, timing)}")
        for case, row, timing in timed
        if row["floor_bytes"] >= _MIN_BYTES and case.row_bytes >= _MIN_ROW_BYTES
    ]
    what = f"cases of {_MIN_BYTES / 1e6:g} MB or more, with rows of {_MIN_ROW_BYTES} bytes or more,"
    lines = list(list_over(ratios, _MAX_FLOOR_RATIO, f"{what} are over {_MAX_FLOOR_RATIO}x their floor"))

    by_size = {(case.series, case.n): timing for case, _, timing in timed}
    pairs = [
        (f"{series}/n{n} -> n{10 * n}", small, large)
        for (series, n), small in by_size.items()
        if n and (large := by_size.get((series, 10 * n)))
    ]
    for field, noun, unit in (("microseconds", "time", "us"), ("workspace_bytes", "workspace", "bytes")):
        growths = [
            (_growth(small[field], large[field]), f"{name}  {small[field]:.0f} -> {large[field]:.0f} {unit}")
            for name, small, large in pairs
        ]
        claim = f"pairs at ten times the work take over {_MAX_GROWTH}x the {noun}"
        lines += list_over(growths, _MAX_GROWTH, claim)
    beside_eager = [
        (
            timing["microseconds"] / eager,
            f"{case.workload.name}  {timing['microseconds']:.0f} us, PyTorch {eager:.0f}",
        )
        for case, row, timing in timed
        if not case.n and (eager := row["peers"].get("eager"))
    ]
    if beside_eager:
        claim = f"gathers and scatters take over {_MAX_EAGER_RATIO}x the time of eager PyTorch"
        lines += list_over(beside_eager, _MAX_EAGER_RATIO, claim)
    return "\n".join(lines)


def _against_floor(row: Mapping[str, Any], timing: Mapping[str, Any]) -> str:
    return f"{timing['microseconds']:.0f} us, floor {row['floor']:.0f}"


def _growth(before: float, after: float) -> float:
    if not before:
        return float("inf") if after else 1
    return after / before
