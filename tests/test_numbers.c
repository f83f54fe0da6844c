/* The library's own conversions, against the test driver's. */
#include <indexsmith.h> /* First, since the headers of the driver and the runtime leave the ops out. */

#include "driver/element.h"
#include "each_arch.h"
#include "math/integers.h"
#include "naive.h"

#include <inttypes.h>

static bool is_exactly(double given, double wanted) {
  return isnan(wanted) ? isnan(given) : ixsi_bits_f64(given) == ixsi_bits_f64(wanted);
}

static const ixs_dtype NARROW[] = {IXS_F16, IXS_BF16, IXS_F8E4M3, IXS_F8E5M2};

static float widen(ixs_dtype dtype, uint32_t bits) {
  switch (dtype) {
  case IXS_F16: return ixsi_read_f16((uint16_t)bits);
  case IXS_BF16: return ixsi_read_bf16((uint16_t)bits);
  case IXS_F8E4M3: return ixsi_read_f8e4m3((uint8_t)bits);
  default: return ixsi_read_f8e5m2((uint8_t)bits);
  }
}

static uint32_t narrow(ixs_dtype dtype, float value) {
  switch (dtype) {
  case IXS_F16: return ixsi_round_f16(value);
  case IXS_BF16: return ixsi_round_bf16(value);
  case IXS_F8E4M3: return ixsi_round_f8e4m3(value);
  default: return ixsi_round_f8e5m2(value);
  }
}

static void expect_rounded(ixs_dtype dtype, double value, uint32_t given) {
  const uint64_t wanted = element_round(dtype, value);
  if (given != wanted)
    cr_assert_fail("%a as %s is 0x%x, not 0x%" PRIx64, value, ixs_dtype_name(dtype), given, wanted);
}

Test(conversions, every_pattern_widens_exactly) {
  for (int t = 0; t < COUNT_OF(NARROW); t++) {
    for (uint32_t bits = 0; bits < 1U << 8 * element_size(NARROW[t]); bits++) {
      const float value = widen(NARROW[t], bits);
      if (!is_exactly(value, element_real(NARROW[t], bits)))
        cr_assert_fail("%s 0x%x is read as %a", ixs_dtype_name(NARROW[t]), bits, value);
    }
  }
}

/* No format keeps or rounds by the lowest 12 bits of an f32, except for whether any is set. So this is every
 * f32 that could round differently. */
Test(conversions, every_f32_rounds_to_nearest_even) {
  static const uint32_t tails[] = {0, 1, 0xfff};
  for (int t = 0; t < COUNT_OF(NARROW); t++) {
    for (uint32_t head = 0; head < 1 << 20; head++) {
      for (int i = 0; i < COUNT_OF(tails); i++) {
        const float value = ixsi_read_f32(head << 12 | tails[i]);
        expect_rounded(NARROW[t], value, narrow(NARROW[t], value));
      }
    }
  }
}

Test(conversions, an_f64_beside_any_tie_is_rounded_once) {
  static const double nudges[] = {1, 1 - 0x1p-50, 1 + 0x1p-50, -1, -1 - 0x1p-50, -1 + 0x1p-50};
  for (int t = 0; t < COUNT_OF(NARROW); t++) {
    for (uint64_t bits = 0; bits < element_largest(NARROW[t]); bits++) {
      const double tie = (element_real(NARROW[t], bits) + element_real(NARROW[t], bits + 1)) / 2;
      for (int i = 0; i < COUNT_OF(nudges); i++)
        expect_rounded(NARROW[t], tie * nudges[i], narrow(NARROW[t], ixsi_odd_f32(tie * nudges[i])));
    }
  }
}

/* Kernels may convert with the hardware's instructions. Adding its neighbour to a number gives a tie. */
ON_EACH_ARCH(conversions, every_half_passes_through_a_kernel) {
  enum { COUNT = 1 << 16 };
  static const uint16_t distances[] = {0, 1, 3, 0x8001, 0x7ff, 12345};
  const ixs_tensor first = I64(0);
  for (int c = 0; c < 2 * COUNT_OF(distances); c++) {
    const ixs_dtype dtype = NARROW[c % 2];
    uint16_t *a = HOST(uint16_t, COUNT), *b = HOST(uint16_t, COUNT), *wanted = HOST(uint16_t, COUNT);
    for (int i = 0; i < COUNT; i++) {
      a[i] = (uint16_t)i;
      b[i] = (uint16_t)(i + distances[c / 2]);
      wanted[i] =
          (uint16_t)element_round(dtype, (float)element_real(dtype, a[i]) + (float)element_real(dtype, b[i]));
    }
    const ixs_tensor out = new_matrix(dtype, 1, COUNT);
    describe_case("%s, patterns %d apart", ixs_dtype_name(dtype), distances[c / 2]);
    RUN(ctx, embedding_with_position, upload(ixs_matrix(a, dtype, 1, COUNT)), first,
        upload(ixs_matrix(b, dtype, 1, COUNT)), first, out);
    EXPECT_BYTES(out, wanted);
  }
}

/* A reciprocal errs first beside a multiple of the size. */
Test(positions, divide_exactly) {
  const int64_t end = INT64_C(1) << 50;
  for (int64_t size = 0; size < INT64_MAX / 2; size += 1 + size / 100) {
    for (int64_t near = 0; near < end; near += 1 + near / 3) {
      const int64_t multiple = near - ixsi_mod_i64(near, size);
      for (int64_t position = multiple - (multiple > 0); position <= multiple + 1; position++) {
        if (ixsi_floordiv_position(position, size) != ixsi_floordiv_i64(position, size) ||
            ixsi_mod_position(position, size) != ixsi_mod_i64(position, size))
          cr_assert_fail("%" PRId64 " is divided wrongly by %" PRId64, position, size);
      }
    }
  }
}
