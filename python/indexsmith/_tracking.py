"""Tells PyTorch's autograd of the calls that bypass its dispatcher, so that no derivative is lost unseen."""

import sys
from collections.abc import Iterable
from functools import cache
from typing import Any

from ._view import View


def tensors_in(values: Iterable[Any]) -> list[Any]:
    owners = [value.owner if type(value) is View else value for value in values]
    return [owner for owner in owners if hasattr(owner, "requires_grad")]


def refuse_tangents(op: str, tensors: list[Any]) -> None:
    forward_ad = sys.modules["torch"].autograd.forward_ad
    if forward_ad._current_level >= 0 and any(forward_ad.unpack_dual(t).tangent is not None for t in tensors):
        raise NotImplementedError(
            f"{op} has no forward-mode derivative in this form; call indexsmith.ops.{op}"
        )


def refuse_tracing(op: str, tensors: list[Any]) -> None:
    if not tensors:
        return
    torch = sys.modules["torch"]
    # A trace would hold the allocation alone.
    # It does keep all of an autograd.Function, within which forward mode is off.
    if torch._C._is_tracing() and torch._C._is_fwd_grad_enabled():
        raise NotImplementedError(f"torch.jit.trace cannot record {op}; call indexsmith.ops.{op}")
    refuse_tangents(op, tensors)


def track_writes(op: str, tensors: list[Any], written: list[Any], last: object = None) -> object:
    """Comes before a write to an old tensor, since PyTorch refuses one to a leaf that needs a gradient.

    `last` is the answer from an earlier call on these tensors, so that a loop does not grow the graph.
    """
    if not written:
        return None
    torch = sys.modules["torch"]
    torch.autograd.graph.increment_version(written)
    tracked = [tensor for tensor in tensors if tensor.requires_grad]
    if not (tracked and torch.is_grad_enabled()) or _histories(tensors) == last:
        return last
    for output in written:
        if output.is_floating_point():
            _no_gradient().apply(output, op, *[tensor for tensor in tracked if tensor is not output])
    return _histories(tensors)


def _histories(tensors: list[Any]) -> list[object]:
    """A view gets a new node after each write, but its base does not."""
    return [(t.requires_grad, (t if t._base is None else t._base).grad_fn) for t in tensors]


@cache
def _no_gradient() -> Any:
    """Inference often leaves autograd on, so the call itself succeeds, and only a backward pass raises."""

    def forward(ctx: Any, output: Any, op: str, *inputs: Any) -> Any:
        ctx.mark_dirty(output)
        ctx.op = op
        return output

    def backward(ctx: Any, grad: Any) -> None:
        raise NotImplementedError(
            f"{ctx.op} was called through Library.ops or with its outputs, and so has no gradients. "
            f"Call indexsmith.ops.{ctx.op} or the custom op with no outputs, or detach its tensors."
        )

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("NoGradient", (sys.modules["torch"].autograd.Function,), methods)
