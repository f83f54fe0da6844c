/* Launches a small map of aligned rows. See small_map.cuh. */
#ifndef IXSI_CUDA_SMALL_MAP_H
#define IXSI_CUDA_SMALL_MAP_H

#include "cuda/launch.h"

/* The job's operands must have been found to go in vectors. */
bool ixsi_wants_small_map(const ixsi_job *job);
ixs_status ixsi_launch_small_map(const ixsi_job *job);

#endif
