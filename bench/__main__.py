"""Checks and times ops, and compares each time with the workload's memory floor."""

import argparse
import json
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

# The binding is not installed, so take the checkout's. The worker inherits this path.
sys.path.append(str(Path(__file__).resolve().parent.parent / "python"))

from .report import Report
from .results import Settings
from .worker import StartError, Worker
from .workloads import SHIPPED, Workload, WorkloadError, read_workloads


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="GLOB", help="which workloads, such as 'embedding/*' (default: all)")
    add("--library", action="append", type=Path, metavar="SO", help="repeat it to compare builds")
    add("--workloads", type=Path, default=SHIPPED, metavar="FILE", help="in place of bench/workloads.yaml")
    add("--list", action="store_true", help="print the workloads' names, and time nothing")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--peers", action="store_true", help="also time eager PyTorch")
    add("--device", choices=["cpu", "cuda"], help="default: the GPU if there is one")
    add("--arch", help="use this arch, such as avx2 or sm80")
    add("--threads", type=int, default=0, metavar="N", help="the most CPU threads to use")
    add("--no-workspace", action="store_true", help="plan without scratch memory")
    add("--allow-atomics", action="store_true", help="let plans use float atomics")
    add("--scale", type=float, default=1, metavar="X", help="multiply the workloads' main sizes by X")
    add("--repeats", type=int, default=15, metavar="N", help="timed calls for each median (default: 15)")
    add("--timeout", type=float, default=90, metavar="SECONDS", help="for each workload (default: 90)")
    options = parser.parse_intermixed_args()
    for name in ("scale", "repeats", "timeout"):
        if not getattr(options, name) > 0:
            parser.error(f"--{name} must be above 0")
    return options


def choose(workloads: list[Workload], patterns: Sequence[str]) -> list[Workload]:
    patterns = patterns or ["*"]
    for pattern in patterns:
        if not any(fnmatchcase(workload.name, pattern) for workload in workloads):
            raise WorkloadError(f"no workload matches '{pattern}'. --list prints their names.")
    return [w for w in workloads if any(fnmatchcase(w.name, pattern) for pattern in patterns)]


def run(options: argparse.Namespace) -> int:
    workloads = choose(read_workloads(options.workloads, options.scale), options.patterns)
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
        peers=options.peers,
        repeats=options.repeats,
    )
    worker = Worker(settings, options.timeout)
    try:
        report = Report(workloads, settings, worker.machine, options.scale)
        print(report.heading(), flush=True)
        for workload, result in zip(workloads, worker.results(workloads), strict=True):
            print(report.add(workload, result), flush=True)
            if options.json:  # After each row, so that a run that is cut short keeps what it found.
                options.json.write_text(json.dumps(report.as_json(), indent=2) + "\n", encoding="utf-8")
    finally:
        worker.stop()
    print(report.closing())
    return 1 if report.failures() else 0


if __name__ == "__main__":
    try:
        sys.exit(run(parse_options()))
    except (WorkloadError, StartError, OSError) as error:
        sys.exit(f"error: {error}")
