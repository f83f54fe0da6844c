"""Checks and times one peer on one problem."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from ..checking import Reference
from ..clocks import Call, Clock
from ..results import Timing
from . import pytorch
from .eager import find_eager
from .problem import WITH_MANY_PEERS, PeerCall, Problem

# A call that takes more seconds than a key is repeated at most that key's number of times.
_FEWER_REPEATS = {0.02: 3, 0.3: 1}


def time_peer(name: str, problem: Problem, reference: Reference, clock: Clock) -> Timing:
    """Returns an empty Timing if the peer has no way to solve the problem."""
    is_general = name in ("eager", "determ", "compile")
    if not find_eager(problem.op, problem.arguments) or not (is_general or problem.op in WITH_MANY_PEERS):
        return Timing()
    with _mode(name):
        peer_call = _factory(name)(problem)
        if not peer_call:
            return Timing()
        if mismatch := reference.peer_mismatch(peer_call.to_tensor(peer_call.call())):
            return Timing(failed=mismatch)

        start = time.perf_counter()
        peer_call.to_tensor(peer_call.call())
        clock.wait()
        seconds = time.perf_counter() - start
        max_repeats = min(
            (count for limit, count in _FEWER_REPEATS.items() if seconds > limit), default=clock.repeats
        )
        return Timing(peer_call.time(clock, peer_call.call, min(max_repeats, clock.repeats)))


def time_interleaved(name: str, problem: Problem, calls: Sequence[Call], clock: Clock) -> list[float]:
    """Returns each call's microseconds, followed by the peer's. time_peer has already checked the peer."""
    with _mode(name):
        peer_call = _factory(name)(problem)
        assert peer_call
        return clock.medians([*calls, peer_call.call])


def _mode(name: str) -> AbstractContextManager[object]:
    return pytorch.deterministic_mode() if name == "determ" else nullcontext()


def _factory(name: str) -> Callable[[Problem], PeerCall | None]:
    """Imports late, so that a missing package loses only its own column."""
    if name == "jax":
        from . import with_jax

        return with_jax.peer_call
    if name == "numpy":
        from . import with_numpy

        return with_numpy.peer_call
    return {
        "eager": pytorch.eager,
        "determ": pytorch.eager,
        "prealloc": pytorch.preallocated,
        "compile": pytorch.compiled,
        "segreduce": pytorch.segment_reduce,
        "csr": pytorch.csr_product,
    }[name]
