/* Launches the kernels of a keyed reduction. See partition.cuh for how the work is divided. */
#ifndef IXSI_CUDA_SEGMENTS_H
#define IXSI_CUDA_SEGMENTS_H

#include "cuda/launch.h"

void ixsi_cuda_reserve_segments(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena);
ixs_status ixsi_cuda_segments(ixsi_call *call, ixsi_job *job, ixsi_arena *arena);

#endif
