/* What goes before the main kernel of a keyed reduction: its workspace, offsets and defaults. */
#ifndef IXSI_CUDA_PREPASS_H
#define IXSI_CUDA_PREPASS_H

#include "cuda/reduce/prepass_kernel.h"
#include "cuda/schedules.h"

enum { IXSI_BUSY_THREADS = 1 << 19 }; /* Enough to fill any GPU. */

/* How many partial results a slot has room for. The variant depends on strides that a plan lacks, and a
 * subwarp's lanes may pass the end of a row. */
static inline int64_t ixsi_partial_columns(int64_t columns, int64_t lanes) {
  return columns == 1 ? 1 : columns + (columns / 2 > lanes ? columns / 2 : lanes);
}

/* Deals `columns`, in rows of `width`, to subwarps of `least` to `most` threads with so many lanes each. */
void ixsi_form_subwarps(ixsi_groups *groups, int64_t columns, int64_t width, int lanes, int least, int most);

/* Leaves one column in each row. */
void ixsi_add_unit_loop(ixsi_launch *launch, int operands);

/* Whether to go by the terms that start a group, and not by the groups. */
static inline bool ixsi_goes_by_heads(const ixsi_groups *groups) {
  return groups->ids.dtype && groups->skips_empty && groups->count > groups->terms;
}

void ixsi_take_slots(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                     ixsi_arena *arena, ixsi_groups *groups);
void ixsi_take_offsets(const ixsi_stage *stage, ixsi_arena *arena, ixsi_groups *groups);

/* The work of prepass_kernel.h for these groups, and its blocks if a thread takes `steps` values. */
ixsi_prepass ixsi_prepass_of(const ixsi_groups *groups);
uint32_t ixsi_prepass_pieces(const ixsi_prepass *p, int steps);

/* Launches that work: it zeroes the arrivals, works out the offsets and owners that were taken, and checks
 * the ids if there is room for a verdict. `pieces` gets the number of blocks that give theirs. */
ixs_status ixsi_run_prepass(const ixsi_call *call, uint32_t *pieces);

/* Whether the output can be filled first, so that only the groups that have terms are visited. */
bool ixsi_can_fill(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program);
bool ixsi_filling_pays(const ixsi_call *call, const ixsi_stage *stage, int variant);

/* It also zeroes the arrivals, if slots have been taken. */
ixs_status ixsi_fill_empty(ixsi_call *call, const ixsi_kernel *kernel);

#endif
