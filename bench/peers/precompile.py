"""Fills torch.compile's cache from many processes, as compiling one workload at a time takes minutes."""

import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ..workloads import Workload

_MAX_PROCESSES = 13  # Each process holds a CUDA context and one workload's tensors.
_SECONDS = 60  # What is not compiled by then is compiled when it is timed.


@contextmanager
def private_cache() -> Iterator[Path]:
    """Gives a temporary torch.compile cache to the processes that start inside the context."""
    with TemporaryDirectory(prefix="indexsmith-bench-", ignore_cleanup_errors=True) as folder:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder
        # A pool of compiler workers takes longer to start than a kernel takes to build.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        yield Path(folder)


def precompile(workloads: Sequence[Workload], device: str, cache: Path) -> None:
    count = min(_MAX_PROCESSES, os.cpu_count() or 1, len(workloads))
    if device != "cuda" or count < 2:  # A host may lack the memory for several workloads at once.
        return
    spawn = multiprocessing.get_context("spawn")
    processes = [
        spawn.Process(target=_compile, args=(workloads[i::count], device), daemon=True) for i in range(count)
    ]
    deadline = time.monotonic() + _SECONDS
    for process in processes:
        process.start()
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
        process.join()
    # These choices of block size were timed on a crowded GPU. Without them, Inductor chooses again.
    for choice in cache.rglob("*.best_config"):
        choice.unlink()


def _compile(workloads: Sequence[Workload], device: str) -> None:
    import torch

    for workload in workloads:
        with suppress(Exception):  # A failing workload fails again when it is timed, and is reported then.
            _call_once(workload, device)
        torch.cuda.empty_cache()


def _call_once(workload: Workload, device: str) -> None:
    from ..tensors import draw_tensors
    from .eager import find_eager
    from .problem import Problem
    from .pytorch import compiled

    problem = Problem(workload.op, draw_tensors(workload, device) | workload.scalars, workload.zeroed)
    if find_eager(problem.op, problem.arguments) and (peer_call := compiled(problem)):
        peer_call.call()
