"""Spreads the generator's work over the cores."""

import ctypes
import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_FEW_ITEMS = 3  # Too few to pay for starting processes.
_PR_SET_PDEATHSIG = 1
_job: Callable[[int], Any]  # A worker's.


def map_on_all_cores(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Workers inherit the items, since a pickled node would no longer be the only one of its kind."""
    if len(items) <= _FEW_ITEMS:
        return list(map(work, items))
    count, fork = min(len(items), len(os.sched_getaffinity(0))), multiprocessing.get_context("fork")
    with ProcessPoolExecutor(count, fork, _start, (lambda number: work(items[number]),)) as pool:
        return list(pool.map(_run, range(len(items))))


def _start(job: Callable[[int], Any]) -> None:
    """A worker holds the folder's lock too, so it must not outlive its parent. That answers interrupts."""
    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _run(number: int) -> Any:
    return _job(number)
