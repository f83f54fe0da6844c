/* exp and log, and the functions of one argument that are made of their parts. */
#ifndef IXSI_EXPONENTIAL_H
#define IXSI_EXPONENTIAL_H

#include "math/numbers.h"

/* ln 2 in two parts. The first ends in zeros, so that its product with an exponent is exact. */
#define IXSI_LN2_HIGH_F32 0x1.62e4p-1F
#define IXSI_LN2_LOW_F32 0x1.7f7d1cp-20F
#define IXSI_LN2_HIGH_F64 0x1.62e42feep-1
#define IXSI_LN2_LOW_F64 0x1.a39ef35793c76p-33

/* Adding this rounds a number to an integer k. The low bits of that anchored sum are k plus twice the bias of
 * exponents, so 2^k needs no conversion to an integer, which is slow on a GPU and undefined for NaN. */
#define IXSI_ANCHOR_F32 (0x1.8p23F + 2 * 127)
#define IXSI_ANCHOR_F64 (0x1.8p52 + 2 * 1023)

/* a * b + c, where a * b must be exact. Fusing them then saves an instruction and changes no bit. */
IXSI_INLINE float ixsi_add_exact_product(float a, float b, float c) {
#ifdef __CUDA_ARCH__
  return fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

/* These keep a NaN, which then spreads to the result with no select. */
IXSI_INLINE float ixsi_confine_f32(float x, float least, float most) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  return ixsi_minimum_f32(ixsi_maximum_f32(x, least), most);
#else
  const float raised = least > x ? least : x;
  return most < raised ? most : raised;
#endif
}

IXSI_INLINE double ixsi_confine_f64(double x, double least, double most) {
  const double raised = least > x ? least : x;
  return most < raised ? most : raised;
}

/* ---- exp(x) = 2^k (1 + q), where 1 + q = exp(r) and |r| <= ln(2) / 2 ---- */

IXSI_INLINE float ixsi_exp_anchored_f32(float x) {
  return x * 0x1.715476p0F + IXSI_ANCHOR_F32;
}
IXSI_INLINE double ixsi_exp_anchored_f64(double x) {
  return x * 0x1.71547652b82fep0 + IXSI_ANCHOR_F64;
}

/* exp(r) - 1 - r, by Taylor's series. */
IXSI_INLINE float ixsi_exp_tail_f32(float r) {
  float series = 1.0F / 720 + r * (1.0F / 5040);
  series = 1.0F / 24 + r * (1.0F / 120 + r * series);
  return r * r * (1.0F / 2 + r * (1.0F / 6 + r * series));
}

IXSI_INLINE double ixsi_exp_tail_f64(double r) {
  double series = 1.0 / 39916800 + r * (1.0 / 479001600 + r * (1.0 / 6227020800));
  series = 1.0 / 40320 + r * (1.0 / 362880 + r * (1.0 / 3628800 + r * series));
  series = 1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040 + r * series));
  return r * r * (1.0 / 2 + r * (1.0 / 6 + r * (1.0 / 24 + r * series)));
}

IXSI_INLINE float ixsi_exp_q_f32(float x, float k) {
  const float r = ixsi_add_exact_product(k, -IXSI_LN2_HIGH_F32, x) - k * IXSI_LN2_LOW_F32;
  return r + ixsi_exp_tail_f32(r);
}

IXSI_INLINE double ixsi_exp_q_f64(double x, double k) {
  const double r = (x - k * IXSI_LN2_HIGH_F64) - k * IXSI_LN2_LOW_F64;
  return r + ixsi_exp_tail_f64(r);
}

/* 2^k (a + b), for an anchored k. 2^k comes in two halves, since it may be past the normal numbers. */
IXSI_INLINE float ixsi_scale_sum_f32(float anchored, float a, float b) {
  const uint32_t bits = ixsi_bits_f32(anchored), half = bits >> 1 << 23;
  const float first = ixsi_read_f32(half), second = ixsi_read_f32((bits << 23) - half);
  return ixsi_add_exact_product(b, first, a * first) * second;
}

IXSI_INLINE double ixsi_scale_sum_f64(double anchored, double a, double b) {
  const uint64_t bits = ixsi_bits_f64(anchored), half = bits >> 1 << 52;
  return (a + b) * ixsi_read_f64(half) * ixsi_read_f64((bits << 52) - half);
}

IXSI_INLINE float ixsi_exp_f32(float x) {
  const float within = ixsi_confine_f32(x, -105, 89), anchored = ixsi_exp_anchored_f32(within);
  return ixsi_scale_sum_f32(anchored, 1, ixsi_exp_q_f32(within, anchored - IXSI_ANCHOR_F32));
}

IXSI_INLINE double ixsi_exp_f64(double x) {
  const double within = ixsi_confine_f64(x, -746, 710), anchored = ixsi_exp_anchored_f64(within);
  return ixsi_scale_sum_f64(anchored, 1, ixsi_exp_q_f64(within, anchored - IXSI_ANCHOR_F64));
}

/* With exp(-x) = 2^k (1 + q) and s = 2^-|k|, this is s / (1 + s + q) if k > 0, else 1 / (1 + s + sq). Neither
 * overflows, and 1 + q is never rounded, which would take the error past 2 units in the last place. */
IXSI_INLINE float ixsi_sigmoid_f32(float x) {
  const float within = ixsi_confine_f32(-x, -105, 105), k = ixsi_exp_anchored_f32(within) - IXSI_ANCHOR_F32;
  const float q = ixsi_exp_q_f32(within, k), s = ixsi_scale_sum_f32(IXSI_ANCHOR_F32 - fabsf(k), 1, 0);
  return ixsi_select_f32(k > 0, s, 1) / ixsi_select_f32(k > 0, 1 + (s + q), (1 + s) + s * q);
}

IXSI_INLINE double ixsi_sigmoid_f64(double x) {
  const double within = ixsi_confine_f64(-x, -746, 746), k = ixsi_exp_anchored_f64(within) - IXSI_ANCHOR_F64;
  const double q = ixsi_exp_q_f64(within, k), s = ixsi_scale_sum_f64(IXSI_ANCHOR_F64 - fabs(k), 1, 0);
  return ixsi_select_f64(k > 0, s, 1) / ixsi_select_f64(k > 0, 1 + (s + q), (1 + s) + s * q);
}

/* tanh(x) = 1 - 2 / (1 + exp(2x)) cancels near 0. There it is x - x^3 P(x^2), where P interpolates at the
 * Chebyshev nodes of [0, 0.625^2]. */
IXSI_INLINE float ixsi_tanh_f32(float x) {
  const float size = fabsf(x), z = x * x;
  float series = 0x1.b9258ap-5F + z * (-0x1.58048ep-6F + z * 0x1.8f8de4p-8F);
  series = z * (0x1.555552p-2F + z * (-0x1.110e1cp-3F + z * series));
  const float far = ixsi_add_exact_product(-2, 1 / (1 + ixsi_exp_f32(2 * size)), 1);
  return copysignf(ixsi_select_f32(size < 0.625F, size - size * series, far), x);
}

/* Near 0 this takes eight levels of Lambert's continued fraction, which share the division of the far side.
 */
IXSI_INLINE double ixsi_tanh_f64(double x) {
  const double size = fabs(x), z = x * x;
  const bool is_near = size < 0.625;
  const double above = z * (675675 + z * (45045 + z * (594 + z)));
  const double below = 2027025 + z * (945945 + z * (51975 + z * (630 + z)));
  const double lead = ixsi_select_f64(is_near, size, 1), far = 1 + ixsi_exp_f64(2 * size);
  return copysign(lead - lead * (ixsi_select_f64(is_near, above, 2) / ixsi_select_f64(is_near, below, far)),
                  x);
}

/* ---- log(x), where x = 2^k (1 + f) and 1 + f is between sqrt(1/2) and sqrt(2) ---- */

/* These are the bits of k in the place of an exponent, for a normal x. Taking them from x leaves 1 + f. */
IXSI_INLINE uint32_t ixsi_log_shift_f32(float x) {
  return (ixsi_bits_f32(x) - 0x3f3504f3U) & 0xff800000U;
}
IXSI_INLINE uint64_t ixsi_log_shift_f64(double x) {
  return (ixsi_bits_f64(x) - 0x3fe6a09e667f3bcdU) & 0xfff0000000000000U;
}

/* log(1 + f) = 2 atanh(s) for s = f / (2 + f). Since 2s = f - sf, that is f - s (f - series), whose first
 * term is exact. */
IXSI_INLINE float ixsi_log_parts_f32(float k, float f) {
  const float s = f / (2 + f), z = s * s;
  const float series = z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9))));
  return k * IXSI_LN2_HIGH_F32 + (f - (s * (f - series) - k * IXSI_LN2_LOW_F32));
}

IXSI_INLINE double ixsi_log_parts_f64(double k, double f) {
  const double s = f / (2 + f), z = s * s;
  double series = 2.0 / 13 + z * (2.0 / 15 + z * (2.0 / 17 + z * (2.0 / 19 + z * (2.0 / 21))));
  series = z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9 + z * (2.0 / 11 + z * series)))));
  return k * IXSI_LN2_HIGH_F64 + (f - (s * (f - series) - k * IXSI_LN2_LOW_F64));
}

/* Returns f and sets k, for a positive finite x. */
IXSI_INLINE double ixsi_log_split_f64(double x, double *k) {
  const bool tiny = x < 0x1p-1022;
  const double normal = ixsi_select_f64(tiny, x * 0x1p54, x);
  const uint64_t shift = ixsi_log_shift_f64(normal);
  *k = (double)(((int32_t)(shift >> 32) >> 20) - (tiny ? 54 : 0));
  return ixsi_read_f64(ixsi_bits_f64(normal) - shift) - 1;
}

IXSI_INLINE float ixsi_log_f32(float x) {
  const bool tiny = x < 0x1p-126F;
  const float normal = ixsi_select_f32(tiny, x * 0x1p24F, x);
  const uint32_t shift = ixsi_log_shift_f32(normal);
  const float k = (float)(((int32_t)shift >> 23) - (tiny ? 24 : 0));
  const float result = ixsi_log_parts_f32(k, ixsi_read_f32(ixsi_bits_f32(normal) - shift) - 1);
  return ixsi_select_f32(x > 0, ixsi_select_f32(x < INFINITY, result, x), x == 0 ? -INFINITY : NAN);
}

IXSI_INLINE double ixsi_log_f64(double x) {
  double k;
  const double f = ixsi_log_split_f64(x, &k), result = ixsi_log_parts_f64(k, f);
  return ixsi_select_f64(x > 0, ixsi_select_f64(x < INFINITY, result, x), x == 0 ? -INFINITY : NAN);
}

/* Only k comes from the rounded 1 + x, and f = 2^-k x + (2^-k - 1) keeps the low bits of x. 2^-k is made from
 * four times itself, since it may be subnormal. */
IXSI_INLINE float ixsi_log1p_f32(float x) {
  const uint32_t shift = ixsi_log_shift_f32(1 + x);
  const float scale = ixsi_read_f32(ixsi_bits_f32(4) - shift) * 0.25F;
  const float result = ixsi_log_parts_f32((float)((int32_t)shift >> 23), x * scale + (scale - 1));
  const float defined = ixsi_select_f32((x != 0) & (x < INFINITY), result, x);
  return ixsi_select_f32(x > -1, defined, x == -1 ? -INFINITY : NAN);
}

IXSI_INLINE double ixsi_log1p_f64(double x) {
  const uint64_t shift = ixsi_log_shift_f64(1 + x);
  const double scale = ixsi_read_f64(ixsi_bits_f64(4) - shift) * 0.25;
  const double result = ixsi_log_parts_f64((double)((int32_t)(shift >> 32) >> 20), x * scale + (scale - 1));
  const double defined = ixsi_select_f64((x != 0) & (x < INFINITY), result, x);
  return ixsi_select_f64(x > -1, defined, x == -1 ? -INFINITY : NAN);
}

#endif
