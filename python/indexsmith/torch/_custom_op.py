"""An op's forms as custom ops, each of which an eager call can also reach without PyTorch's dispatcher."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import torch

from .._op import Op
from ._autocast import autocast
from ._autograd import autograd_kernel, is_transformed, recorder, vmap_rule
from ._derivatives import Derivatives
from ._kernels import fake_kernel, fake_kernel_in_place, kernel_in_place, schema_of

Call = Callable[..., Any]  # Takes the name of an op of the same namespace, and then its arguments.
_TAGS = (torch.Tag.pt2_compliant_tag,)
_DEVICES = ("CPU", "CUDA")


class CustomOp:
    """It changes no argument. `extras` are the declarations of arguments that go before the op's own."""

    def __init__(
        self, op: Op, kernel: Callable[..., Any], derivatives: Derivatives, extras: tuple[str, ...] = ()
    ) -> None:
        self._op, self._derivatives, self._extras = op, derivatives, extras
        self.run: Callable[..., Any] = partial(kernel, op)

    @cached_property
    def record(self) -> Callable[..., Any]:
        return recorder(self.run, self._derivatives)

    def autocast(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return (*args[: len(self._extras)], *autocast(self._op, args[len(self._extras) :]))

    def register(self, library: torch.library.Library, name: str) -> None:
        library.define(name + schema_of(self._op, self._extras), tags=_TAGS)
        overload = getattr(getattr(torch.ops, library.ns), name).default
        for device in _DEVICES:
            library.impl(name, self.run, device)
            library.impl(name, partial(self._cast_and_call, overload, device), f"Autocast{device}")
        fake = partial(fake_kernel, self._op, len(self._extras))
        torch.library.register_fake(f"{library.ns}::{name}", fake, lib=library)
        library.impl(name, autograd_kernel(overload, self._derivatives), "Autograd", with_keyset=True)
        torch.library.register_vmap(f"{library.ns}::{name}", partial(vmap_rule, overload), lib=library)

    def _cast_and_call(self, overload: Any, device: str, *args: Any) -> Any:
        args = self.autocast(args)
        with torch._C._ExcludeDispatchKeyGuard(
            torch._C.DispatchKeySet(getattr(torch.DispatchKey, f"Autocast{device}"))
        ):
            return overload(*args)


class WritingOp:
    """It writes to the `inout` tensors, and gives only the other outputs, as torch.compile requires."""

    def __init__(self, op: Op) -> None:
        self._op = op
        self.run = self.record = partial(kernel_in_place, op)  # InPlaceOp never lets a gradient come here.

    def autocast(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return args

    def register(self, library: torch.library.Library, name: str) -> None:
        library.define(name + schema_of(self._op, (), writes=True, returns_written=False), tags=_TAGS)
        for device in _DEVICES:
            library.impl(name, self.run, device)
        torch.library.register_fake(
            f"{library.ns}::{name}", partial(fake_kernel_in_place, self._op), lib=library
        )


class InPlaceOp:
    """It gives all outputs. It is a WritingOp, or where a gradient is needed, a CustomOp and a copy."""

    def __init__(self, op: Op, call: Call) -> None:
        self._op, self._call = op, call
        self.run = self.record = self._compose

    def autocast(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return args

    def register(self, library: torch.library.Library, name: str) -> None:
        library.define(name + schema_of(self._op, (), writes=True), tags=_TAGS)
        library.impl(name, self._compose, "CompositeImplicitAutograd")

    def _compose(self, *given: Any) -> Any:
        op, signature = self._op, self._op._signature
        args = autocast(op, (*given, *signature.defaults[len(given) :]), is_in_place=True)
        values = dict(zip(signature.names, args, strict=True))
        tensors = [value for value in args if isinstance(value, torch.Tensor)]
        written = [values[name] for name in signature.inouts]
        if len({id(tensor) for tensor in written}) < len(written):
            raise ValueError(f"{op.name}_: it writes to {' and '.join(signature.inouts)}, which must differ")
        is_recorded = torch.is_grad_enabled() and any([tensor.requires_grad for tensor in tensors])
        is_recorded = is_recorded or is_transformed()
        if is_recorded:  # The gradient may read the old contents.
            read = [p.name for p in signature.outputs if "inout" in p.flags and "added_to" not in p.flags]
            args = tuple([value.clone() if name in read else value for name, value in values.items()])
        result = self._call(op.name if is_recorded else f"{op.name}__writing", *args)
        made = iter(result if isinstance(result, tuple) else [result])
        results = []
        for output in signature.outputs:
            if output.name not in signature.inouts:
                results.append(next(made))
            else:
                results.append(values[output.name].copy_(next(made)) if is_recorded else values[output.name])
        return results[0] if len(results) == 1 else tuple(results)
