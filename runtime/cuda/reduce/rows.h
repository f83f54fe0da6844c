/* Chooses and launches the kernel of a row reduction. See rows.cuh. */
#ifndef IXSI_CUDA_ROWS_H
#define IXSI_CUDA_ROWS_H

#include "cuda/launch.h"

/* Room for the result of each piece, if the rows have several. */
ixsi_address ixsi_cuda_take_row_pieces(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena);
ixs_status ixsi_cuda_rows(ixsi_job *job, ixsi_arena *arena);

/* A short row gets as few threads as have a load for each of its vectors. */
int32_t ixsi_choose_row_subwarp(int64_t length, int64_t lanes);

#endif
