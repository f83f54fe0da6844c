"""Turns Python values into the fields of an ixs_<op>_args."""

import ctypes
import operator
from typing import Any

from . import _abi
from ._registry import Parameter
from ._view import View, to_struct

_INTEGERS = {"i32": ctypes.c_int32, "u32": ctypes.c_uint32, "i64": ctypes.c_int64}
_OTHERS: dict[str, Any] = {"bool": ctypes.c_bool, "f32": ctypes.c_float, "f64": ctypes.c_double}


def is_required(parameter: Parameter) -> bool:
    """A zeroed size is taken from the tensors, and a zeroed bool is a flag that is off."""
    return not ("optional" in parameter.flags or parameter.kind == "size" or _is_flag(parameter))


def encode(parameter: Parameter, value: Any) -> bytes:
    if isinstance(value, View) and parameter.kind == "tensor":
        if "output" in parameter.flags and not value.writable:
            raise ValueError("an output must be writable")
        return bytes(to_struct(value))
    if parameter.kind == "scalar":
        if hasattr(value, "__index__"):
            return bytes(_abi.Scalar(_abi.SCALAR_INTEGER, _integer(value, "i64"), 0))
        return bytes(_abi.Scalar(_abi.SCALAR_REAL, 0, value))
    if parameter.kind in ("position", "size"):
        return bytes(_integer(value, "i64"))
    if parameter.kind == "number" and parameter.dtype in _INTEGERS:
        return bytes(_integer(value, parameter.dtype))
    if parameter.kind == "number" and parameter.dtype in _OTHERS:
        return bytes(_OTHERS[parameter.dtype](value))
    raise TypeError(f"this package is too old to pass '{parameter.declaration}'")


def _is_flag(parameter: Parameter) -> bool:
    return parameter.kind == "number" and parameter.dtype == "bool"


def _integer(value: Any, dtype: str) -> Any:
    number = operator.index(value)
    field = _INTEGERS[dtype](number)
    if field.value != number:  # ctypes keeps the low bits without a word.
        raise ValueError(f"{number} does not fit in {dtype}")
    return field
