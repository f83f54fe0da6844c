"""Implements each op as a JAX user would, under jit, on the same memory and with JAX's 32-bit indices."""

import statistics
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import torch

from ..clocks import Call, Clock, CudaClock
from ..tensors import reverse_axes
from .problem import BAGS, SORTED, PeerCall, Problem

_IN_BOUNDS = "promise_in_bounds"
_ROUNDS = 3


def peer_call(problem: Problem) -> PeerCall | None:
    function, tensors = _formulate(problem)
    tensors = [tensor.int() if tensor.dtype == torch.int64 else tensor for tensor in tensors]
    if problem.out.is_cuda:
        torch.cuda.synchronize()
        torch.cuda.empty_cache()  # JAX has an allocator of its own.

    # JAX has no strides, so a column-major tensor goes in as its transpose, and XLA fuses the way back.
    flipped = [not tensor.is_contiguous() for tensor in tensors]
    arrays = [
        jnp.from_dlpack(reverse_axes(t) if flip else t) for t, flip in zip(tensors, flipped, strict=True)
    ]
    jitted = jax.jit(
        lambda *given: function(*(a.T if flip else a for a, flip in zip(given, flipped, strict=True)))
    )
    return PeerCall(
        partial(jitted, *arrays), lambda result: torch.from_dlpack(result.block_until_ready()), _time
    )


def _formulate(problem: Problem) -> tuple[Callable[..., Any], list[torch.Tensor]]:
    count = len(problem.out)
    if problem.op == "where":
        return jnp.where, [problem["cond"], problem["a"], problem["b"]]
    if problem.op == "embedding":
        return _take, [problem["weight"], problem["indices"]]
    if problem.op == "index_select":
        return partial(_take, axis=problem["axis"]), [problem["src"], problem["indices"]]
    reduce = partial(
        jax.ops.segment_max if problem.reducer == "max" else jax.ops.segment_sum,
        num_segments=count,
        indices_are_sorted=problem.op in (*SORTED, BAGS),
        mode=_IN_BOUNDS,
    )
    if problem.op != BAGS:
        return reduce, list(problem.terms_and_ids())
    weight, indices = problem["weight"], problem["indices"]
    if problem.has_equal_bags():
        return lambda table, ids: _take(table, ids).sum(1), [weight, indices.view(count, -1)]
    return lambda table, ids, bags: reduce(_take(table, ids), bags), [weight, indices, problem.bag_ids()]


def _take(source: Any, indices: Any, axis: int = 0) -> Any:
    return jnp.take(source, indices, axis, mode="clip")


def _time(clock: Clock, call: Call, repeats: int) -> float:
    """JAX does not expose its stream, so events cannot surround a call on a GPU.

    The wall clock times a queue of flushes with a call after each, less a queue of flushes alone. The flushes
    empty L2 and hide dispatch, as they do for the others, and the cost of a pair of events is added, as the
    others pay it. Unlike them, JAX also pays for writing back what its call left in L2.
    """
    if not isinstance(clock, CudaClock):
        return clock.medians([lambda: jax.block_until_ready(call())], repeats)[0]
    flush = _flusher(clock)

    def queue(between: Call) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            flush()
            last = between()
        jax.block_until_ready((last, flush()))
        return (time.perf_counter() - start) * 1e6 / repeats

    rounds = _ROUNDS if repeats > _ROUNDS else 1
    with_calls, without = zip(*((queue(call), queue(lambda: None)) for _ in range(rounds)), strict=True)
    events = clock.medians([lambda: None])[0]
    return float(max(statistics.median(with_calls) - statistics.median(without), 0) + events)


@cache
def _flusher(clock: CudaClock) -> Call:
    flush = partial(jax.jit(jnp.sum), jnp.from_dlpack(clock.flush))
    jax.block_until_ready(flush())
    return flush
