"""Allocates and runs as NumPy or PyTorch would. It imports neither: the caller has done that."""

import ctypes
import sys
from typing import Any

from . import _abi
from ._faults import Check, checks_indices, deferred_record, take_fault
from ._shapes import Shape
from ._status import check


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


def run_beside(like: Any, dll: Any, op: _abi.Op, args: Any, wanted: Check | None) -> None:
    """On the device of `like`, with its framework's stream, threads and allocator.

    With a check, a fault raises: at once on a CPU, and in a later call on a GPU.
    """
    context = _abi.Context()
    torch = sys.modules["torch"] if hasattr(like, "is_cuda") else None
    if may_wait := checks_indices.get():
        wanted = Check(IndexError, wanted.subject if wanted else op.name.decode())
    if torch and like.is_cuda:
        gpu = like.get_device()
        with torch.cuda.device(gpu):
            context.device, context.stream = 1, _current_stream(torch, gpu)
            if may_wait:
                faults = like.new_zeros(_abi.FAULTS_SIZE // 8, dtype=torch.int64)
                context.faults = faults.data_ptr()
            elif wanted:
                context.faults = deferred_record(dll, wanted, gpu)
            plan = _abi.Plan()
            check(dll, dll.ixs_op_plan_with(op, context, args, 0, 0, plan))
            if size := dll.ixs_plan_workspace_size(plan):
                workspace = like.new_empty(size, dtype=torch.uint8)
                context.workspace, context.workspace_size = workspace.data_ptr(), size
            check(dll, dll.ixs_op_run(op, plan, context, args))
            if wanted and may_wait:
                _raise_fault(dll, context, wanted)
    else:
        context.threads = torch.get_num_threads() if torch else 0
        if wanted:
            record = (ctypes.c_int64 * (_abi.FAULTS_SIZE // 8))()
            context.faults = ctypes.addressof(record)
        check(dll, dll.ixs_op_call(op, context, args))
        if wanted:
            _raise_fault(dll, context, wanted)


def _current_stream(torch: Any, device: int) -> int:
    raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)  # The public way builds a Python object.
    return int(raw(device) if raw else torch.cuda.current_stream(device).cuda_stream)


def _raise_fault(dll: Any, context: _abi.Context, wanted: Check) -> None:
    if message := take_fault(dll, context, wanted.subject):
        raise wanted.error(message)
