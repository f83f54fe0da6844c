#include "cuda/reduce/fallback.h"

#include "cuda/device/order.h"
#include "cuda/reduce/prepass.h"
#include "cuda/sort/sort.h"

static int64_t limit_blocks(const ixsi_job *job, int64_t blocks) {
  return ixsi_clamp(blocks, 1, ixsi_per_gpu(job->call, job->tuning->fallback_blocks));
}

void ixsi_take_fallback(const ixsi_call *call, const ixsi_stage *stage, const ixsi_keys *keys,
                        ixsi_arena *arena, ixsi_fallback *fallback) {
  fallback->sort.verdict = 0;
  if (!ixsi_may_sort(call, stage) || !keys->count) return;
  /* A block that checks ids has at least IXSI_LEAF of them, and a few blocks have none. */
  const int64_t most_checkers = keys->count / IXSI_LEAF + 8;
  fallback->sort.gate = call->gate;
  fallback->sort.verdict = ixsi_take(arena, (int64_t)sizeof(ixsi_verdict) + most_checkers, 1, 1);
  fallback->pairs = ixsi_take(arena, keys->count, 1, sizeof(uint64_t));
  fallback->sort.plan = ixsi_cuda_plan_sort(call, keys, &ixsi_fallback_sort_kernel, fallback->pairs, arena);
  fallback->arena = *arena;
}

/* Each thread is a subwarp of its own, whose lanes keep their partial results as single columns do. */
static ixsi_partition sorted_groups(const ixsi_job *job, const ixsi_fallback *fallback) {
  const ixsi_stage *stage = job->stage;
  const ixsi_partition *given = &job->grid.groups;
  ixsi_partition groups = {.count = given->count,
                           .terms = given->terms,
                           .ids = ixsi_groups_of(fallback->pairs),
                           .pairs = fallback->pairs,
                           .skips_empty = given->skips_empty};
  const int64_t columns = ixsi_counts_of(job->call, stage).columns;
  const int64_t width = ixsi_has_rows(stage, job->nest) ? job->nest->frame.extent[0] : 1;
  ixsi_form_subwarps(&groups, columns, width, (int)ixsi_clamp(job->program->lanes, 1, IXSI_FALLBACK_LANES), 1,
                     1);
  groups.units = columns;
  groups.row_units = width;
  groups.by_heads = ixsi_goes_by_heads(&groups);
  ixsi_arena arena = fallback->arena;
  ixsi_take_slots(job->call, stage, &arena, &groups);
  ixsi_take_offsets(stage, &arena, &groups);
  groups.runs[0] = groups.by_heads ? groups.terms : groups.count;
  return groups;
}

ixs_status ixsi_sort_if_out_of_order(ixsi_job *job, ixsi_fallback *fallback, uint32_t checkers) {
  ixsi_fallback_sort *sort = &fallback->sort;
  if (!sort->verdict) return IXS_OK;
  fallback->groups = sorted_groups(job, fallback);
  sort->checkers = checkers;
  sort->prepass = ixsi_prepass_of(job, &fallback->groups);
  uint32_t *start = sort->step_start;
  *start = 0;
  for (const ixsi_sort_pass *pass = sort->plan.pass; pass < sort->plan.pass + sort->plan.passes; pass++) {
    start[IXSI_SCAN_STEP] = start[IXSI_COUNT_STEP] + ixsi_pieces_to_count(pass);
    start[IXSI_MOVE_STEP] = start[IXSI_SCAN_STEP] + ixsi_pieces_to_scan(pass);
    start[IXSI_PASS_STEPS] = start[IXSI_MOVE_STEP] + pass->tiles;
    start += IXSI_PASS_STEPS;
  }
  start[1] = start[0] + ixsi_prepass_pieces(&sort->prepass, IXSI_FALLBACK_STEPS);
  job->grid.gate = sort->verdict + offsetof(ixsi_verdict, gate);
  const ixsi_kernel *kernel = &ixsi_fallback_sort_kernel;
  return ixsi_launch_kernel(job->call, kernel, limit_blocks(job, start[1]), ixsi_cuda_sort_room(kernel),
                            sort);
}

ixs_status ixsi_reduce_if_out_of_order(ixsi_job *job, const ixsi_fallback *fallback) {
  if (!fallback->sort.verdict) return IXS_OK;
  ixsi_partition *groups = &job->grid.groups;
  ixsi_require_rows(job);
  job->grid.gate = fallback->sort.gate;
  *groups = fallback->groups;
  groups->verdict = fallback->sort.verdict;
  const int64_t threads = (groups->slots + groups->runs[0]) * groups->subwarps;
  const int64_t blocks = ixsi_ceil_div(threads, ixsi_kernel_of(job, IXSI_REDUCE_AFTER_SORT)->threads);
  return ixsi_launch_variant(job, IXSI_REDUCE_AFTER_SORT, limit_blocks(job, blocks), 0);
}
