"""Shows what each kernel variant earns: how much longer the calls that launch it would take without it."""

import argparse
import json
import statistics
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

# Where the binding is not installed, take the checkout's.
sys.path.append(str(Path(__file__).resolve().parent.parent / "python"))

import torch

import indexsmith
from indexsmith._abi import DTYPES

from .checking import Reference, poison
from .clocks import Call, Clock, CpuClock, CudaClock
from .sweep import sweep_cases
from .tensors import draw_tensors
from .trial import why_missing
from .workloads import SHIPPED, Recipe, Workload, WorkloadError, choose_workloads, read_workloads

_FILES = (SHIPPED, *(SHIPPED.with_name(f"{name}.yaml") for name in ("everyday", "small", "layouts")))
_LEAST_GAIN = 1.1  # A variant that never earns this much is not worth its code and build time.
_SHORT_MICROSECONDS = 50  # Calls this short are noisy,
_SHORT_REPEATS = 5  # so they get this many times the repeats.


@dataclass(frozen=True)
class Earning:
    variant: str
    workload: str
    dtype: str  # Of the op's first output.
    microseconds: float
    without: float  # The time of the same call, planned with the variant excluded.
    replaced_by: tuple[str, ...]

    @property
    def gain(self) -> float:
        return self.without / self.microseconds


class WrongResult(Exception):
    """Two variants have given different bits."""


def measure(
    library: indexsmith.Library, workload: Workload, clock: Clock, context: indexsmith.Context
) -> Iterator[Earning]:
    op, tensors = library.ops[workload.op], draw_tensors(workload, clock.device)
    args = op.bind(**tensors, **workload.scalars)
    outputs = {name: tensors[name] for name in tensors if "output" in op.parameters[name].flags}

    updated = {
        name: tensor.clone() for name, tensor in outputs.items() if "inout" in op.parameters[name].flags
    }

    def run_once(plan: indexsmith.Plan) -> Call:
        workspace = torch.empty(plan.workspace_size, dtype=torch.uint8, device=clock.device)
        for tensor in (workspace, *outputs.values()):
            poison(tensor)
        for name, old in updated.items():
            outputs[name].copy_(old)
        call = partial(plan.run, args, replace(context, workspace=workspace))
        call()
        return call

    usual = op.plan(args, context)
    launched = usual.variants(args, context)
    rivals = {
        name: op.plan(args, context, exclude=name) for name in launched if library.variants[name].is_optional
    }
    calls = [run_once(usual)]
    reference = Reference("the usual plan", {name: tensor.clone() for name, tensor in outputs.items()}, None)
    for name, plan in rivals.items():
        calls.append(run_once(plan))
        is_stable = usual.precision.bit_stable and plan.precision.bit_stable  # Either may use atomics.
        if is_stable and (mismatch := reference.mismatch(tensors)):
            raise WrongResult(f"{workload.name}, without {name}: {mismatch}")
    times = clock.medians(calls) if rivals else [0.0]
    if rivals and times[0] < _SHORT_MICROSECONDS:
        times = clock.medians(calls, _SHORT_REPEATS * clock.repeats)
    dtype = workload.tensors[next(name for name in op.parameters if name in outputs)].dtype
    for (name, plan), time in zip(rivals.items(), times[1:], strict=True):
        others = tuple(other for other in plan.variants(args, context) if other not in launched)
        yield Earning(name, workload.name, dtype, times[0], time, others)


def describe(variants: Sequence[str], earnings: Sequence[Earning]) -> Iterator[str]:
    """Gives a row for each variant and width of element."""
    yield f"{'variant':26}{'bytes':>6}{'calls':>6}{'least':>7}{'median':>7}{'most':>7}  where it earns most"
    for variant in variants:
        by_width: dict[int, list[Earning]] = {}
        for earning in sorted(earnings, key=lambda earning: earning.gain):
            if earning.variant == variant:
                by_width.setdefault(DTYPES[earning.dtype][1], []).append(earning)
        if not by_width:
            yield f"{variant:32}{0:6}"
        for width, own in sorted(by_width.items()):
            gains = (own[0].gain, statistics.median(earning.gain for earning in own), own[-1].gain)
            figures = "".join(f"{gain:7.2f}" for gain in gains)
            note = f"  (under {_LEAST_GAIN} everywhere)" if own[-1].gain < _LEAST_GAIN else ""
            yield f"{variant:26}{width:6}{len(own):6}{figures}  {own[-1].workload}{note}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.variants", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="GLOB", help="which workloads, such as 'embedding/*' (default: all)")
    add("--library", type=Path, default=Path("build/libindexsmith.so"), metavar="SO")
    add("--json", type=Path, metavar="FILE", help="also write each call's times here")
    add("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    add("--allow-atomics", action="store_true", help="let plans use float atomics")
    add("--also", choices=DTYPES, metavar="DTYPE", help="repeat the f32 workloads in this dtype")
    add("--scale", type=float, default=1, metavar="X", help="multiply the workloads' main sizes by X")
    add("--repeats", type=int, default=5, metavar="N", help="timed calls for each median (default: 5)")
    options = parser.parse_intermixed_args()
    if not (options.scale > 0 and options.repeats > 0):
        parser.error("--scale and --repeats must be above 0")
    return options


def _optional(variants: Mapping[str, indexsmith.Variant], device: str) -> list[str]:
    return [name for name, variant in variants.items() if variant.is_optional and variant.device == device]


def _recast(workloads: Sequence[Workload], dtype: str) -> list[Workload]:
    def tensors(workload: Workload) -> dict[str, Recipe]:
        return {
            name: replace(r, dtype=dtype) if r.dtype == "f32" else r for name, r in workload.tensors.items()
        }

    return [
        replace(w, name=f"{w.name} in {dtype}", tensors=tensors(w))
        for w in workloads
        if tensors(w) != w.tensors
    ]


def run(options: argparse.Namespace) -> None:
    library = indexsmith.Library(options.library)
    offered = [workload for path in _FILES for workload in read_workloads(path, options.scale)]
    offered += [case.workload for case in sweep_cases(options.scale)]
    chosen = choose_workloads(offered, options.patterns)
    chosen += _recast(chosen, options.also) if options.also else []
    workloads = [workload for workload in chosen if not why_missing(library.ops.get(workload.op), workload)]
    clock = CudaClock(options.repeats) if options.device == "cuda" else CpuClock(options.repeats)
    context = indexsmith.Context(clock.device, stream=clock.stream, allow_atomics=options.allow_atomics)
    lacking = len(chosen) - len(workloads)
    print(f"{clock.hardware}; {len(workloads)} workloads, and {lacking} that the build lacks.")
    print("A gain is the time without a variant over the time with it.", flush=True)
    earnings: list[Earning] = []
    try:
        for workload in workloads:
            earnings += measure(library, workload, clock, context)
    finally:  # A run that fails or is interrupted keeps its results so far.
        print(*describe(_optional(library.variants, clock.device), earnings), sep="\n")
        if options.json:
            options.json.write_text(
                json.dumps([asdict(e) for e in earnings], indent=1) + "\n", encoding="utf-8"
            )


if __name__ == "__main__":
    try:
        run(parse_options())
    except (WorkloadError, WrongResult, indexsmith.Error, OSError) as error:
        sys.exit(f"error: {error}")
