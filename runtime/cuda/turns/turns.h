/* Launches the kernels of a loop over distinct ids. See turns.cuh. */
#ifndef IXSI_CUDA_TURNS_H
#define IXSI_CUDA_TURNS_H

#include "core/turns.h"

void ixsi_cuda_reserve_turns(const ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena);
ixs_status ixsi_cuda_run_turns(ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena);

#endif
