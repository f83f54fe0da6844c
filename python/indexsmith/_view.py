"""Describes the memory of NumPy arrays and PyTorch tensors, without importing either package."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from . import _abi

_BY_LONG_NAME = {long_name: name for name, (_, _, long_name) in _abi.DTYPES.items()}


@dataclass(frozen=True)
class View:
    """An ixs_tensor. `view` makes one of an array; build one directly for memory from elsewhere."""

    address: int
    dtype: str  # As in specs: "bf16".
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In elements.
    device: str = "cpu"
    writable: bool = True
    owner: object = field(default=None, repr=False, compare=False)  # Keeps the memory alive.

    def __post_init__(self) -> None:
        _element_size(self.dtype)
        if len(self.shape) > _abi.MAX_RANK:
            raise ValueError(f"the rank is {len(self.shape)}, but at most {_abi.MAX_RANK} is supported")
        if len(self.strides) != len(self.shape):
            raise ValueError(f"the shape {self.shape} and the strides {self.strides} differ in length")


def view(array: Any, dtype: str | None = None) -> View:
    """`dtype` reads the same bits as another type of that width, such as NumPy's uint16 as "bf16"."""
    if isinstance(array, View):
        result = array
    elif hasattr(array, "data_ptr"):
        result = _view_tensor(array)
    elif hasattr(array, "__array_interface__") and hasattr(array, "ctypes"):
        result = _view_array(array)
    else:
        raise TypeError(f"a NumPy array, a PyTorch tensor or a View is needed, not {type(array).__name__}")
    if dtype is None:
        return result
    if _element_size(dtype) != _element_size(result.dtype):
        raise ValueError(f"{result.dtype} cannot be read as {dtype}: their widths differ")
    return replace(result, dtype=dtype)


def to_struct(tensor: View) -> _abi.Tensor:
    return _abi.Tensor(
        tensor.address, _abi.DTYPES[tensor.dtype][0], len(tensor.shape), tensor.shape, tensor.strides
    )


def byte_count(tensor: View) -> int:
    return math.prod(tensor.shape) * _element_size(tensor.dtype)


def _view_tensor(tensor: Any) -> View:
    if tensor.is_neg():
        raise ValueError("the tensor's memory holds its negation; call resolve_neg() first")
    dtype = _short_name(str(tensor.dtype).removeprefix("torch."))
    return View(
        tensor.data_ptr(), dtype, tuple(tensor.shape), tensor.stride(), tensor.device.type, owner=tensor
    )


def _view_array(array: Any) -> View:
    dtype = _short_name(array.dtype.name)
    if not array.dtype.isnative:
        raise ValueError("the array's byte order is not this machine's")
    if any(size > 1 and step % array.itemsize for size, step in zip(array.shape, array.strides, strict=True)):
        raise ValueError(f"the strides {array.strides} are not multiples of {array.itemsize} bytes")
    strides = tuple(step // array.itemsize for step in array.strides)
    address, read_only = array.__array_interface__["data"]
    return View(address, dtype, array.shape, strides, writable=not read_only, owner=array)


def _short_name(long_name: str) -> str:
    if long_name not in _BY_LONG_NAME:
        raise TypeError(f"the library has no dtype for {long_name}")
    return _BY_LONG_NAME[long_name]


def _element_size(dtype: str) -> int:
    if dtype not in _abi.DTYPES:
        raise ValueError(f"'{dtype}' is not a dtype; choose from {', '.join(_abi.DTYPES)}")
    return _abi.DTYPES[dtype][1]
