/* Launches the passes of the stable radix sort. See radix.cuh. */
#ifndef IXSI_CUDA_SORT_SORT_H
#define IXSI_CUDA_SORT_SORT_H

#include "cuda/launch.h"
#include "cuda/sort/radix.h"

/* `mover` is a kernel that moves pairs, and the second function gives the shared memory that it needs. */
ixsi_sort_plan ixsi_cuda_plan_sort(const ixsi_call *call, const ixsi_keys *keys, const ixsi_kernel *mover,
                                   ixsi_address pairs, ixsi_arena *arena);
int64_t ixsi_cuda_sort_room(const ixsi_kernel *mover);

void ixsi_cuda_reserve_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_arena *arena);
ixs_status ixsi_cuda_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_address pairs,
                          ixsi_arena *arena);
ixs_status ixsi_cuda_write_grouping(const ixsi_call *call, const ixsi_grouping *grouping);

#endif
