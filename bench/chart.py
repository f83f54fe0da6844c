"""Draws each workload's times as multiples of its floor. The same rows give the same bytes."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .peers import TITLES
from .summary import Row

_STYLE = {
    "svg.hashsalt": "indexsmith",
    "svg.fonttype": "none",
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
}
_MAX_RATIO = 32  # A slower peer is drawn at the edge, so that it does not squeeze the rest.

# Shapes as well as colours, for readers who cannot tell the colours apart.
_MARKS = {
    "eager": ("s", "#D55E00"),
    "determ": ("x", "#999999"),
    "prealloc": ("P", "#999999"),
    "compile": ("D", "#E69F00"),
    "segreduce": ("v", "#CC79A7"),
    "csr": ("^", "#009E73"),
    "jax": ("*", "#56B4E9"),
    "numpy": ("p", "#0072B2"),
}


def draw_chart(rows: list[Row], hardware: str, path: Path) -> None:
    floors = [(row, row.floor) for row in rows if row.floor]
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(9, 1.5 + 0.22 * len(floors)), layout="constrained")
        axes = figure.subplots()

        def plot(times: list[float | None], label: str, marker: str, colour: str, layer: int) -> None:
            points = [
                (min(t / floor, _MAX_RATIO), y)
                for y, (t, (_, floor)) in enumerate(zip(times, floors, strict=True))
                if t
            ]
            if points:
                axes.plot(*zip(*points, strict=True), marker, color=colour, ms=5, label=label, zorder=layer)

        plot([row.time for row, _ in floors], "indexsmith", "o", "black", 3)
        for name, (marker, colour) in _MARKS.items():
            plot([row.peers.get(name) for row, _ in floors], TITLES[name], marker, colour, 2)

        axes.set_xscale("log", base=2)
        axes.set_xticks([1, 2, 4, 8, 16, _MAX_RATIO], ["1", "2", "4", "8", "16", f"{_MAX_RATIO} or more"])
        axes.set_xlabel(f"Time over the memory floor on {hardware} (lower is better)")
        axes.set_yticks(range(len(floors)), [row.name for row, _ in floors])
        axes.set_ylim(len(floors) - 0.4, -0.6)
        axes.axvline(1, color="#666666", linewidth=0.8, zorder=1)
        axes.grid(color="#e6e6e6")
        axes.set_axisbelow(True)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        figure.legend(loc="outside upper center", ncols=4, frameon=False)
        figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})
