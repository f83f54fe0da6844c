/* What lets a kernel do its arithmetic on positions in 32 bits. For C and CUDA. */
#ifndef IXSI_CUDA_DIVISOR_H
#define IXSI_CUDA_DIVISOR_H

#include <stdbool.h>
#include <stdint.h>

/* Divides numbers below 2^31 with a multiplication. */
typedef struct ixsi_divisor {
  uint32_t by, magic, shift;
} ixsi_divisor;

#ifndef __CUDACC__
/* Granlund and Montgomery's method. A divisor above 2^31 is never used this way. */
static inline ixsi_divisor ixsi_make_divisor(int64_t by) {
  if (by <= 1 || by > INT32_MAX) return (ixsi_divisor){1, 0, 0};
  const uint32_t shift = 64 - (uint32_t)__builtin_clzll((uint64_t)by - 1);
  const uint64_t excess = ((uint64_t)1 << shift) - (uint64_t)by;
  return (ixsi_divisor){(uint32_t)by, (uint32_t)((excess << 32) / (uint64_t)by + 1), shift};
}

static inline bool ixsi_is_near(int64_t stride) {
  return stride == (int32_t)stride;
}
#endif

#endif
