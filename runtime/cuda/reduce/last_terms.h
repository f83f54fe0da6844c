/* Launches a scatter in which each term replaces the one before it. See last_terms.cuh. */
#ifndef IXSI_CUDA_LAST_TERMS_H
#define IXSI_CUDA_LAST_TERMS_H

#include "cuda/launch.h"

void ixsi_reserve_last_terms(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena);
ixs_status ixsi_copy_last_terms(ixsi_call *call, ixsi_job *job, ixsi_arena arena);

#endif
