/* The real functions of formulas. exp and log use + - * / alone, since libraries differ in the last bit. */
#ifndef IXSI_ELEMENTARY_H
#define IXSI_ELEMENTARY_H

#include "math/numbers.h"

/* ln 2 in two parts. The first ends in zeros, so that its product with an exponent is exact. */
#define IXSI_LN2_HIGH_F32 0x1.62e4p-1F
#define IXSI_LN2_LOW_F32 0x1.7f7d1cp-20F
#define IXSI_LN2_HIGH_F64 0x1.62e42feep-1
#define IXSI_LN2_LOW_F64 0x1.a39ef35793c76p-33

/* exp(x) = 2^k exp(r) with |r| <= ln(2) / 2, by Taylor's series. 2^k comes in two halves, for subnormals. */
IXSI_INLINE float ixsi_exp_f32(float x) {
  const float within = x > -105.0F ? (x < 89.0F ? x : 89.0F) : -105.0F;
  const float k = (within * 0x1.715476p0F + 0x1.8p23F) - 0x1.8p23F;
  const float r = (within - k * IXSI_LN2_HIGH_F32) - k * IXSI_LN2_LOW_F32;
  float series = 1.0F / 720 + r * (1.0F / 5040);
  series = 1.0F / 24 + r * (1.0F / 120 + r * series);
  series = 1.0F / 2 + r * (1.0F / 6 + r * series);
  const int32_t half = (int32_t)k / 2, rest = (int32_t)k - half;
  const float scaled = (1 + (r + r * r * series)) * ixsi_read_f32((uint32_t)(127 + half) << 23);
  return ixsi_select_f32(x != x, x, scaled * ixsi_read_f32((uint32_t)(127 + rest) << 23));
}

IXSI_INLINE double ixsi_exp_f64(double x) {
  const double within = x > -746.0 ? (x < 710.0 ? x : 710.0) : -746.0;
  const double k = (within * 0x1.71547652b82fep0 + 0x1.8p52) - 0x1.8p52;
  const double r = (within - k * IXSI_LN2_HIGH_F64) - k * IXSI_LN2_LOW_F64;
  double series = 1.0 / 39916800 + r * (1.0 / 479001600 + r * (1.0 / 6227020800));
  series = 1.0 / 40320 + r * (1.0 / 362880 + r * (1.0 / 3628800 + r * series));
  series = 1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040 + r * series));
  series = 1.0 / 2 + r * (1.0 / 6 + r * (1.0 / 24 + r * series));
  const int32_t half = (int32_t)k / 2, rest = (int32_t)k - half;
  const double scaled = (1 + (r + r * r * series)) * ixsi_read_f64((uint64_t)(1023 + half) << 52);
  return ixsi_select_f64(x != x, x, scaled * ixsi_read_f64((uint64_t)(1023 + rest) << 52));
}

/* x = 2^k (1 + f) with 1 + f between sqrt(1/2) and sqrt(2), and log(1 + f) = 2 atanh(s) for s = f / (2 + f).
 * Since 2s = f - sf, that is f - s (f - series), whose first term is exact. */
IXSI_INLINE float ixsi_log_f32(float x) {
  const bool tiny = x < 0x1p-126F;
  const uint32_t root = 0x3f3504f3U;
  const uint32_t bits = ixsi_bits_f32(ixsi_select_f32(tiny, x * 0x1p24F, x)) + (0x3f800000U - root);
  const float k = (float)((int32_t)(bits >> 23) - (tiny ? 151 : 127));
  const float f = ixsi_read_f32((bits & 0x7fffffU) + root) - 1, s = f / (2 + f), z = s * s;
  const float series = z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9))));
  const float result = k * IXSI_LN2_HIGH_F32 + (f - (s * (f - series) - k * IXSI_LN2_LOW_F32));
  return ixsi_select_f32(x > 0, ixsi_select_f32(x < INFINITY, result, x), x == 0 ? -INFINITY : NAN);
}

IXSI_INLINE double ixsi_log_f64(double x) {
  const bool tiny = x < 0x1p-1022;
  const uint64_t root = 0x3fe6a09e667f3bcdU;
  const uint64_t bits = ixsi_bits_f64(ixsi_select_f64(tiny, x * 0x1p54, x)) + (0x3ff0000000000000U - root);
  const double k = (double)((int32_t)(bits >> 52) - (tiny ? 1077 : 1023));
  const double f = ixsi_read_f64((bits & 0xfffffffffffffU) + root) - 1, s = f / (2 + f), z = s * s;
  double series = 2.0 / 13 + z * (2.0 / 15 + z * (2.0 / 17 + z * (2.0 / 19 + z * (2.0 / 21))));
  series = z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9 + z * (2.0 / 11 + z * series)))));
  const double result = k * IXSI_LN2_HIGH_F64 + (f - (s * (f - series) - k * IXSI_LN2_LOW_F64));
  return ixsi_select_f64(x > 0, ixsi_select_f64(x < INFINITY, result, x), x == 0 ? -INFINITY : NAN);
}

IXSI_INLINE float ixsi_abs_f32(float x) {
  return fabsf(x);
}
IXSI_INLINE double ixsi_abs_f64(double x) {
  return fabs(x);
}
IXSI_INLINE float ixsi_sqrt_f32(float x) {
  return sqrtf(x);
}
IXSI_INLINE double ixsi_sqrt_f64(double x) {
  return sqrt(x);
}

#endif
