"""Checks and times ops, and compares each time with the workload's memory floor."""

import argparse
import json
import sys
import time
from pathlib import Path

# Where the binding is not installed, take the checkout's. The worker inherits this path.
sys.path.append(str(Path(__file__).resolve().parent.parent / "python"))

from .cliffs import describe_cliffs
from .peers import DEFAULT_PEERS, TITLES
from .peers.precompile import precompile, private_cache
from .report import Report
from .results import Settings
from .summary import describe_losses, describe_means, read_rows
from .sweep import sweep_cases
from .worker import StartError, Worker
from .workloads import SHIPPED, Workload, WorkloadError, choose_workloads, read_workloads


def peer_names(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(text.split(",")))
    for name in names:
        if name not in TITLES:
            raise argparse.ArgumentTypeError(f"'{name}' is not a peer; choose from {', '.join(TITLES)}")
    return names


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="GLOB", help="which workloads, such as 'embedding/*' (default: all)")
    add("--library", action="append", type=Path, metavar="SO", help="repeat it to compare builds")
    add("--workloads", type=Path, default=SHIPPED, metavar="FILE", help="in place of bench/workloads.yaml")
    add("--sweep", action="store_true", help="generated cases of many widths, sizes and distributions")
    add("--list", action="store_true", help="print the workloads' names, and time nothing")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--peers", action="store_true", help="also time the device's default peers")
    add("--peer", type=peer_names, metavar="A,B", help=f"time these peers alone: {', '.join(TITLES)}")
    add("--device", choices=["cpu", "cuda"], help="default: the GPU if there is one")
    add("--arch", help="use this arch, such as avx2 or sm80")
    add("--threads", type=int, default=0, metavar="N", help="the most CPU threads to use")
    add("--no-workspace", action="store_true", help="plan without scratch memory")
    add("--allow-atomics", action="store_true", help="let plans use float atomics")
    add("--force", action="append", default=[], metavar="VARIANT", help="launch it wherever it can run")
    add("--exclude", action="append", default=[], metavar="VARIANT", help="never launch it")
    add("--scale", type=float, default=1, metavar="X", help="multiply the workloads' main sizes by X")
    add("--repeats", type=int, metavar="N", help="timed calls for each median (default: 15; 5 in a sweep)")
    add("--timeout", type=float, default=90, metavar="SECONDS", help="for each workload (default: 90)")
    add("--peer-timeout", type=float, default=40, metavar="SECONDS", help="for a peer on one (default: 40)")
    options = parser.parse_intermixed_args()
    if options.repeats is None:
        options.repeats = 5 if options.sweep else 15
    if options.sweep and options.workloads != SHIPPED:
        parser.error("--sweep makes its own workloads, so it cannot take --workloads")
    for name in ("scale", "repeats", "timeout", "peer_timeout"):
        if not getattr(options, name) > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    return options


def save(report: Report, path: Path | None) -> None:
    if path:
        path.write_text(json.dumps(report.as_json(), indent=2) + "\n", encoding="utf-8")


def run(options: argparse.Namespace) -> int:
    cases = sweep_cases(options.scale) if options.sweep else []
    offered = [case.workload for case in cases] or read_workloads(options.workloads, options.scale)
    workloads = choose_workloads(offered, options.patterns)
    if options.list:
        print("\n".join(workload.name for workload in workloads))
        return 0
    settings = Settings(
        libraries=tuple(options.library or [Path("build/libindexsmith.so")]),
        device=options.device,
        arch=options.arch,
        threads=options.threads,
        no_workspace=options.no_workspace,
        allow_atomics=options.allow_atomics,
        forced=tuple(options.force),
        excluded=tuple(options.exclude),
        repeats=options.repeats,
    )
    with private_cache() as cache:
        report = measure(workloads, settings, options, cache)
    print(report.closing())
    results = report.as_json()
    for number, library in enumerate(settings.libraries):
        rows = read_rows(results, number)
        lines = list(describe_losses(rows))
        if lines:
            lines += describe_means(rows)
        if options.sweep:
            lines.append(describe_cliffs(cases, results["workloads"], number))
        if lines:
            print("", library, *lines, sep="\n")
    return 1 if report.failures() else 0


def measure(
    workloads: list[Workload], settings: Settings, options: argparse.Namespace, cache: Path
) -> Report:
    worker = Worker(settings, options.timeout, options.peer_timeout)
    peers = options.peer or (DEFAULT_PEERS[worker.machine.device] if options.peers else ())
    report = Report(workloads, settings, worker.machine, options.scale, peers)
    saved_at = 0.0
    try:
        if "compile" in peers:
            precompile(workloads, worker.machine.device, cache)
        print(report.heading(), flush=True)
        for workload in workloads:
            result = worker.time_libraries(workload)
            if result.checked_against:
                worker.add_peers(workload, peers, result)
            print(report.add(workload, result), flush=True)
            if time.monotonic() > saved_at + 1:  # A run that is killed then keeps its results so far.
                save(report, options.json)
                saved_at = time.monotonic()
    finally:
        worker.stop()
        save(report, options.json)
    return report


if __name__ == "__main__":
    try:
        sys.exit(run(parse_options()))
    except (WorkloadError, StartError, OSError) as error:
        sys.exit(f"error: {error}")
