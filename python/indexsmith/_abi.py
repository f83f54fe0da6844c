"""The structs, enums and prototypes of indexsmith.h, for ctypes."""

import ctypes
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

MAX_RANK = 8
FAULTS_SIZE = 64

# Each name stands at its enumerator's value, or at its flag's bit.
DEVICES = ("cpu", "cuda")
ARG_KINDS = ("tensor", "scalar", "number", "position", "size")
ARG_FLAGS = (
    "output",
    "optional",
    "broadcast",
    "sorted",
    "inout",
    "accumulable",
    "updated",
    "added_to",
    "packed",
    "differentiable",
)

# name: (ixs_dtype, bytes, what NumPy and PyTorch call it)
DTYPES = {
    "bool": (1, 1, "bool"),
    "i8": (2, 1, "int8"),
    "u8": (3, 1, "uint8"),
    "i16": (4, 2, "int16"),
    "u16": (5, 2, "uint16"),
    "i32": (6, 4, "int32"),
    "u32": (7, 4, "uint32"),
    "i64": (8, 8, "int64"),
    "u64": (9, 8, "uint64"),
    "f8e4m3": (10, 1, "float8_e4m3fn"),
    "f8e5m2": (11, 1, "float8_e5m2"),
    "f16": (12, 2, "float16"),
    "bf16": (13, 2, "bfloat16"),
    "f32": (14, 4, "float32"),
    "f64": (15, 8, "float64"),
}


class Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
        ("capacity", c_size_t),
    )


class KeptSort(Structure):
    _fields_ = (("ids", Tensor), ("segments", c_int64), ("wrap_negative", c_bool), ("pairs", c_void_p))


class Context(Structure):
    _fields_ = (
        ("device", c_int),
        ("stream", c_void_p),
        ("workspace", c_void_p),
        ("workspace_size", c_size_t),
        ("faults", c_void_p),
        ("arch", c_char_p),
        ("threads", c_int32),
        ("wrap_negative", c_bool),
        ("no_workspace", c_bool),
        ("allow_atomics", c_bool),
        ("parallel_for", c_void_p),
        ("pool", c_void_p),
    )


class Plan(Structure):
    _fields_ = (("opaque", c_uint64 * 1024),)


class Sku(Structure):
    _fields_ = tuple((name, c_char_p) for name in ("op", "types", "arch", "schedule", "name"))


class Precision(Structure):
    _fields_ = (("math", c_int), ("accumulator", c_int), ("deterministic", c_bool), ("bit_stable", c_bool))


class Op(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("doc", c_char_p),
        ("formula", c_char_p),
        ("gradient_of", c_char_p),
        ("args_size", c_size_t),
        ("arg_count", c_int32),
        ("cell_count", c_int32),
        ("type_count", c_int32),
        ("type_names", POINTER(c_char_p)),
        ("size_count", c_int32),
        ("specs", POINTER(c_char_p)),
    )


class SizeStep(Structure):
    _fields_ = (("kind", c_int32), ("value", c_int64))


class SizeRule(Structure):
    _fields_ = (("steps", POINTER(SizeStep)), ("step_count", c_int32))


class Size(Structure):
    _fields_ = (("name", c_char_p), ("variadic", c_bool), ("rule", SizeRule))


class Dim(Structure):
    _fields_ = (("size", c_int32), ("extra", c_int32))


class Source(Structure):
    _fields_ = tuple((name, c_int32) for name in ("size", "size_axis", "arg", "axis", "extra"))


class Arg(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("declaration", c_char_p),
        ("kind", c_int),
        ("flags", c_uint32),
        ("offset", c_size_t),
        ("type_variable", c_int32),
        ("dtype", c_int),
        ("dims", POINTER(Dim)),
        ("dim_count", c_int32),
        ("size", c_int32),
        ("gradient_of", c_char_p),
        ("reads", c_uint32),
        ("needs", c_uint32),
    )


class Cell(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("arch", c_char_p),
        ("device", c_int),
        ("types", POINTER(c_int)),
        ("call", c_void_p),
        ("variants", c_uint64),
    )


class Variant(Structure):
    _fields_ = (("name", c_char_p), ("doc", c_char_p), ("device", c_int), ("is_optional", c_bool))


_OP, _CONTEXT, _PLAN = POINTER(Op), POINTER(Context), POINTER(Plan)

# The result's type, then those of the arguments.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "ixs_last_error": (c_char_p,),
    "ixs_last_reason": (c_char_p,),
    "ixs_dtype_name": (c_char_p, c_int),
    "ixs_dtype_size": (c_size_t, c_int),
    "ixs_dtype_block": (c_int64, c_int),
    "ixs_dtype_find": (c_int, c_char_p),
    "ixs_faults_check": (c_int, _CONTEXT),
    "ixs_plan_workspace_size": (c_size_t, _PLAN),
    "ixs_plan_sku": (POINTER(Sku), _PLAN),
    "ixs_plan_precision": (POINTER(Precision), _PLAN),
    "ixs_op_count": (c_int,),
    "ixs_op_at": (_OP, c_int),
    "ixs_op_arg": (POINTER(Arg), _OP, c_int),
    "ixs_op_size": (POINTER(Size), _OP, c_int),
    "ixs_op_cell": (POINTER(Cell), _OP, c_int),
    "ixs_op_call": (c_int, _OP, _CONTEXT, c_void_p),
    "ixs_op_plan": (c_int, _OP, _CONTEXT, c_void_p, _PLAN),
    "ixs_op_plan_with": (c_int, _OP, _CONTEXT, c_void_p, c_uint64, c_uint64, _PLAN),
    "ixs_op_variants": (c_int, _OP, _PLAN, _CONTEXT, c_void_p, POINTER(c_uint64)),
    "ixs_variant_count": (c_int,),
    "ixs_variant_at": (POINTER(Variant), c_int),
    "ixs_variant_find": (c_uint64, c_char_p),
    "ixs_op_can_implement": (c_int, _OP, _PLAN, _CONTEXT, c_void_p),
    "ixs_op_run": (c_int, _OP, _PLAN, _CONTEXT, c_void_p),
    "ixs_kept_sort_fill": (c_int, _CONTEXT, POINTER(KeptSort)),
    "ixs_kept_sort_workspace_size": (c_int, _CONTEXT, POINTER(KeptSort), POINTER(c_size_t)),
    "ixs_op_size_sources": (c_int, _OP, c_void_p, POINTER(c_int32), POINTER(Source), POINTER(c_int32)),
}


def load(path: str) -> ctypes.CDLL:
    """Symbols stay local, so that one process can hold several builds."""
    dll = ctypes.CDLL(path, ctypes.RTLD_LOCAL)
    for name, (result, *arguments) in _PROTOTYPES.items():
        if not hasattr(dll, name):
            fault = (
                "is older than this package"
                if hasattr(dll, "ixs_version")
                else "is not an indexsmith library"
            )
            raise OSError(f"{path} {fault}: it has no {name}")
        function = getattr(dll, name)
        function.restype, function.argtypes = result, arguments
    return dll


def dtype_name(dll: ctypes.CDLL, dtype: int) -> str | None:
    name: bytes | None = dll.ixs_dtype_name(dtype)
    return name.decode() if name else None
