"""Loads the compiled module of python/native, and tells it of NumPy and PyTorch, which it does not link."""

import enum
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from . import _abi
from ._arrays import Description, describe_other, short_name
from ._faults import cautions
from ._generator import generator
from ._status import Error

_OTHER, _NUMPY, _PLAIN_TENSOR, _TENSOR_SUBCLASS, _TENSOR_PROXY, _DESCRIPTION = range(6)

# By the address of some ids: a function that gives their ixs_kept_sort, or None if they have changed.
kept_sorts: dict[int, Callable[[], bytes | None]] = {}


class Route(enum.IntEnum):
    """How autograd must see a call."""

    DIRECT = 0  # It need not.
    RECORDED = 1  # As an autograd.Function.
    DISPATCHED = 2  # As a custom op: something traces or transforms the call.


class _Answers(dict[Any, int]):
    """C reads a dict faster than it calls a function."""

    def __init__(self, find: Callable[[Any], int]) -> None:
        self._find = find

    def __missing__(self, key: Any) -> int:
        return self.setdefault(key, self._find(key))


def _kind_of(owner: type) -> int:
    if torch := sys.modules.get("torch"):
        if issubclass(owner, torch.Tensor):
            _meet_torch(torch)
            return _PLAIN_TENSOR if owner in (torch.Tensor, torch.nn.Parameter) else _TENSOR_SUBCLASS
        if hasattr(owner, "__torch_function__"):  # Such as torch.fx's proxies.
            return _TENSOR_PROXY
    if "numpy" in sys.modules and issubclass(owner, sys.modules["numpy"].ndarray):
        if "numpy.ma" in sys.modules and issubclass(owner, sys.modules["numpy.ma"].MaskedArray):
            raise TypeError("the mask of a masked array would be ignored; pass its filled() or its data")
        return _NUMPY
    return _DESCRIPTION if owner is Description else _OTHER


@dataclass
class Hooks:
    kinds: dict[type, int] = field(default_factory=lambda: _Answers(_kind_of))
    dtype_numbers: dict[Any, int] = field(
        default_factory=lambda: _Answers(lambda dtype: _abi.DTYPES[short_name(dtype)][0])
    )
    describe_other: Callable[[Any], Description] = describe_other
    refusals: tuple[type[Exception], ...] = (Error, ValueError, NotImplementedError)
    cautions: list[Callable[[], object]] = field(default_factory=lambda: cautions)
    # If one of these answers true, a call on tensors must go through PyTorch's dispatcher.
    tracers: list[Callable[[], object]] = field(default_factory=list)
    # Or if one of these lacks its usual value. Each has a module's variables, a name and that value.
    tracer_variables: list[tuple[dict[str, Any], str, object]] = field(default_factory=list)
    kept_sorts: dict[int, Callable[[], bytes | None]] = field(default_factory=lambda: kept_sorts)
    is_grad_enabled: Any = None
    get_num_threads: Any = None
    enter_device: Any = None
    leave_device: Any = None  # It makes no context on a GPU that has none.


_hooks = Hooks()


@cache
def _meet_torch(torch: Any) -> None:
    if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        raise TypeError(f"indexsmith needs PyTorch 2.10 or later, not {torch.__version__}")
    internals = torch._C
    _hooks.tracer_variables += [
        (vars(torch.autograd.forward_ad), "_current_level", -1),
        (vars(torch.utils._python_dispatch), "_is_in_torch_dispatch_mode", False),  # Before dispatch too.
    ]
    _hooks.cautions.append(internals._is_any_autocast_enabled)
    _hooks.tracers += [
        internals._is_tracing,
        internals._len_torch_dispatch_stack,
        internals._are_functorch_transforms_active,
    ]
    _hooks.is_grad_enabled, _hooks.get_num_threads = torch.is_grad_enabled, torch.get_num_threads
    _hooks.enter_device, _hooks.leave_device = torch.cuda._exchange_device, torch.cuda._maybe_exchange_device
    native().set_exchange_api(torch.Tensor.__dlpack_c_exchange_api__)
    native().set_hooks(_hooks)


@cache
def native() -> Any:
    """A wheel brings it. Elsewhere, as in a checkout, it is compiled once into the cache."""
    path = Path(__file__).with_name("_native.abi3.so")
    if not path.exists():
        with generator("project.extension") as extension:
            path = extension.cached_extension()
    spec: Any = importlib.util.spec_from_file_location(f"{__package__}._native", path)
    module = importlib.util.module_from_spec(spec)
    module.set_hooks(_hooks)
    return module


def describe(array: Any) -> Description:
    """Raises if a kernel could not use the array safely."""
    return Description(*native().describe(array))
