/* What goes before the main kernel of a keyed reduction: its workspace, offsets and defaults. */
#ifndef IXSI_CUDA_PREPASS_H
#define IXSI_CUDA_PREPASS_H

#include "cuda/launch.h"
#include "cuda/reduce/prepass_kernel.h"

enum { IXSI_SPARSE = 8 }; /* With more groups per term than this, offsets would outweigh the ids. */

static inline int64_t ixsi_busy_threads(const ixsi_call *call) {
  return ixsi_per_gpu(call, call->arch->tuning->busy_threads);
}

/* How many partial results a slot has room for. The variant depends on strides that a plan lacks, and a
 * subwarp's lanes may pass the end of a row. */
static inline int64_t ixsi_partial_columns(int64_t columns, int64_t lanes) {
  return columns == 1 ? 1 : columns + (columns / 2 > lanes ? columns / 2 : lanes);
}

/* Deals `columns`, in rows of `width`, to subwarps of `least` to `most` threads with so many lanes each. */
void ixsi_form_subwarps(ixsi_partition *groups, int64_t columns, int64_t width, int lanes, int least,
                        int most);

/* If lanes cannot run along loop 0, this leaves one column in each row. Either way it sets the divisors. */
void ixsi_require_rows(ixsi_job *job);

/* Whether to go by the terms that start a group, and not by the groups. */
static inline bool ixsi_goes_by_heads(const ixsi_partition *groups) {
  return groups->ids.dtype && groups->skips_empty && groups->count > groups->terms;
}

int64_t ixsi_slots_of_all_levels(int64_t terms);
void ixsi_take_slots(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena,
                     ixsi_partition *groups);
void ixsi_take_offsets(const ixsi_stage *stage, ixsi_arena *arena, ixsi_partition *groups);

/* The work of prepass_kernel.h for these groups, and its blocks if a thread takes `steps` values. */
ixsi_prepass ixsi_prepass_of(const ixsi_job *job, const ixsi_partition *groups);
uint32_t ixsi_prepass_pieces(const ixsi_prepass *p, int steps);

/* Launches that work: it zeroes the arrivals, works out the offsets and owners that were taken, and checks
 * the ids if there is room for a verdict. `pieces` gets the number of blocks that give theirs. */
ixs_status ixsi_run_prepass(const ixsi_job *job, uint32_t *pieces);

/* Fills the output with what an empty group gets. It also zeroes the arrivals, if slots have been taken. */
ixs_status ixsi_fill_empty(ixsi_job *job);

#endif
