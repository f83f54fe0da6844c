/* Kernels round to nearest, keep subnormals and never trap, whatever mode the caller's thread is in. */
#ifndef IXSI_CPU_FLOAT_MODE_H
#define IXSI_CPU_FLOAT_MODE_H

#include <float.h>
#include <stdint.h>

/* The build files cancel the flags that cause these. Any other way to compile must not pass in silence. */
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || FLT_EVAL_METHOD < 0 || FLT_EVAL_METHOD == 2
#error "indexsmith needs IEEE arithmetic. Compile it with -fno-fast-math, and on x86 with -mfpmath=sse."
#endif

#if defined(__x86_64__)
#define IXSI_STANDARD_MODE 0x1f80U
#define IXSI_MODE_BITS 0xffc0U /* The rest are sticky flags. */
static inline uint64_t ixsi_get_float_mode(void) {
  return __builtin_ia32_stmxcsr();
}
static inline void ixsi_set_float_mode(uint64_t mode) {
  __builtin_ia32_ldmxcsr((unsigned)mode);
}

#elif defined(__aarch64__)
#define IXSI_STANDARD_MODE 0U
#define IXSI_MODE_BITS 0xffffffffU
static inline uint64_t ixsi_get_float_mode(void) {
  uint64_t mode = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static inline void ixsi_set_float_mode(uint64_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else
#include <fenv.h>
#define IXSI_STANDARD_MODE FE_TONEAREST
#define IXSI_MODE_BITS 0xffffffffU
static inline uint64_t ixsi_get_float_mode(void) {
  return (uint64_t)fegetround();
}
static inline void ixsi_set_float_mode(uint64_t mode) {
  fesetround((int)mode);
}
#endif

/* Changing the mode is slow, so it is done only for callers that need it. */
static inline uint64_t ixsi_enter_standard_mode(void) {
  const uint64_t mode = ixsi_get_float_mode();
  if ((mode & IXSI_MODE_BITS) != IXSI_STANDARD_MODE) ixsi_set_float_mode(IXSI_STANDARD_MODE);
  return mode;
}

static inline void ixsi_leave_standard_mode(uint64_t mode) {
  if ((mode & IXSI_MODE_BITS) != IXSI_STANDARD_MODE) ixsi_set_float_mode(mode);
}

#endif
