"""Allocates and runs as NumPy or PyTorch would. It imports neither: the caller has done that."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from . import _abi
from ._shapes import Shape
from ._status import Error, Status, check

_checks_indices: ContextVar[bool] = ContextVar("checks_indices", default=False)


@contextmanager
def checking_indices(is_on: bool = True) -> Iterator[None]:
    """Within this, calling an op waits for its device, and raises IndexError for a bad index."""
    token = _checks_indices.set(is_on)
    try:
        yield
    finally:
        _checks_indices.reset(token)


def _long_name(dtype: str) -> str:
    if dtype not in _abi.DTYPES:
        raise ValueError(f"'{dtype}' is not a dtype; choose from {', '.join(_abi.DTYPES)}")
    return _abi.DTYPES[dtype][2]


def allocate_like(like: Any, shape: Shape, dtype: Any, zeroed: bool) -> Any:
    if hasattr(like, "new_empty"):
        dtype = getattr(sys.modules["torch"], _long_name(dtype)) if isinstance(dtype, str) else dtype
        return like.new_zeros(shape, dtype=dtype) if zeroed else like.new_empty(shape, dtype=dtype)
    if not hasattr(like, "__array_interface__"):
        raise TypeError("only NumPy arrays and PyTorch tensors can be allocated; pass the outputs too")
    numpy = sys.modules["numpy"]
    return (numpy.zeros if zeroed else numpy.empty)(
        shape, _long_name(dtype) if isinstance(dtype, str) else dtype
    )


def note_write(output: Any) -> None:
    """Lets autograd notice if it still needs the old contents."""
    if hasattr(output, "is_inference") and not output.is_inference():
        sys.modules["torch"].autograd.graph.increment_version(output)


def run_beside(like: Any, dll: Any, op: _abi.Op, args: Any) -> None:
    """On the device of `like`, with its framework's stream, threads and allocator."""
    context = _abi.Context()
    torch = sys.modules["torch"] if hasattr(like, "is_cuda") else None
    faults = None
    if _checks_indices.get():
        faults = allocate_like(like, (_abi.FAULTS_SIZE // 8,), "i64", True)
        context.faults = faults.data_ptr() if torch else faults.ctypes.data
    if torch and like.is_cuda:
        with torch.cuda.device(like.get_device()):
            context.device, context.stream = 1, _current_stream(torch, like.get_device())
            plan = _abi.Plan()
            check(dll, dll.ixs_op_plan(op, context, args, plan))
            if size := dll.ixs_plan_workspace_size(plan):
                workspace = like.new_empty(size, dtype=torch.uint8)
                context.workspace, context.workspace_size = workspace.data_ptr(), size
            check(dll, dll.ixs_op_run(op, plan, context, args))
            _check_faults(dll, context)
    else:
        context.threads = torch.get_num_threads() if torch else 0
        check(dll, dll.ixs_op_call(op, context, args))
        _check_faults(dll, context)


def _current_stream(torch: Any, device: int) -> int:
    raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)  # The public way builds a Python object.
    return int(raw(device) if raw else torch.cuda.current_stream(device).cuda_stream)


def _check_faults(dll: Any, context: _abi.Context) -> None:
    try:
        if context.faults:
            check(dll, dll.ixs_faults_check(context))
    except Error as error:
        raise IndexError(error.message) if error.status == Status.BAD_INDEX else error from None
