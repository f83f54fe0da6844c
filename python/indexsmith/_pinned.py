"""Allocates host memory that a GPU can write."""

import ctypes
import sys
from typing import Any

_RELAXED = 2  # CU_STREAM_CAPTURE_MODE_RELAXED


def pinned_zeros(size: int) -> Any:
    """A CUDA graph may be under capture, which forbids the allocation unless this thread relaxes its mode."""
    torch = sys.modules["torch"]
    exchange_mode = ctypes.CDLL("libcuda.so.1").cuThreadExchangeStreamCaptureMode
    mode = ctypes.c_int(_RELAXED)
    exchange_mode(ctypes.byref(mode))
    try:
        return torch.zeros(size, dtype=torch.uint8, device="cpu", pin_memory=True)
    finally:
        exchange_mode(ctypes.byref(mode))
