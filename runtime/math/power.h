/* pow(x, y) = exp(y log(x)). The exponent's error grows up to 745 times, so it needs more bits than the
 * result. Before the last rounding the error is under half a unit, so a power that the format can hold is
 * exact. */
#ifndef IXSI_POWER_H
#define IXSI_POWER_H

#include "math/exponential.h"
#include "math/integral.h"

/* The number high + low, where `low` is far the smaller. */
typedef struct {
  double high, low;
} ixsi_twofold;

/* Exact if |a| >= |b| or a is 0. */
IXSI_INLINE ixsi_twofold ixsi_twofold_sum(double a, double b) {
  const ixsi_twofold sum = {a + b, (a - (a + b)) + b};
  return sum;
}

/* Rounds to 26 bits. The rest fits in 26 bits too, so products of such halves are exact. */
IXSI_INLINE double ixsi_upper_half(double a) {
  return ixsi_read_f64((ixsi_bits_f64(a) + (1U << 26)) >> 27 << 27);
}

/* a (b + b_low), by Dekker's exact product of a and b. */
IXSI_INLINE ixsi_twofold ixsi_twofold_product(double a, double b, double b_low) {
  const double a1 = ixsi_upper_half(a), a2 = a - a1, b1 = ixsi_upper_half(b), b2 = b - b1;
  const ixsi_twofold product = {a * b, ((((a1 * b1 - a * b) + a1 * b2) + a2 * b1) + a2 * b2) + a * b_low};
  return product;
}

/* log(x) to about 64 bits, for a positive finite x. It is k ln(2) + 2s + s^3 (2/3 + series), as in log. */
IXSI_INLINE ixsi_twofold ixsi_twofold_log(double x) {
  double k;
  const double f = ixsi_log_split_f64(x, &k);
  const ixsi_twofold divisor = ixsi_twofold_sum(2, f);
  const double inverse = 1 / divisor.high, s = f * inverse;
  const ixsi_twofold back = ixsi_twofold_product(s, divisor.high, divisor.low);
  const double s_low = ((f - back.high) - back.low) * inverse;

  const ixsi_twofold square = ixsi_twofold_product(s, s, 0);
  const ixsi_twofold cube = ixsi_twofold_product(s, square.high, square.low);
  const double z = square.high;
  double series = 2.0 / 17 + z * (2.0 / 19 + z * (2.0 / 21 + z * (2.0 / 23 + z * (2.0 / 25))));
  series = 2.0 / 7 + z * (2.0 / 9 + z * (2.0 / 11 + z * (2.0 / 13 + z * (2.0 / 15 + z * series))));
  const ixsi_twofold factor = ixsi_twofold_sum(2.0 / 3, z * (2.0 / 5 + z * series));
  const double two_thirds_low = 0x1p-53 / 3;
  const ixsi_twofold tail = ixsi_twofold_product(cube.high, factor.high, factor.low + two_thirds_low);

  const ixsi_twofold near = ixsi_twofold_sum(2 * s, tail.high);
  const ixsi_twofold whole = ixsi_twofold_sum(k * IXSI_LN2_HIGH_F64, near.high);
  /* s_low counts by the slope of 2 atanh(s), which is 2 / (1 - z). */
  const double low = (tail.low + cube.low * factor.high) + 2 * s_low * (1 + z * (1 + z));
  return ixsi_twofold_sum(whole.high, ((low + near.low) + whole.low) + k * IXSI_LN2_LOW_F64);
}

IXSI_INLINE double ixsi_twofold_exp(ixsi_twofold x) {
  const double within = ixsi_confine_f64(x.high, -746, 710),
               low = ixsi_select_f64(within == x.high, x.low, 0);
  const double anchored = ixsi_exp_anchored_f64(within), k = anchored - IXSI_ANCHOR_F64;
  /* The terms can be out of order only when r is so small that what their sum loses does not count. */
  const ixsi_twofold r = ixsi_twofold_sum(within - k * IXSI_LN2_HIGH_F64, low - k * IXSI_LN2_LOW_F64);
  const ixsi_twofold lead = ixsi_twofold_sum(1, r.high);
  return ixsi_scale_sum_f64(anchored, lead.high, ixsi_exp_tail_f64(r.high) + (lead.low + r.low * lead.high));
}

/* Adds the sign and the special cases of C99 to `size`, which is |x|^y if x is not 0 or infinite. */
#define IXSI_DEFINE_POW_CASES(name, type, suffix)                                                            \
  IXSI_INLINE type ixsi_pow_cases_##name(type x, type y, type size) {                                        \
    const bool is_extreme = (x == 0) | (fabs##suffix(x) == INFINITY);                                        \
    const bool is_whole = ixsi_floor_##name(y) == y,                                                         \
               is_odd = is_whole & (ixsi_floor_##name(y / 2) != y / 2);                                      \
    size = ixsi_select_##name(is_extreme, (x == 0) == (y < 0) ? INFINITY : 0, size);                         \
    size = ixsi_select_##name(is_odd, copysign##suffix(size, x), size);                                      \
    size = ixsi_select_##name((x != x) | (y != y) | ((x < 0) & !is_extreme & !is_whole), NAN, size);         \
    return ixsi_select_##name((x == 1) | (y == 0), 1, size);                                                 \
  }
IXSI_DEFINE_POW_CASES(f32, float, f)
IXSI_DEFINE_POW_CASES(f64, double, )

/* Past 2^64, y overflows or underflows the power of any base but 1. Confining it keeps the product finite. */
IXSI_INLINE float ixsi_pow_f32(float x, float y) {
  const double exponent = ixsi_confine_f32(y, -0x1p64F, 0x1p64F) * ixsi_log_f64(fabsf(x));
  return ixsi_pow_cases_f32(x, y, (float)ixsi_exp_f64(exponent));
}

IXSI_INLINE double ixsi_pow_f64(double x, double y) {
  const ixsi_twofold logarithm = ixsi_twofold_log(fabs(x));
  const double within = ixsi_confine_f64(y, -0x1p64, 0x1p64);
  return ixsi_pow_cases_f64(x, y,
                            ixsi_twofold_exp(ixsi_twofold_product(within, logarithm.high, logarithm.low)));
}

#endif
