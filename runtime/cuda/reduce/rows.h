/* Chooses and launches the kernel of a row reduction. See rows.cuh. */
#ifndef IXSI_CUDA_ROWS_H
#define IXSI_CUDA_ROWS_H

#include "cuda/launch.h"

ixs_status ixsi_cuda_rows(ixsi_job *job);

#endif
