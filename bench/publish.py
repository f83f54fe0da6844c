"""Turns the JSON of a run into a Markdown table, which it prints, and an SVG chart."""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .peers import TITLES
from .summary import Row, describe_means, read_rows


def markdown(results: Mapping[str, Any], rows: list[Row]) -> Iterator[str]:
    machine, peers = results["machine"], [name for name in TITLES if any(name in row.peers for row in rows)]
    versions = f"PyTorch {machine['pytorch']}" + (f", JAX {machine['jax']}" if "jax" in peers else "")
    yield (
        f"{machine['hardware']}, on which a copy moves {machine['bandwidth'] / 1e9:.0f} GB/s; {versions}. "
        f"Times are microseconds, the median of {results['settings']['repeats']}. Bold is a row's fastest."
    )
    yield ""
    yield from (f"- {line}" for line in describe_means(rows))
    yield ""
    titles = ["Floor", "indexsmith", *(TITLES[name] for name in peers)]
    titles += ["Best peer / indexsmith"] * bool(peers)
    yield _line(["Workload", *titles])
    yield "|---|" + "--:|" * len(titles)
    for row in rows:
        found = results["workloads"][row.name]
        times = {"": row.time} | {name: row.peers.get(name) for name in peers}
        failed = {*found.get("peer_failures", ()), *[""] * (row.time is None)}
        least = min(filter(None, times.values()), default=None)
        cells = [row.name, "launch" if found["floor"] and not row.floor else _number(row.floor)]
        for name, time in times.items():
            cells.append("no result" if name in failed else _number(time, bold=time == least))
        if peers:
            cells.append(f"{min(row.peers.values()) / row.time:.2f}" if row.peers and row.time else "")
        yield _line(cells)


def _number(value: float | None, bold: bool = False) -> str:
    if value is None:
        return ""
    text = f"{value:.1f}" if value < 100 else f"{value:.0f}"
    return f"**{text}**" if bold else text


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.publish", description=__doc__)
    parser.add_argument("results", type=Path, metavar="JSON", help="from python -m bench --json")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the chart here; needs matplotlib")
    parser.add_argument("--library", type=int, default=0, metavar="N", help="which of the run's, from 0")
    options = parser.parse_args()
    try:
        results = json.loads(options.results.read_bytes())
        rows = read_rows(results, options.library)
    except (OSError, ValueError, LookupError, TypeError) as error:
        sys.exit(f"error: cannot read library {options.library}'s results from {options.results}: {error!r}")
    print("\n".join(markdown(results, rows)))
    if options.chart:
        try:
            from .chart import draw_chart

            draw_chart(rows, results["machine"]["hardware"], options.chart)
        except (ImportError, OSError) as error:
            sys.exit(f"error: cannot draw the chart: {error}")


if __name__ == "__main__":
    main()
