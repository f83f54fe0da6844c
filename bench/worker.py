"""Runs the trials in a child process, so that a crash, a hang or a kernel's fault costs one workload."""

import multiprocessing
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

import indexsmith

from .results import Machine, Result, Settings, Timing
from .workloads import Workload

_START_SECONDS = 300  # PyTorch's first import can be slow.


class StartError(Exception):
    """No workload can run."""


class Worker:
    def __init__(self, settings: Settings, timeout: float) -> None:
        self._settings = settings
        self._timeout = timeout
        self.machine = self._start()

    def results(self, workloads: Sequence[Workload]) -> Iterator[Result]:
        usable = True
        for workload in workloads:
            if not usable:
                self.stop()
                self._start()
            try:
                self._pipe.send(workload)
                result, usable = self._receive(self._timeout)
            except OSError as error:
                result, usable = _failure(self._settings, str(error)), False
            yield result

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _start(self) -> Machine:
        spawn = multiprocessing.get_context("spawn")
        self._pipe, theirs = spawn.Pipe()
        self._process = spawn.Process(target=_serve, args=(theirs, self._settings), daemon=True)
        self._process.start()
        theirs.close()
        try:
            answer = self._receive(_START_SECONDS)
        except OSError as error:
            answer = str(error)
        if not isinstance(answer, Machine):
            self.stop()
            raise StartError(answer)
        return answer

    def _receive(self, seconds: float) -> Any:
        if not self._pipe.poll(seconds):
            raise TimeoutError(f"no result after {seconds:g} s")
        try:
            return self._pipe.recv()
        except EOFError:
            self._process.join()
            raise ChildProcessError(f"the process died with exit code {self._process.exitcode}") from None


def _failure(settings: Settings, reason: str) -> Result:
    return Result([Timing(failed=reason) for _ in settings.libraries])


def _serve(pipe: Connection, settings: Settings) -> None:
    """Sends a Machine or why it cannot start; then answers each Workload."""
    try:
        libraries = [indexsmith.Library(path) for path in settings.libraries]
        import torch  # Here, so that the parent pays nothing for it.
    except OSError as error:
        return pipe.send(str(error))
    except ImportError as error:
        return pipe.send(f"{error}. The benchmarks make their data with PyTorch: pip install torch")
    from .clocks import CpuClock, CudaClock
    from .trial import run_trial

    on_gpu = settings.device != "cpu" and torch.cuda.is_available()
    if settings.device == "cuda" and not on_gpu:
        return pipe.send("PyTorch finds no GPU")
    if settings.threads:
        torch.set_num_threads(settings.threads)
    clock = CudaClock(settings.repeats) if on_gpu else CpuClock(settings.repeats)
    pipe.send(Machine(clock.device, clock.hardware, clock.bandwidth(), str(torch.__version__)))
    while True:
        workload = pipe.recv()
        try:
            result = run_trial(workload, libraries, clock, settings)
        except Exception as error:
            first_line = str(error).partition("\n")[0]
            result = _failure(settings, f"{type(error).__name__}: {first_line}")
        pipe.send((result, clock.is_usable()))
