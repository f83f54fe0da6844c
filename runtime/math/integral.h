/* Rounds reals to whole numbers. `round` takes ties to even, and both functions keep the sign of zero. */
#ifndef IXSI_INTEGRAL_H
#define IXSI_INTEGRAL_H

#include "math/numbers.h"

#if defined(__CUDACC__) || defined(__SSE4_1__) || defined(__aarch64__)
#define IXSI_DEFINE_INTEGRAL(name, type, suffix, whole)                                                      \
  IXSI_INLINE type ixsi_round_even_##name(type x) {                                                          \
    return rint##suffix(x);                                                                                  \
  }                                                                                                          \
  IXSI_INLINE type ixsi_floor_##name(type x) {                                                               \
    return floor##suffix(x);                                                                                 \
  }
#else
/* Without an instruction for them, rint and floor may be calls of libm. Numbers from `whole` up have no
 * fraction, so adding it rounds one off. */
#define IXSI_DEFINE_INTEGRAL(name, type, suffix, whole)                                                      \
  IXSI_INLINE type ixsi_round_even_##name(type x) {                                                          \
    const type size = fabs##suffix(x), anchor = size < (whole) ? (whole) : 0;                                \
    return copysign##suffix((size + anchor) - anchor, x);                                                    \
  }                                                                                                          \
  IXSI_INLINE type ixsi_floor_##name(type x) {                                                               \
    const type nearest = ixsi_round_even_##name(x);                                                          \
    return ixsi_select_##name(nearest > x, nearest - 1, nearest);                                            \
  }
#endif
IXSI_DEFINE_INTEGRAL(f32, float, f, 0x1p23F)
IXSI_DEFINE_INTEGRAL(f64, double, , 0x1p52)

#endif
