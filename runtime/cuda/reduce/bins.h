/* Reduces narrow rows by unsorted ids with no full sort: a block keeps a range of groups in shared memory.
 *
 * Where each batch has few enough groups, the block reads that batch's ids as they lie. Otherwise the terms
 * are first sorted by a few bits of their groups, into a bucket for each block. One block would take long
 * over a crowded bucket, so the sort's counts decide on the device between that and the full sort. Few groups
 * whose terms may be grouped in any way need no sort at all: each block takes a stretch of the ids. */
#ifndef IXSI_CUDA_BINS_H
#define IXSI_CUDA_BINS_H

#include "cuda/launch.h"

/* Takes what lasts through the stage, and gives the arena as a sort into buckets would leave it. */
ixsi_arena ixsi_reserve_bins(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena);

/* `is_done` tells whether nothing is left to do. If not, the full sort and its reduction must follow, behind
 * whatever gate the call has by then. */
ixs_status ixsi_try_bins(ixsi_call *call, ixsi_job *job, ixsi_arena *arena, bool *is_done);

#endif
