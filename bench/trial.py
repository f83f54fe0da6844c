"""Checks and times one workload, on each library and on the same data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch

import indexsmith

from .checking import Reference, find_reference, poison
from .clocks import Call, Clock
from .floor import floor_bytes
from .peers import find_peer
from .results import Result, Settings, Timing
from .tensors import draw_tensors
from .workloads import Workload


def run_trial(
    workload: Workload, libraries: Sequence[indexsmith.Library], clock: Clock, settings: Settings
) -> Result:
    ops = [library.ops.get(workload.op) for library in libraries]
    timings = [Timing(skipped=_why_missing(op, workload)) for op in ops]
    present = [(op, timing) for op, timing in zip(ops, timings, strict=True) if op and not timing.skipped]
    if not present:
        return Result(timings)

    trial = _Trial(workload, present[0][0], clock, settings)
    ready = []
    for op, timing in present:
        try:
            ready.append((timing, trial.prepare(op, timing)))
        except (indexsmith.Error, _WrongResult) as error:
            timing.failed = str(error)
    for (timing, _), time in zip(ready, clock.medians([call for _, call in ready]), strict=True):
        timing.microseconds = time

    result = Result(timings, floor_bytes(workload, trial.tensors, trial.old_contents))
    result.checked_against = trial.reference.source if trial.reference else None
    arguments = trial.tensors | workload.scalars
    if settings.peers and (peer := find_peer(workload.op, arguments)):
        result.peers["eager"] = clock.medians([partial(peer, **arguments)])[0]
    return result


def _why_missing(op: indexsmith.Op | None, workload: Workload) -> str | None:
    if op is None:
        return f"the build has no {workload.op}"
    wanted = {
        (op.type_variables.index(parameter.type_variable), workload.tensors[name].dtype)
        for name, parameter in op.parameters.items()
        if parameter.type_variable and name in workload.tensors
    }
    if not any(wanted <= set(enumerate(cell.types)) for cell in op.cells):
        return f"the build has no {workload.op} for {', '.join(dtype for _, dtype in sorted(wanted))}"
    return None


class _WrongResult(Exception):
    pass


class _Trial:
    def __init__(self, workload: Workload, op: indexsmith.Op, clock: Clock, settings: Settings) -> None:
        self.tensors = draw_tensors(workload, clock.device)
        self.reference: Reference | None = None
        self._scalars = workload.scalars
        self._context = indexsmith.Context(
            device=clock.device,
            stream=clock.stream,
            arch=settings.arch,
            threads=settings.threads,
            no_workspace=settings.no_workspace,
            allow_atomics=settings.allow_atomics,
        )
        in_place = {"inout", "accumulable"} if self._scalars.get("accumulate") else {"inout"}
        flags = {name: parameter.flags for name, parameter in op.parameters.items() if name in self.tensors}
        self._outputs = [name for name in flags if "output" in flags[name]]
        self.old_contents = {name: self.tensors[name].clone() for name in flags if flags[name] & in_place}

    def prepare(self, op: indexsmith.Op, timing: Timing) -> Call:
        """A planned call that was seen to give the right result."""
        args = op.bind(**self.tensors, **self._scalars)
        plan = op.plan(args, self._context)
        timing.sku, timing.workspace_bytes = plan.sku.name, plan.workspace_size
        workspace = torch.empty(plan.workspace_size, dtype=torch.uint8, device=self._context.device)
        poison(workspace)
        call = partial(plan.run, args, replace(self._context, workspace=workspace))

        for name in self._outputs:
            if name in self.old_contents:
                self.tensors[name].copy_(self.old_contents[name])
            else:
                poison(self.tensors[name])
        self.reference = self.reference or find_reference(op, plan.precision, self.tensors, self._scalars)
        call()
        if mismatch := self.reference.mismatch(self.tensors):
            raise _WrongResult(mismatch)
        return call
