"""Runs the package's GPU path on a CPU: tensors claim to be on cuda:1, and the library is told otherwise.

It changes PyTorch and the package for good, so it is a program of its own. It prints what each call did.
"""

import ctypes
import sys
from ctypes import CFUNCTYPE, POINTER, c_int, c_int32, c_void_p

import torch

import indexsmith
from indexsmith import _abi, _extension

events = []
library = indexsmith.Library(sys.argv[1])
native, hooks = _extension.native(), _extension._hooks
native.describe(torch.zeros(1))

# The last two of the seven words of DLPack's exchange API view a tensor, and give the current stream.
python = ctypes.pythonapi
python.PyCapsule_GetPointer.restype, python.PyCapsule_New.restype = c_void_p, ctypes.py_object
NAME, View = b"dlpack_exchange_api", ctypes.PYFUNCTYPE(c_int, c_void_p, POINTER(c_int32))
real_api = python.PyCapsule_GetPointer(ctypes.py_object(torch.Tensor.__dlpack_c_exchange_api__), NAME)
api = (c_void_p * 7).from_buffer_copy(ctypes.string_at(real_api, 56))
real_view = View(api[5])


@View
def view(tensor, result):
    status = real_view(tensor, result)
    result[2], result[3] = 2, 1
    return status


@CFUNCTYPE(c_int, c_int32, c_int32, POINTER(c_void_p))
def current_stream(kind, gpu, stream):
    stream[0] = 100 * kind + gpu
    return 0


api[5], api[6] = (ctypes.cast(function, c_void_p) for function in (view, current_stream))
native.set_exchange_api(python.PyCapsule_New(api, NAME, None))
torch.Tensor.is_cuda, torch.Tensor.get_device = True, lambda self: 1
hooks.enter_device = lambda gpu: events.append(f"enter {gpu}") or 0
hooks.leave_device = lambda gpu: events.append(f"leave {gpu}") or 1
native.set_hooks(hooks)


def on_the_cpu(name, context_at, count):
    prototype = CFUNCTYPE(c_int, *[c_void_p] * count)
    real = ctypes.cast(getattr(library._dll, f"ixs_op_{name}"), prototype)

    def function(*args):
        context = _abi.Context.from_address(args[context_at])
        given = [context.device, context.stream, bool(context.workspace and context.workspace_size)]
        events.append(f"{name.removesuffix('_with')} {given}")
        context.device = 0
        return real(*args)

    setattr(library._dll, f"ixs_op_{name}", prototype(function))


on_the_cpu("plan", 1, 4)
on_the_cpu("run_with", 2, 6)
for count, rows in [(5000, 5000), (5000, 5000), (6000, 6000), (5000, 1)]:
    try:
        sums = library.ops.unsorted_segment_sum(torch.ones(rows, 64), torch.arange(count) % 1000, 1000)
        events.append(f"sum {sums.sum():.0f}")
    except indexsmith.Error:
        events.append("refused")
    print(", ".join(events))
    events.clear()
