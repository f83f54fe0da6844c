"""Runs the trials in a child process, so that a crash, a hang or a kernel's fault loses only one timing."""

import multiprocessing
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from multiprocessing.connection import Connection
from typing import Any

import indexsmith

from .results import Machine, Result, Settings, Timing
from .workloads import Workload

_START_SECONDS = 300  # PyTorch's first import can be slow.
_MAX_RESTARTS = 2  # A restart takes seconds, so a peer is dropped after it causes this many.


class StartError(Exception):
    """No workload can run."""


@dataclass(frozen=True)
class _Retime:
    peer: str


class Worker:
    def __init__(self, settings: Settings, timeout: float, peer_timeout: float) -> None:
        self._settings = settings
        self._timeout = timeout
        self._peer_timeout = peer_timeout
        self._restarts: Counter[str] = Counter()
        self.machine = self._start()

    def time_libraries(self, workload: Workload) -> Result:
        if not self._usable:
            self.stop()
            self._start()
        answer = self._ask(workload, self._timeout)
        return (
            answer
            if isinstance(answer, Result)
            else Result([Timing(failed=answer) for _ in self._settings.libraries])
        )

    def add_peers(self, workload: Workload, peers: Sequence[str], result: Result) -> None:
        """Times the peers. Call time_libraries first, so that the child holds the workload's tensors."""
        for peer in peers:
            if self._restarts[peer] >= _MAX_RESTARTS:
                result.peer_failures[peer] = f"left out, after it stopped the process {_MAX_RESTARTS} times"
                continue
            if not self._usable and not (self.time_libraries(workload).checked_against and self._usable):
                return
            answer = self._ask(peer, self._peer_timeout)
            timing = answer if isinstance(answer, Timing) else Timing(failed=answer)
            self._restarts[peer] += not self._usable
            if timing.failed:
                result.peer_failures[peer] = timing.failed
            elif timing.microseconds:
                result.peers[peer] = timing.microseconds
        if self.machine.device == "cpu" and result.peers and self._usable:
            self._retime_best_peer(result)

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _retime_best_peer(self, result: Result) -> None:
        """A shared CPU drifts within seconds, so the best peer is interleaved with the libraries."""
        peer = min(result.peers, key=result.peers.__getitem__)
        if peer == "jax":  # JAX's calls return before they are done.
            return
        timed = [timing for timing in result.timings if timing.microseconds]
        times = self._ask(_Retime(peer), self._timeout)
        if isinstance(times, list) and len(times) == len(timed) + 1:
            result.peers[peer] = times.pop()
            for timing, time in zip(timed, times, strict=True):
                timing.microseconds = time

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
        self._usable = True
        return answer

    def _ask(self, request: Workload | str | _Retime, seconds: float) -> Any:
        """Returns the child's answer, or a string that says why there is none."""
        try:
            self._pipe.send(request)
            answer, self._usable = self._receive(seconds)
        except OSError as error:
            answer, self._usable = str(error), False
        return answer

    def _receive(self, seconds: float) -> Any:
        if not self._pipe.poll(seconds):
            raise TimeoutError(f"no result after {seconds:g} s")
        try:
            return self._pipe.recv()
        except EOFError:
            self._process.join()
            raise ChildProcessError(f"the process died with exit code {self._process.exitcode}") from None


def _serve(pipe: Connection, settings: Settings) -> None:
    """Sends a Machine or why it cannot start; then answers each Workload, and what is asked after it."""
    try:
        libraries = [indexsmith.Library(path) for path in settings.libraries]
        import torch  # Only the child imports PyTorch, so that the parent starts quickly.
    except OSError as error:
        return pipe.send(str(error))
    except ImportError as error:
        return pipe.send(f"{error}. The benchmarks make their data with PyTorch: pip install torch")
    from .clocks import CpuClock, CudaClock
    from .trial import Trial

    on_gpu = settings.device != "cpu" and torch.cuda.is_available()
    if settings.device == "cuda" and not on_gpu:
        return pipe.send("PyTorch finds no GPU")
    if settings.threads:
        torch.set_num_threads(settings.threads)
    # By default, JAX takes three quarters of the GPU's memory.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if not on_gpu:
        os.environ["JAX_PLATFORMS"] = "cpu"
    clock = CudaClock(settings.repeats) if on_gpu else CpuClock(settings.repeats)
    pipe.send(
        Machine(clock.device, clock.hardware, clock.bandwidth(), str(torch.__version__), _jax_version())
    )
    answer: Result | Timing | list[float] | str
    while True:
        request = pipe.recv()
        try:
            if isinstance(request, Workload):
                trial = Trial(request, clock, settings)
                answer = trial.time_libraries(libraries)
            elif isinstance(request, _Retime):
                answer = trial.time_interleaved(request.peer)
            else:
                answer = trial.time_peer(request)
        except Exception as error:
            first_line = str(error).strip().partition("\n")[0]
            answer = f"{type(error).__name__}: {first_line}"
        pipe.send((answer, clock.is_usable()))


def _jax_version() -> str | None:
    try:
        return metadata.version("jax")
    except metadata.PackageNotFoundError:
        return None
