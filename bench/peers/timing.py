"""Checks and times one peer on one problem."""

import time
from collections.abc import Callable
from contextlib import nullcontext

from ..checking import Reference
from ..clocks import Clock
from ..results import Timing
from . import pytorch
from .eager import find_eager
from .problem import Entrant, Problem

_FEWER_REPEATS = {0.02: 3, 0.3: 1}  # For a call of more than so many seconds.


def time_peer(name: str, problem: Problem, reference: Reference, clock: Clock) -> Timing:
    """An empty Timing where the peer has no way to solve the problem."""
    if not find_eager(problem.op, problem.arguments):
        return Timing()
    with pytorch.deterministic_mode() if name == "determ" else nullcontext():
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
