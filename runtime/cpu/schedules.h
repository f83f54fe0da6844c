/* The loops around CPU kernels. */
#ifndef IXSI_CPU_SCHEDULES_H
#define IXSI_CPU_SCHEDULES_H

#include "core/backend.h"
#include "core/turns.h"
#include "core/variants.h"
#include "cpu/kernels.h"
#include "cpu/threads.h"

/* Moves `at` to the given position along the loops from `first` up to `last`. */
static inline void ixsi_cpu_locate(const ixsi_cpu_launch *launch, int operands, int first, int last,
                                   int64_t position, ixsi_address *at) {
  for (int loop = first; loop < last; loop++) {
    const int64_t outer = loop + 1 < last ? position / launch->frame.extent[loop] : 0;
    const int64_t along = position - outer * launch->frame.extent[loop];
    for (int k = 0; k < operands; k++) at[k] += (uint64_t)(along * launch->operand[k].stride[loop]);
    position = outer;
  }
}

static inline int64_t ixsi_cpu_positions(const ixsi_frame *frame, int first, int last) {
  int64_t count = 1;
  for (int loop = first; loop < last; loop++) count *= frame->extent[loop];
  return count;
}

static inline bool ixsi_cpu_has_gaps(const ixsi_access *access, const ixsi_operand *operand) {
  return access->has_lanes && operand->size && operand->stride[0] != operand->size;
}

/* The size of the widest element that the lanes read. */
static inline int64_t ixsi_cpu_lane_bytes(const ixsi_cpu_launch *launch, const ixsi_stage *stage) {
  int64_t bytes = 1;
  for (int k = 1; k < stage->access_count; k++) {
    if (stage->accesses[k].has_lanes && launch->operand[k].size > bytes) bytes = launch->operand[k].size;
  }
  return bytes;
}

/* Roughly: an element that is worked out on its own counts as several. */
static inline double ixsi_cpu_row_bytes(const ixsi_cpu_launch *launch, const ixsi_stage *stage) {
  int bytes = 0;
  for (int k = 0; k < stage->access_count; k++) {
    const ixsi_operand *operand = &launch->operand[k];
    bytes += !operand->stride[0] ? 0 : operand->stride[0] == operand->size ? operand->size : 16;
  }
  return (double)launch->frame.extent[0] * bytes + 32;
}

static inline const ixsi_cpu_program *ixsi_cpu_program_of(const ixsi_call *call, const ixsi_stage *stage) {
  return (const ixsi_cpu_program *)ixsi_program_of(call, stage);
}

/* Whether it is unlikely to be in cache for whoever reads it next. */
bool ixsi_cpu_is_large(const ixsi_operand *output);

/* Fills `launch` from the call's loop nest, and chooses its prefetches and stores. */
void ixsi_cpu_prepare_launch(const ixsi_call *call, const ixsi_stage *stage, bool may_stream,
                             ixsi_cpu_launch *launch);

void ixsi_cpu_map(ixsi_call *call, const ixsi_stage *stage);

/* Runs `kernel` down loop 1, for columns that hold IXSI_TRANSPOSED_BYTES of the operand `transposed` at most.
 */
enum { IXSI_TRANSPOSED_BYTES = 1024 };
void ixsi_cpu_run_transposed(ixsi_map_kernel *kernel, const ixsi_cpu_launch *given, int operands,
                             int transposed, const ixsi_address *start, int64_t rows, int64_t width);

bool ixsi_cpu_plan_direct_call(const ixsi_call *call, const ixsi_stage *stage, ixsi_direct_call *room);
ixs_status ixsi_cpu_run_direct_call(const ixsi_direct_call *room, const ixsi_address *data);

/* The second gives whether it has done the stage. */
void ixsi_cpu_reserve_bins(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena);
bool ixsi_cpu_try_bins(ixsi_call *call, const ixsi_stage *stage, ixsi_arena arena);

/* The first has the kernels reduce no terms into one element. The second may leave empty groups to skip. */
uint64_t ixsi_cpu_empty_element(const ixsi_cpu_launch *launch, const ixsi_cpu_program *program, int operands);
void ixsi_cpu_fill_if_sparse(ixsi_call *call, const ixsi_stage *stage);

ixsi_sharing ixsi_cpu_share_segments(const ixsi_call *call, const ixsi_stage *stage);
void ixsi_cpu_reserve_segments(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena);
void ixsi_cpu_segments(ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena);

ixs_status ixsi_cpu_search(const ixsi_call *call, const ixsi_search *search);

void ixsi_cpu_reserve_turns(const ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena);
void ixsi_cpu_list_turns(const ixsi_call *call, const ixsi_loop *loop);
ixs_status ixsi_cpu_run_turns(ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena);

/* Its position, or -1. */
int64_t ixsi_cpu_first_out_of_order(const ixs_context *ctx, const ixsi_sequence *sequence);
ixs_status ixsi_cpu_require_order(const ixsi_call *call, int arg, const ixsi_sequence *sequence,
                                  bool is_first);

void ixsi_cpu_reserve_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_arena *arena);
ixs_status ixsi_cpu_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_address pairs, ixsi_arena *arena);
ixs_status ixsi_cpu_write_grouping(const ixsi_call *call, const ixsi_grouping *grouping);

#endif
