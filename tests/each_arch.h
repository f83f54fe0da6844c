/* Declares a hand-written test once for each back end, and checks statuses. */
#ifndef TESTS_EACH_ARCH_H
#define TESTS_EACH_ARCH_H

#include <criterion/criterion.h>
#include <indexsmith.h>

/* `arch` is a CPU arch or "cuda". Skips the test if the build or the machine lacks it. */
void run_on_arch(const char *arch, void (*body)(ixs_context *ctx));

/* Whether IXS_TEST_LARGE=1 asks for them. */
bool wants_large_tests(void);

#define ARCH_TEST(suite, name, arch)                                                                         \
  Test(suite, name##_##arch) {                                                                               \
    run_on_arch(#arch, suite##_##name);                                                                      \
  }

#define CPU_TESTS(suite, name)                                                                               \
  ARCH_TEST(suite, name, scalar) ARCH_TEST(suite, name, avx2) ARCH_TEST(suite, name, avx512)
#define TEST_BODY(suite, name) static void suite##_##name(ixs_context *ctx)

/* A body follows each of these. It has `ctx`, and the arrays that it makes are on that device. */
#define ON_EACH_CPU(suite, name)                                                                             \
  TEST_BODY(suite, name);                                                                                    \
  CPU_TESTS(suite, name) TEST_BODY(suite, name)
#define ON_GPU(suite, name)                                                                                  \
  TEST_BODY(suite, name);                                                                                    \
  ARCH_TEST(suite, name, cuda) TEST_BODY(suite, name)
#define ON_EACH_ARCH(suite, name)                                                                            \
  TEST_BODY(suite, name);                                                                                    \
  CPU_TESTS(suite, name) ARCH_TEST(suite, name, cuda) TEST_BODY(suite, name)

/* The arguments of an op, by their designators. */
#define ARGS(op, ...) (&(ixs_##op##_args){__VA_ARGS__})
#define CALL(ctx, op, ...) ixs_##op(ctx, ARGS(op, __VA_ARGS__))

#define MUST(call) expect_status(call, IXS_OK, "", __FILE__, __LINE__)
#define RUN(ctx, op, ...) MUST(CALL(ctx, op, __VA_ARGS__))

/* The message must hold `words`. */
#define REFUSED(status, words, call) expect_status(call, status, words, __FILE__, __LINE__)

void expect_status(ixs_status given, ixs_status wanted, const char *words, const char *file, int line);

#endif
