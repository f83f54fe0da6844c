"""Rounding to a dtype, in the kernel IR."""

from ..ir.dtypes import BOOL, F32, F64, I64, DType
from ..ir.expressions import NOISE_BITS
from .kernel_ir import (
    Decode,
    Encode,
    Operation,
    Value,
    constant,
    convert,
    intrinsic,
    is_nonzero,
    operation,
    word,
)


def round_to(value: Value, target: DType) -> Value:
    """Gives the word of the nearest number. Integers and fp8 saturate."""
    if target == BOOL:
        return convert(is_nonzero(value), word(target))
    if target.is_integer:
        return convert(_clamped(_whole(value, target), target), word(target))
    if target.bits >= 32:
        value = convert(value, target)
    elif value.dtype != F32:  # Each step rounds to odd, so that only the last one counts.
        value = intrinsic("odd_f32", F32, intrinsic("odd_f64", F64, value) if value.dtype == I64 else value)
    if target.bits == 8:
        return intrinsic(f"saturate_{target.name}", word(target), value)
    return Encode(word(target), target, args=(value,))


def _whole(value: Value, target: DType) -> Value:
    if value.dtype == I64:
        return value
    if target.bits >= 32:
        return intrinsic("nearest_i64", I64, convert(value, F64))
    return intrinsic(f"nearest_short_{value.dtype.name}", I64, value)  # CPUs have vectors for that.


def _clamped(value: Value, target: DType) -> Value:
    if target == I64:
        return value
    low, high = (constant(end, value.dtype) for end in target.finite_range)
    return operation("minimum", operation("maximum", value, low), high)


def round_at_random(value: Value, noise: Value, target: DType) -> Value:
    """Gives one of the value's two neighbours in `target`, or past its range, in the value's own type."""
    real = value.dtype
    step: Value = constant(1, real)
    if target.is_float:
        binade = intrinsic(f"binade_{real.name}", real, value, constant(target.least_normal, real))
        step = operation("mul", binade, constant(2.0**-target.mantissa, real))
    threshold = operation("mul", convert(noise, real), constant(2.0**-NOISE_BITS, real))
    return intrinsic(f"dither_{real.name}", real, value, step, threshold)


def unrounded(bits: Value, dtype: DType) -> Value:
    """The number in a word of i64, f32 or f64. What has just been encoded keeps its own NaN."""
    if isinstance(bits, Operation) and bits.op == "select":
        test, *branches = bits.args
        return operation("select", test, *(unrounded(branch, dtype) for branch in branches))
    if isinstance(bits, Encode):
        return bits.args[0]
    return Decode(dtype, dtype, args=(bits,)) if dtype.is_float else convert(bits, I64)
