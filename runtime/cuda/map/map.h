/* Chooses and launches the kernel of a map, a gather, an audit or a sum by atomics. */
#ifndef IXSI_CUDA_MAP_H
#define IXSI_CUDA_MAP_H

#include "cuda/launch.h"

ixs_status ixsi_cuda_map(ixsi_job *job);

#endif
