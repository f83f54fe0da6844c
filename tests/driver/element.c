#include "element.h"

#include <math.h>
#include <string.h>

const element_format element_formats[IXS_F64 + 1] = {
    [IXS_BOOL] = {1, false, 0, false},  [IXS_I8] = {1, true, 0, false},    [IXS_U8] = {1, false, 0, false},
    [IXS_I16] = {2, true, 0, false},    [IXS_U16] = {2, false, 0, false},  [IXS_I32] = {4, true, 0, false},
    [IXS_U32] = {4, false, 0, false},   [IXS_I64] = {8, true, 0, false},   [IXS_U64] = {8, false, 0, false},
    [IXS_F8E4M3] = {1, true, 3, false}, [IXS_F8E5M2] = {1, true, 2, true}, [IXS_F16] = {2, true, 10, true},
    [IXS_BF16] = {2, true, 7, true},    [IXS_F32] = {4, true, 23, true},   [IXS_F64] = {8, true, 52, true},
};

static uint64_t sign_bit(element_format format) {
  return BIT(8 * format.size - 1);
}

/* Of the smallest normal value, which subnormals share. */
static int lowest_exponent(element_format format) {
  return 2 - (1 << (8 * format.size - format.mantissa - 2));
}

/* For an exponent at which a double is normal. ldexp would take a third of the tests' time. */
static double power_of_two(int exponent) {
  const uint64_t bits = (uint64_t)(exponent + 1023) << 52;
  double power;
  memcpy(&power, &bits, sizeof power);
  return power;
}

uint64_t element_largest(ixs_dtype dtype) {
  const element_format format = element_formats[dtype];
  return sign_bit(format) - 1 - (format.has_infinity ? BIT(format.mantissa) : 1);
}

double element_real(ixs_dtype dtype, uint64_t bits) {
  const element_format format = element_formats[dtype];
  double value;
  if (!format.mantissa) return (double)element_integer(dtype, bits);
  if (dtype == IXS_F64) {
    memcpy(&value, &bits, sizeof value);
    return value;
  }
  const uint64_t magnitude = bits & (sign_bit(format) - 1), largest = element_largest(dtype);
  if (magnitude > largest) {
    value = format.has_infinity && magnitude == largest + 1 ? INFINITY : NAN;
  } else {
    const int field = (int)(magnitude >> format.mantissa), scale = field ? field - 1 : 0;
    const int64_t steps = (int64_t)magnitude - ((int64_t)scale << format.mantissa);
    value = (double)steps * power_of_two(scale + lowest_exponent(format) - format.mantissa);
  }
  return copysign(value, 0.5 - (double)(magnitude != bits));
}

uint64_t element_round(ixs_dtype dtype, double value) {
  const element_format format = element_formats[dtype];
  const uint64_t overflow = element_largest(dtype) + 1, nan = overflow | BIT(format.mantissa - 1);
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  if (isnan(value)) return nan;
  if (dtype == IXS_F64) return bits;
  const int lowest = lowest_exponent(format), own = (int)(bits >> 52 & 0x7ff) - 1023;
  const int exponent = own > lowest ? own : lowest;
  uint64_t magnitude = overflow;
  if (exponent <= 2 - lowest) {
    /* Adding 2^52 rounds to a whole number of steps, ties to even. */
    const double steps = fabs(value) * power_of_two(format.mantissa - exponent) + 0x1p52 - 0x1p52;
    magnitude = ((uint64_t)(exponent - lowest) << format.mantissa) + (uint64_t)(int64_t)steps;
    if (magnitude > overflow) magnitude = overflow;
  }
  return magnitude == nan ? nan : magnitude | (bits >> 63) * sign_bit(format);
}

uint64_t element_of_scalar(ixs_dtype dtype, ixs_scalar scalar) {
  if (scalar.kind == IXS_SCALAR_BITS || !element_is_float(dtype))
    return element_low_bits(dtype, (uint64_t)scalar.integer);
  return element_round(dtype, scalar.kind == IXS_SCALAR_REAL ? scalar.real : (double)scalar.integer);
}
