/* The integer operators of formulas. They are Python's on i64, wrap, and are defined for all operands. */
#ifndef IXSI_INTEGERS_H
#define IXSI_INTEGERS_H

#include "math/numbers.h"

IXSI_INLINE int64_t ixsi_bit_and_i64(int64_t a, int64_t b) {
  return a & b;
}
IXSI_INLINE int64_t ixsi_bit_or_i64(int64_t a, int64_t b) {
  return a | b;
}
IXSI_INLINE int64_t ixsi_bit_xor_i64(int64_t a, int64_t b) {
  return a ^ b;
}
IXSI_INLINE int64_t ixsi_invert_i64(int64_t a) {
  return ~a;
}

IXSI_INLINE int64_t ixsi_lshift_i64(int64_t a, int64_t bits) {
  return (uint64_t)bits < 64 ? (int64_t)((uint64_t)a << bits) : 0;
}
IXSI_INLINE int64_t ixsi_rshift_i64(int64_t a, int64_t bits) {
  return a >> ((uint64_t)bits < 64 ? bits : 63);
}

IXSI_INLINE int64_t ixsi_floordiv_i64(int64_t a, int64_t b) {
  if (!b) return 0;
  /* Most operands are positions, and 32 bits divide several times as fast. */
  if (!((uint64_t)(a | b) >> 32)) return (uint32_t)a / (uint32_t)b;
  if (b == -1) return ixsi_neg_i64(a);
  const int64_t quotient = a / b;
  return quotient - (quotient * b != a && (a ^ b) < 0);
}

IXSI_INLINE int64_t ixsi_mod_i64(int64_t a, int64_t b) {
  return b ? ixsi_sub_i64(a, ixsi_mul_i64(ixsi_floordiv_i64(a, b), b)) : 0;
}

/* The same for a position, which is below 2^50, and a size. With no branch and no trap, a compiler can take
 * the reciprocal out of a loop, or all of it. Half a step keeps the rounding from reaching a whole number. */
IXSI_INLINE int64_t ixsi_floordiv_position(int64_t position, int64_t size) {
#ifdef __CUDACC__
  return ixsi_floordiv_i64(position, size);
#else
  return (int64_t)(((double)position + 0.5) * (1 / (double)(size | !size))) & -(int64_t) !!size;
#endif
}

IXSI_INLINE int64_t ixsi_mod_position(int64_t position, int64_t size) {
  return (position - ixsi_floordiv_position(position, size) * size) & -(int64_t) !!size;
}

/* A negative power is cut off towards 0, so only 1 and -1 leave anything. */
IXSI_INLINE int64_t ixsi_pow_i64(int64_t base, int64_t exponent) {
  int64_t result = exponent >= 0 || base == 1 || base == -1;
  for (uint64_t left = (uint64_t)exponent; left && result; left >>= 1, base = ixsi_mul_i64(base, base))
    result = left & 1 ? ixsi_mul_i64(result, base) : result;
  return result;
}

IXSI_INLINE int64_t ixsi_fma_i64(int64_t a, int64_t b, int64_t c) {
  return ixsi_add_i64(ixsi_mul_i64(a, b), c);
}

/* The same on i32, where the generator has proved that nothing overflows, and nothing negative is divided. */
#define IXSI_DEFINE_I32(name, result)                                                                        \
  IXSI_INLINE int32_t ixsi_##name##_i32(int32_t a, int32_t b) {                                              \
    return (int32_t)(result);                                                                                \
  }
IXSI_DEFINE_I32(add, a + b)
IXSI_DEFINE_I32(sub, a - b)
IXSI_DEFINE_I32(mul, (a * b))
IXSI_DEFINE_I32(floordiv, (uint32_t)a / (uint32_t)b)
IXSI_DEFINE_I32(mod, (uint32_t)a % (uint32_t)b)
IXSI_DEFINE_I32(bit_and, (a & b))
IXSI_DEFINE_I32(bit_or, a | b)
IXSI_DEFINE_I32(bit_xor, a ^ b)
IXSI_DEFINE_I32(lshift, (uint32_t)a << b)
IXSI_DEFINE_I32(rshift, a >> b)
IXSI_DEFINE_I32(minimum, a < b ? a : b)
IXSI_DEFINE_I32(maximum, a > b ? a : b)
IXSI_DEFINE_SELECT(i32, int32_t)

IXSI_INLINE int32_t ixsi_neg_i32(int32_t a) {
  return -a;
}

/* The place in a table of constants that is read for an index. The value of a bad one is not used. */
IXSI_INLINE int64_t ixsi_entry(int64_t index, int64_t count) {
  return (uint64_t)index < (uint64_t)count ? index : 0;
}

#endif
