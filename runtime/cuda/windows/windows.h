/* Launches the kernels of windows.cuh: for a loop over distinct ids, and for a reduction of bags. */
#ifndef IXSI_CUDA_WINDOWS_H
#define IXSI_CUDA_WINDOWS_H

#include "core/turns.h"
#include "cuda/launch.h"

void ixsi_cuda_reserve_turns(const ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena);
ixs_status ixsi_cuda_run_turns(ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena);

/* The other two are only for a stage of which the first is true. */
bool ixsi_takes_bags_in_windows(const ixsi_call *call, const ixsi_stage *stage);
void ixsi_reserve_bags_in_windows(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena);
ixs_status ixsi_reduce_bags_in_windows(ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena);

#endif
