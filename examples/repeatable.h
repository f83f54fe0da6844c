/* Random numbers and checksums that are the same on every system. */
#ifndef EXAMPLES_REPEATABLE_H
#define EXAMPLES_REPEATABLE_H

#include <indexsmith.h>

static inline int64_t random_below(uint64_t *state, int64_t bound) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(*state >> 33) % bound;
}

/* FNV-1a, of a tensor in host memory. */
static inline uint64_t checksum(ixs_tensor tensor) {
  const unsigned char *bytes = tensor.data;
  uint64_t hash = 0xcbf29ce484222325U;
  for (size_t i = 0; i < tensor.capacity; i++) hash = (hash ^ bytes[i]) * 0x100000001b3U;
  return hash;
}

#endif
