/* The library's own real functions, against libm. */
#include <indexsmith.h> /* First, since the headers of the driver and the runtime leave the ops out. */

#include "driver/rng.h"
#include "math/elementary.h"

#include <criterion/criterion.h>
#include <float.h>

static bool is_exactly(double given, double wanted) {
  return isnan(wanted) ? isnan(given) : ixsi_bits_f64(given) == ixsi_bits_f64(wanted);
}

/* `rounded` is `exact` in the format of `given`, which has `digits` bits and steps no finer than `least`. */
static bool is_close(double given, double rounded, long double exact, int digits, double least) {
  if (is_exactly(given, rounded)) return true;
  if (exact == 0 || !isfinite(rounded) || !signbit(given) != !signbit(rounded)) return false;
  return fabsl(given - exact) <= 2 * fmaxl(ldexpl(1, ilogbl(exact) + 1 - digits), least);
}

static bool is_close_f32(float given, long double exact) {
  return is_close(given, (float)exact, exact, FLT_MANT_DIG, FLT_TRUE_MIN);
}

static bool is_close_f64(double given, long double exact) {
  return is_close(given, (double)exact, exact, DBL_MANT_DIG, DBL_TRUE_MIN);
}

static double between(rng *random, double low, double high) {
  return low + (high - low) * rng_fraction(random);
}

/* Each is taken with both signs. Among them are the greatest odd number and fraction of each format. */
static const double SPECIAL[] = {0,
                                 DBL_TRUE_MIN,
                                 DBL_MIN,
                                 FLT_TRUE_MIN,
                                 FLT_MIN,
                                 0.25,
                                 0.5,
                                 1 - 0x1p-53,
                                 1,
                                 1 + 0x1p-52,
                                 1.5,
                                 2,
                                 2.5,
                                 3,
                                 1000,
                                 0x1p23 - 0.5,
                                 0x1p24 - 1,
                                 0x1p24,
                                 0x1p53,
                                 0x1p53 - 1,
                                 0x1p70,
                                 0x1p52 - 0.5,
                                 0.5 - 0x1p-54,
                                 FLT_MAX,
                                 DBL_MAX,
                                 INFINITY,
                                 NAN};
enum { SPECIALS = 2 * COUNT_OF(SPECIAL) };

static double special(int i) {
  return i % 2 ? -SPECIAL[i / 2] : SPECIAL[i / 2];
}

/* ---- Functions of one argument ---- */

typedef struct {
  const char *name;
  float (*f32)(float);
  double (*f64)(double);
  long double (*exact)(long double);
  bool is_exact;
} function;

static void check_f32(const function *f, float x) {
  const float given = f->f32(x);
  const long double exact = f->exact(x);
  if (!(f->is_exact ? is_exactly(given, (double)exact) : is_close_f32(given, exact)))
    cr_assert_fail("%s(%a) in f32 is %a, not %La", f->name, x, given, exact);
}

static void check_f64(const function *f, double x) {
  const double given = f->f64(x);
  const long double exact = f->exact(x);
  if (!(f->is_exact ? is_exactly(given, (double)exact) : is_close_f64(given, exact)))
    cr_assert_fail("%s(%a) in f64 is %a, not %La", f->name, x, given, exact);
}

static void check_both(const function *f, double x) {
  check_f32(f, (float)x);
  check_f64(f, x);
}

/* Covers the whole range, and every number beside the edges, where the method or the result changes kind. */
static void sweep(const function *f, const double *edges, int count) {
  rng random = {1};
  for (int i = 0; i < SPECIALS; i++) check_both(f, special(i));
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 40009) check_f32(f, ixsi_read_f32((uint32_t)bits));
  for (int i = 0; i < 30000; i++) {
    check_f64(f, ixsi_read_f64(rng_bits(&random)));
    check_f64(f, between(&random, -750, 750));
    check_both(f, between(&random, -2, 2));
    check_both(f, ldexp(between(&random, -1, 1), i % 64 - 56));
  }
  for (int i = 0; i < count; i++) {
    for (uint32_t step = 0; step < 4000; step++) {
      check_f32(f, ixsi_read_f32(ixsi_bits_f32((float)edges[i]) - 2000 + step));
      check_f64(f, ixsi_read_f64(ixsi_bits_f64(edges[i]) - 2000 + step));
    }
  }
}

#define SWEEP(name, exact, is_exact, ...)                                                                    \
  sweep(&(function){#name, ixsi_##name##_f32, ixsi_##name##_f64, exact, is_exact},                           \
        (const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__})))

static long double sigmoid(long double x) {
  return x < 0 ? expl(x) / (1 + expl(x)) : 1 / (1 + expl(-x));
}

Test(elementary, exp_is_within_two_ulp) {
  SWEEP(exp, expl, false, 128 * log(2), -126 * log(2), -150 * log(2), 1024 * log(2), -1022 * log(2),
        -1075 * log(2));
}

Test(elementary, log_is_within_two_ulp) {
  SWEEP(log, logl, false, 1, sqrt(0.5), sqrt(2), FLT_MIN, DBL_MIN);
}

Test(elementary, log1p_is_within_two_ulp) {
  SWEEP(log1p, log1pl, false, -1, sqrt(0.5) - 1, sqrt(2) - 1, 0x1p-24, 0x1p-53, 0x1p24, 0x1p53,
        sqrt(2) * 0x1p127, sqrt(2) * 0x1p1023);
}

Test(elementary, tanh_is_within_two_ulp) {
  SWEEP(tanh, tanhl, false, 0.625, -0.625, 13 * log(2), 27.5 * log(2), 64 * log(2), 512 * log(2));
}

Test(elementary, sigmoid_is_within_two_ulp) {
  SWEEP(sigmoid, sigmoid, false, log(2) / 2, -log(2) / 2, -log(3), -24 * log(2), -53 * log(2), -126 * log(2),
        -150 * log(2), -1022 * log(2), -1075 * log(2));
}

Test(elementary, floor_is_exact) {
  SWEEP(floor, floorl, true, 1, -1, -0.5, 0x1p23, -0x1p23, 0x1p52, -0x1p52);
}

Test(elementary, round_takes_ties_to_even) {
  SWEEP(round_even, rintl, true, 0.5, -0.5, 0x1p22, 0x1p23, -0x1p23, 0x1p51, 0x1p52, -0x1p52);
}

#define EXPECT_VALUE(name, x, wanted)                                                                        \
  cr_expect(is_exactly(ixsi_##name##_f32(x), wanted) && is_exactly(ixsi_##name##_f64(x), wanted),            \
            #name "(" #x ")")

/* The sweeps already demand that a zero, an infinity or a NaN be exact. */
Test(elementary, special_values_are_exact) {
  EXPECT_VALUE(exp, 0, 1);
  EXPECT_VALUE(exp, -0.0F, 1);
  EXPECT_VALUE(exp, -1000, 0);
  EXPECT_VALUE(tanh, INFINITY, 1);
  EXPECT_VALUE(tanh, -1000, -1);
  EXPECT_VALUE(sigmoid, 0, 0.5);
  EXPECT_VALUE(sigmoid, INFINITY, 1);
  EXPECT_VALUE(sigmoid, -1000, 0);
}

/* ---- pow ---- */

static void check_pow_f32(float x, float y) {
  const float given = ixsi_pow_f32(x, y);
  if (!is_close_f32(given, powl(x, y))) cr_assert_fail("pow(%a, %a) in f32 is %a", x, y, given);
}

static void check_pow_f64(double x, double y) {
  const double given = ixsi_pow_f64(x, y);
  if (!is_close_f64(given, powl(x, y))) cr_assert_fail("pow(%a, %a) in f64 is %a", x, y, given);
}

/* The exponents spread the results over the whole range. Bases near 1 and sqrt(2) ask most of the logarithm.
 */
Test(elementary, pow_is_within_two_ulp) {
  rng random = {2};
  for (int i = 0; i < 15000; i++) {
    const double narrow = between(&random, -105, 90), wide = between(&random, -746, 711);
    const double bases[] = {ixsi_read_f64(rng_bits(&random) >> 1),
                            ixsi_read_f32((uint32_t)(rng_bits(&random) >> 33)), between(&random, 0.5, 2),
                            between(&random, 1.4, 1.43), 1 + ldexp(between(&random, -1, 1), -(i % 53))};
    for (int b = 0; b < COUNT_OF(bases); b++) {
      const double x = i % 4 ? bases[b] : -bases[b], logarithm = log(bases[b]);
      check_pow_f32((float)x, (float)(x < 0 ? rint(narrow / logarithm) : narrow / logarithm));
      check_pow_f64(x, x < 0 ? rint(wide / logarithm) : wide / logarithm);
    }
  }
}

static void expect_power(double x, double y, double wanted) {
  if (!is_exactly(ixsi_pow_f64(x, y), wanted)) cr_assert_fail("pow(%a, %a) in f64 is not %a", x, y, wanted);
  if ((float)x != x || (float)wanted != wanted) return;
  if (!is_exactly(ixsi_pow_f32((float)x, (float)y), wanted))
    cr_assert_fail("pow(%a, %a) in f32 is not %a", x, y, wanted);
}

Test(elementary, pow_has_the_special_cases_of_c) {
  for (int i = 0; i < SPECIALS; i++) {
    const double x = special(i);
    for (int j = 0; j < SPECIALS; j++) {
      check_pow_f32((float)x, (float)special(j));
      check_pow_f64(x, special(j));
    }
    expect_power(x, 0, 1);
    expect_power(1, x, 1);
    expect_power(x, 1, x);
  }
  expect_power(-1, INFINITY, 1);
  expect_power(-1, -INFINITY, 1);
}

Test(elementary, pow_is_exact_where_the_format_holds_the_result) {
  for (int n = -1074; n < 1024; n++) expect_power(2, n, ldexp(1, n));
  for (int base = 2; base < 3000; base++) {
    double power = base;
    for (int n = 1; power < 0x1p53; n++) {
      expect_power(base, n, power);
      expect_power(-base, n, n % 2 ? -power : power);
      expect_power(ldexp(base, -20), n, ldexp(power, -20 * n));
      expect_power(base * base, n / 2.0, power);
      power *= base;
    }
  }
}

/* ---- fma ---- */

static void check_fma_f32(float a, float b, float c) {
  const float given = ixsi_fma_f32(a, b, c);
  if (!is_exactly(given, fmaf(a, b, c))) cr_assert_fail("fma(%a, %a, %a) in f32 is %a", a, b, c, given);
}

Test(elementary, fma_is_rounded_once) {
  for (int i = 0; i < SPECIALS * SPECIALS; i++) {
    for (int j = 0; j < SPECIALS; j++)
      check_fma_f32((float)special(i / SPECIALS), (float)special(i % SPECIALS), (float)special(j));
  }
  rng random = {3};
  for (int i = 0; i < 100000; i++) {
    const float a = ixsi_read_f32((uint32_t)rng_bits(&random)),
                b = ixsi_read_f32((uint32_t)rng_bits(&random));
    check_fma_f32(a, b, ixsi_read_f32((uint32_t)rng_bits(&random)));
    check_fma_f32(a, b, -(a * b));
    /* These products are ties, which an addend too small for the sum in f64 must still break. */
    const float tie = (float)(4097 + 2 * rng_below(&random, 2000));
    check_fma_f32(tie, i % 2 ? 4097 : -4097, ldexpf(i % 4 < 2 ? 1 : -1, -(i % 101)));
  }
  cr_expect(is_exactly(ixsi_fma_f64(1 + 0x1p-52, 1 - 0x1p-52, -1), -0x1p-104));
  cr_expect(is_exactly(ixsi_fma_f64(DBL_MAX, 2, -DBL_MAX), DBL_MAX));
}
