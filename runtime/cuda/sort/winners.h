/* Where each term replaces the one before it, a few terms need no sort. A hash table finds the last term of
 * each group, and the others get a bad group. The pairs stay in the order of their terms. For C and CUDA. */
#ifndef IXSI_CUDA_WINNERS_H
#define IXSI_CUDA_WINNERS_H

#include "core/sort.h"
#include "cuda/parameters.h"

/* Ids that all collide cost their square. Past this many, the sort's launches no longer matter. */
enum { IXSI_MOST_HASHED = 1 << 16, IXSI_SLOTS_PER_TERM = 2 };

typedef struct ixsi_contest {
  ixsi_address gate; /* See ixsi_call. */
  ixsi_keys keys;
  uint64_t *pairs;
  uint64_t *table; /* Of pairs, with open addressing. */
} ixsi_contest;

#ifdef __cplusplus
extern "C" {
#endif
extern const ixsi_kernel ixsi_contest_kernels[2]; /* One runs after the other, with a thread for each term. */
#ifdef __cplusplus
}
#endif

#endif
