/* Launches the passes of the stable radix sort. See radix.cuh. */
#ifndef IXSI_CUDA_SORT_SORT_H
#define IXSI_CUDA_SORT_SORT_H

#include "cuda/launch.h"
#include "cuda/sort/radix.h"

/* A sort by only some bits of the groups. */
typedef struct ixsi_buckets {
  int shift; /* A bucket holds the groups that agree from this bit on. */
  ixsi_digits digits;
  bool is_flat;    /* Bad ids are then spread over their batch, and pairs may carry an element; see
                      ixsi_sort_pass. */
  bool by_columns; /* Groups are numbered as if the inner batch loop lay outside that of the segments. */
  ixsi_flat_array carried;
  int carried_size;
  uint32_t
      crowded; /* Unless 0, a first digit with this many pairs calls the sort off; see ixsi_crowd_check. */
  ixsi_address gates;
} ixsi_buckets;

/* For buckets whose numbers have so many bits. The first digit is as wide as can be, to show crowds best. */
ixsi_digits ixsi_bucket_digits(int bits);

/* The room also does for a full sort. */
void ixsi_cuda_reserve_buckets(const ixsi_call *call, uint32_t terms, ixsi_arena *arena);
ixs_status ixsi_cuda_sort_into_buckets(const ixsi_call *call, const ixsi_keys *keys,
                                       const ixsi_buckets *buckets, ixsi_address pairs, ixsi_arena arena);

/* `mover` is a kernel that moves pairs, and the second function gives the shared memory that it needs. */
ixsi_sort_plan ixsi_cuda_plan_sort(const ixsi_call *call, const ixsi_keys *keys, const ixsi_kernel *mover,
                                   ixsi_address pairs, ixsi_arena *arena);
int64_t ixsi_cuda_sort_room(const ixsi_kernel *mover);

/* Unless there are several tiles of any size, the sort keeps all pairs, and does not write their count. */
static inline bool ixsi_cuda_may_drop(const ixsi_keys *keys) {
  return keys->kept && keys->count > IXSI_LARGEST_TILE;
}

void ixsi_cuda_reserve_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_arena *arena);
ixs_status ixsi_cuda_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_address pairs,
                          ixsi_arena *arena);
ixs_status ixsi_cuda_write_grouping(const ixsi_call *call, const ixsi_grouping *grouping);

#endif
