/* Reductions over groups of consecutive terms on the CPU. */
#include "schedules.h"

typedef struct reduction {
  const ixsi_launch *launch;
  int operands, lanes;
  int64_t rows; /* Of columns, in one group. */
  ixsi_fold_kernel *fold;
  ixsi_merge_kernel *merge;
  ixsi_finish_kernel *finish;
  ixsi_state state[IXSI_LEVELS];
} reduction;

/* Leaves the result in state[0]. Going from the top down gives the same tree as blocks of blocks do. */
static void reduce(const reduction *r, const ixsi_address *at, int count, int64_t first, int64_t length,
                   ixsi_state *state) {
  if (length <= IXSI_BLOCK) {
    r->fold(r->launch, at, count, first, (int)length, state);
    return;
  }
  int64_t span = IXSI_BLOCK;
  while (span * IXSI_BLOCK < length) span *= IXSI_BLOCK;
  reduce(r, at, count, first, span, state);
  for (int64_t done = span; done < length; done += span) {
    reduce(r, at, count, first + done, length - done < span ? length - done : span, state + 1);
    r->merge(count, state, state + 1);
  }
}

static void reduce_group(reduction *r, int64_t group, int64_t first, int64_t length) {
  const ixsi_launch *launch = r->launch;
  const ixsi_frame *frame = &launch->frame;
  for (int64_t row = 0; row < r->rows; row++) {
    ixsi_address at[IXSI_MAX_OPERANDS];
    for (int k = 0; k < r->operands; k++) at[k] = launch->operand[k].base;
    ixsi_cpu_locate(launch, r->operands, frame->columns, frame->loops, group, at);
    ixsi_cpu_locate(launch, r->operands, 1, frame->columns, row, at);
    for (int64_t left = frame->extent[0]; left > 0; left -= r->lanes) {
      const int count = left < r->lanes ? (int)left : r->lanes;
      reduce(r, at, count, first, length, r->state);
      r->finish(launch, at, count, r->state, length);
      for (int k = 0; k < r->operands; k++) at[k] += (uint64_t)count * (uint64_t)launch->operand[k].stride[0];
    }
  }
}

void ixsi_cpu_segments(const ixsi_launch *launch, const ixsi_stage *stage, const ixsi_program *program) {
  const ixsi_groups *groups = &launch->frame.groups;
  reduction r;
  r.launch = launch;
  r.operands = stage->access_count;
  r.lanes = ixsi_has_rows(stage, launch) ? IXSI_STRIP : 1;
  r.rows = ixsi_cpu_positions(&launch->frame, 1, launch->frame.columns);
  r.fold = (ixsi_fold_kernel *)program->kernel[IXSI_FOLD].function;
  r.merge = (ixsi_merge_kernel *)program->kernel[IXSI_MERGE].function;
  r.finish = (ixsi_finish_kernel *)program->kernel[IXSI_FINISH].function;

  /* Groups never step back, so offsets that are out of order cannot make the work quadratic. */
  const ixsi_ids *ids = groups->ids.dtype ? &groups->ids : NULL;
  const int64_t terms = groups->terms;
  int64_t end =
      ids ? ixsi_end_of_run(ids, 0, terms, -1) : ixsi_clamp(ixsi_id_at(&groups->offsets, 0), 0, terms);
  for (int64_t group = 0; group < groups->count; group++) {
    const int64_t first = end;
    if (ids && groups->skips_empty) {
      group = first < terms ? ixsi_clamp(ixsi_id_at(ids, first), group, groups->count) : groups->count;
      if (group == groups->count) break;
    }
    end = ids ? ixsi_end_of_run(ids, first, terms, group)
              : ixsi_clamp(ixsi_id_at(&groups->offsets, group + 1), first, terms);
    if (end > first || !groups->skips_empty) reduce_group(&r, group, first, end - first);
  }
}
