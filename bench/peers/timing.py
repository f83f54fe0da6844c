"""Checks and times one peer on one problem."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from ..checking import Reference
from ..clocks import Call, Clock
from ..results import Timing
from . import pytorch
from .eager import find_eager
from .problem import Entrant, Problem

_FEWER_REPEATS = {0.02: 3, 0.3: 1}  # For a call of more than so many seconds.


def time_peer(name: str, problem: Problem, reference: Reference, clock: Clock) -> Timing:
    """An empty Timing where the peer has no way to solve the problem."""
    if not find_eager(problem.op, problem.arguments):
        return Timing()
    with _mode(name):
        entrant = _maker(name)(problem)
        if not entrant:
            return Timing()
        if mismatch := reference.peer_mismatch(entrant.to_tensor(entrant.call())):
            return Timing(failed=mismatch)

        start = time.perf_counter()
        entrant.to_tensor(entrant.call())
        clock.wait()
        seconds = time.perf_counter() - start
        most = min(
            (count for limit, count in _FEWER_REPEATS.items() if seconds > limit), default=clock.repeats
        )
        return Timing(entrant.time(clock, entrant.call, min(most, clock.repeats)))


def time_in_turns(name: str, problem: Problem, calls: Sequence[Call], clock: Clock) -> list[float]:
    """Microseconds for each call, and last for the peer, which time_peer has checked."""
    with _mode(name):
        entrant = _maker(name)(problem)
        assert entrant
        return clock.medians([*calls, entrant.call])


def _mode(name: str) -> AbstractContextManager[object]:
    return pytorch.deterministic_mode() if name == "determ" else nullcontext()


def _maker(name: str) -> Callable[[Problem], Entrant | None]:
    """Imports late, so that a missing package costs its own column alone."""
    if name == "jax":
        from . import with_jax

        return with_jax.entrant
    if name == "numpy":
        from . import with_numpy

        return with_numpy.entrant
    return {
        "eager": pytorch.eager,
        "determ": pytorch.eager,
        "prealloc": pytorch.preallocated,
        "compile": pytorch.compiled,
        "segreduce": pytorch.segment_reduce,
        "csr": pytorch.csr_product,
    }[name]
