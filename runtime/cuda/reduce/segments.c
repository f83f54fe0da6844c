#include "cuda/reduce/segments.h"

#include "cuda/reduce/bins.h"
#include "cuda/reduce/choice.h"
#include "cuda/reduce/fallback.h"
#include "cuda/reduce/last_terms.h"
#include "cuda/reduce/prepass.h"
#include "cuda/windows/windows.h"

static void reserve_folds(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  ixsi_partition groups = {.count = counts.groups, .terms = counts.terms};
  ixsi_fallback fallback;
  ixsi_take_fallback(call, stage,
                     &(ixsi_keys){.count = (uint32_t)counts.terms, .groups = (uint32_t)counts.groups}, arena,
                     &fallback);
  ixsi_take_slots(call, stage, arena, &groups);
  ixsi_take_offsets(stage, arena, &groups);
}

void ixsi_cuda_reserve_segments(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  if (ixsi_goes_without_workspace(call, stage)) return;
  if (ixsi_takes_bags_in_windows(call, stage)) {
    ixsi_reserve_bags_in_windows(call, stage, arena);
    return;
  }
  const ixsi_arena with_buckets = ixsi_reserve_bins(call, stage, arena);
  if (!ixsi_cuda_program_of(call, stage)->overwrites) reserve_folds(call, stage, arena);
  ixsi_take_turns(arena, &with_buckets);
}

/* The most of `count` groups or slots, up to `most`, that a subwarp can take while enough threads remain. */
static int32_t run_length(const ixsi_job *job, int64_t count, int64_t most) {
  const ixsi_partition *groups = &job->grid.groups;
  const int64_t subwarp = (int64_t)1 << groups->subwarp_bits;
  /* A search for each group takes long, and the members of a subwarp do theirs side by side. */
  const int64_t busy = ixsi_busy_threads(job->call) / (groups->ids.dtype && !groups->offsets.dtype ? 8 : 1);
  int64_t run = 2;
  while (run <= subwarp && run <= most && count * groups->subwarps / run >= busy / subwarp) run *= 2;
  return (int32_t)(run / 2);
}

static void form_runs(ixsi_job *job, int64_t least) {
  ixsi_partition *groups = &job->grid.groups;
  const int64_t count = groups->by_heads ? groups->terms : groups->count;
  const int64_t wanted = count / (groups->terms / job->tuning->run_terms + 1);
  groups->run[0] = run_length(job, count, wanted > least ? wanted : least);
  groups->run[1] = run_length(job, groups->slots, job->tuning->run_slots);
  groups->runs[0] = ixsi_ceil_div(count, groups->run[0]);
  groups->runs[1] = ixsi_ceil_div(groups->slots, groups->run[1]);
  for (int kind = 0; kind < 2; kind++) groups->by_runs[kind] = ixsi_make_divisor(groups->runs[kind]);
}

/* The groups of a run lie far apart, so each of them moves on more slowly. */
static void set_leads(ixsi_job *job, bool has_subwarps) {
  ixsi_partition *groups = &job->grid.groups;
  const int64_t row_bytes = ixsi_counts_of(job->call, job->stage).columns * 16 / job->program->lanes;
  const int64_t rows = job->tuning->lead_bytes / (row_bytes + 32) / groups->run[0];
  const int64_t all = groups->terms + groups->count;
  groups->lead_groups = (int32_t)(rows * groups->count / all);
  /* Longer groups of narrow rows keep L2 busy, and lose by it. */
  if (has_subwarps || groups->has_wide_rows || groups->terms < 4 * groups->count)
    groups->lead_terms = (int32_t)(rows * groups->terms / all);
}

/* Whether all that the terms read lies end to end, and is aligned. If so, loop 0 leads from one row to the
 * next. */
static bool join_rows(const ixsi_stage *stage, ixsi_nest *nest, int64_t lanes) {
  const int64_t width = nest->frame.extent[0];
  bool is_dense = true;
  for (int k = 0; k < stage->access_count; k++) {
    ixsi_operand *operand = &nest->operand[k];
    if (!stage->accesses[k].in_terms) continue;
    if (width == 1) operand->stride[0] = operand->size;
    is_dense &= stage->accesses[k].has_lanes && operand->size && operand->stride[0] == operand->size &&
                operand->term_stride == width * operand->size &&
                !(operand->base % (uint64_t)(lanes * operand->size));
  }
  return is_dense;
}

static ixs_status prepare(ixsi_job *job, ixsi_fallback *fallback) {
  uint32_t pieces = 0;
  IXSI_TRY(ixsi_run_prepass(job, &pieces));
  return ixsi_sort_if_out_of_order(job, fallback, pieces);
}

static ixs_status run_tiles(ixsi_job *job, ixsi_fallback *fallback, ixsi_arena *arena) {
  ixsi_partition *groups = &job->grid.groups;
  groups->has_dense_terms = join_rows(job->stage, job->nest, job->program->lanes);
  groups->units = groups->row_units = job->nest->frame.extent[0];
  ixsi_take_slots(job->call, job->stage, arena, groups);
  const int64_t tiles = ixsi_ceil_div(groups->terms, groups->tile);
  /* Tiles check the ids as they go, and by then may have stored wrong results. The fallback can replace
   * those, since they are of groups that have terms, unless they were added to old contents. */
  const bool is_filled = !groups->skips_empty;
  IXSI_TRY(is_filled ? ixsi_fill_empty(job) : prepare(job, fallback));
  IXSI_TRY(ixsi_launch_variant(job, IXSI_REDUCE_TILES, tiles, 0));
  return is_filled ? ixsi_sort_if_out_of_order(job, fallback, (uint32_t)tiles) : IXS_OK;
}

static ixs_status run_small(ixsi_job *job) {
  const ixsi_stage *stage = job->stage;
  ixsi_partition *groups = &job->grid.groups;
  const ixsi_operand *key = &job->nest->operand[stage->access_count - 1];
  if (stage->schedule == IXSI_BY_SORTING) groups->ids = (ixsi_ids){key->base, key->term_stride, key->dtype};
  ixsi_require_rows(job);
  ixsi_form_subwarps(groups, ixsi_counts_of(job->call, stage).columns, job->nest->frame.extent[0], 1, 32, 32);
  const int64_t blocks = ixsi_per_gpu(job->call, 1),
                threads = ixsi_kernel_of(job, IXSI_REDUCE_SMALL)->threads;
  const int64_t range =
      ixsi_ceil_div(groups->count, groups->subwarps < blocks ? blocks / groups->subwarps : 1);
  groups->block_groups = (int32_t)(range < threads ? range : threads);
  const int64_t ranges = ixsi_ceil_div(groups->count, groups->block_groups);
  groups->block_terms = (int32_t)ixsi_ceil_div(groups->terms, ranges);
  return ixsi_launch_variant(job, IXSI_REDUCE_SMALL, ranges * groups->subwarps, 0);
}

/* For the kernels that take runs and slots. */
static ixs_status run_work_items(ixsi_job *job, ixsi_variant variant, ixsi_fallback *fallback,
                                 ixsi_arena *arena) {
  const ixsi_call *call = job->call;
  const int lanes = job->program->lanes;
  ixsi_partition *groups = &job->grid.groups;
  const bool has_subwarps = variant != IXSI_REDUCE_ELEMENTS && variant != IXSI_REDUCE_NO_WORKSPACE;
  if (ixsi_should_fill(job, variant)) IXSI_TRY(ixsi_fill_empty(job));
  groups->by_heads = ixsi_goes_by_heads(groups);
  ixsi_form_subwarps(groups, ixsi_counts_of(call, job->stage).columns, job->nest->frame.extent[0],
                     has_subwarps ? lanes : 1, 1, has_subwarps && !groups->runs_along_groups ? 32 : 1);
  if (variant != IXSI_REDUCE_NO_WORKSPACE) {
    ixsi_take_slots(call, job->stage, arena, groups);
    ixsi_take_offsets(job->stage, arena, groups);
  }
  if (job->stage->schedule == IXSI_EVENLY && groups->length <= IXSI_LEAF)
    groups->slots = groups->arrival_vectors = 0;
  if (variant != IXSI_REDUCE_NO_WORKSPACE || groups->verdict) IXSI_TRY(prepare(job, fallback));
  /* Vectors of many lanes are short of instructions, so two bags share their set-up. */
  form_runs(job, variant == IXSI_REDUCE_LONG_BAGS && lanes > 4 ? 2 : 1);
  if (groups->is_short && !groups->runs_along_groups) set_leads(job, has_subwarps);
  const int64_t subwarps_in_block = ixsi_kernel_of(job, variant)->threads >> groups->subwarp_bits;
  const int64_t slot_blocks = ixsi_ceil_div(groups->runs[1] * groups->subwarps, subwarps_in_block);
  const int64_t run_blocks = ixsi_ceil_div(groups->runs[0] * groups->subwarps, subwarps_in_block);
  groups->slot_blocks = (uint32_t)slot_blocks;
  groups->run_blocks = (uint32_t)run_blocks;
  groups->checks_order = ixsi_checks_own_order(call) && ixsi_is_updated(call, job->stage->target);
  const int64_t most = groups->checks_order ? ixsi_per_gpu(call, job->tuning->checking_blocks) : INT64_MAX;
  return ixsi_launch_variant(job, variant, ixsi_clamp(slot_blocks + run_blocks, 0, most), 0);
}

static void take_groups(ixsi_job *job) {
  const ixsi_groups *given = &job->call->groups;
  job->grid.groups = (ixsi_partition){.count = given->count,
                                      .terms = given->terms,
                                      .length = given->length,
                                      .ids = given->ids,
                                      .offsets = given->offsets,
                                      .pairs = given->pairs,
                                      .skips_empty = given->skips_empty,
                                      .ids_wrap = given->ids_wrap};
}

/* For terms that are in the order of their groups, or are declared to be. */
static ixs_status run_in_order(ixsi_job *job, ixsi_arena *arena) {
  take_groups(job);
  ixsi_fallback fallback;
  const ixsi_keys keys = ixsi_keys_of(job->call, job->stage);
  ixsi_take_fallback(job->call, job->stage, &keys, arena, &fallback);
  job->grid.groups.verdict = fallback.sort.verdict;
  const ixsi_variant variant = ixsi_choose_reduction(job);
  ixsi_set_divisors(job);
  IXSI_TRY(variant == IXSI_REDUCE_TILES ? run_tiles(job, &fallback, arena)
                                        : run_work_items(job, variant, &fallback, arena));
  return ixsi_reduce_if_out_of_order(job, &fallback);
}

ixs_status ixsi_cuda_segments(ixsi_call *call, ixsi_job *job, ixsi_arena *arena) {
  if (ixsi_takes_bags_in_windows(call, job->stage))
    return ixsi_reduce_bags_in_windows(call, job->stage, arena);
  if (ixsi_cuda_is_small(call, job->stage)) {
    take_groups(job);
    return run_small(job);
  }
  const ixsi_address gate = call->gate;
  bool is_done = false;
  IXSI_TRY(ixsi_try_bins(call, job, arena, &is_done));
  if (is_done) return IXS_OK;
  if (job->program->overwrites) {
    IXSI_TRY(ixsi_copy_last_terms(call, job, *arena));
  } else {
    IXSI_TRY(ixsi_sort_terms(call, job->stage, *arena));
    IXSI_TRY(run_in_order(job, arena));
  }
  if (call->gate != gate) call->sorted &= ~(1U << job->stage->sort); /* That sort may have been called off. */
  call->gate = gate;
  return IXS_OK;
}
