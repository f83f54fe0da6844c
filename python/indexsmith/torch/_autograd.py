"""Gives an op's derivatives to autograd, to forward mode and to torch.func."""

from collections.abc import Callable
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from ._derivatives import Derivatives


def is_transformed() -> bool:
    """Whether a tensor may have a tangent, or be one of torch.func's."""
    return bool(forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active())


def recorder(run: Callable[..., Any], derivatives: Derivatives) -> Callable[..., Any]:
    """Gives a function that runs a kernel and records it for the backward pass alone."""

    def forward(ctx: Any, *args: Any) -> Any:
        output = run(*args)
        derivatives.remember(ctx, args, output)
        return output

    return _apply_of(derivatives, forward=forward, backward=derivatives.backward)


def autograd_kernel(overload: Any, derivatives: Derivatives) -> Callable[..., Any]:
    """Like that of one of PyTorch's own ops, it serves one level of torch.func, and calls the next."""
    defaults = tuple(argument.default_value for argument in overload._schema.arguments)

    def run(keyset: Any, *args: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return overload.redispatch(keyset & torch._C._after_autograd_keyset, *args)

    def forward(ctx: Any, *args: Any) -> Any:
        keyset, has_gradients, has_tangents = args[-1]
        # A Function turns both modes off, but the outer levels need them as they were.
        with torch.set_grad_enabled(has_gradients), forward_ad._set_fwd_grad_enabled(has_tangents):
            output = run(keyset, *args[:-1])
        derivatives.remember(ctx, args[:-1], output)
        if forward_ad._current_level >= 0:
            derivatives.remember_for_jvp(ctx, args[:-1], output)
        return output

    apply = _apply_of(derivatives, forward=forward, backward=derivatives.backward, jvp=derivatives.jvp)

    def kernel(keyset: Any, *args: Any) -> Any:
        is_recorded = torch.is_grad_enabled() and torch._C._any_requires_grad(*args)
        if not is_recorded and forward_ad._current_level < 0:
            return run(keyset, *args)
        state = keyset, torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
        with enable_single_level_autograd_function():
            return apply(*args, *defaults[len(args) :], state)

    return kernel


def _apply_of(derivatives: Derivatives, **methods: Callable[..., Any]) -> Callable[..., Any]:
    static = {name: staticmethod(method) for name, method in methods.items()}
    function = type(f"indexsmith_{derivatives.name}", (torch.autograd.Function,), static)
    # Function.apply would go through torch.func once more, and takes as long as a small op.
    return super(torch.autograd.Function, function).apply  # type: ignore[no-any-return]


def vmap_rule(overload: Any, info: Any, axes: tuple[Any, ...], *args: Any) -> tuple[Any, Any]:
    """Calls the op once for each member of the batch. An empty batch borrows the shapes of one of zeros."""

    def member(value: Any, axis: Any, at: int) -> Any:
        if not isinstance(axis, int):
            return value
        return value.select(axis, at) if info.batch_size else value.sum(axis, dtype=value.dtype)

    calls = (
        [member(*pair, at) for pair in zip(args, axes, strict=False)] for at in range(info.batch_size or 1)
    )
    results = [overload(*call) for call in calls]
    if not isinstance(results[0], tuple):
        return torch.stack(results)[: info.batch_size], 0
    return tuple(torch.stack(each)[: info.batch_size] for each in zip(*results, strict=True)), (0,) * len(
        results[0]
    )
