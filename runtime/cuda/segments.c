/* Chooses and launches the kernels of a keyed reduction. See segments.cuh. */
#include "prepare.h"
#include "schedules.h"

enum {
  SOLO_TERMS = 256,          /* Up to this many terms, */
  SOLO_OUTPUTS = 1 << 16,    /* and this many outputs, one plain launch beats two good ones. */
  NARROW_BYTES = 32,         /* Rows below one sector are loaded by the warp together. */
  RUN_TERMS = 8,             /* Short groups share a work item until it has about this many terms, */
  BUSY_THREADS = 1 << 20,    /* as long as there are enough threads left to fill any GPU. */
  SPARSE = 8,                /* With more groups per term than this, offsets would outweigh the ids. */
  ATOMIC_COLUMNS = 8,        /* Atomics beat the sort on rows up to this wide, */
  ATOMIC_ELEMENTS = 1 << 20, /* and on sums too small to pay for its launches, */
  ATOMIC_CROWD = 4096        /* unless the average output has more terms than this to queue up. */
};

bool ixsi_cuda_prefers_atomics(const ixsi_call *call) {
  const ixsi_stage *stage = call->op->stages;
  while (stage->route != IXSI_ORDERED) stage++;
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  int rank = call->size[stage->term_axis].rank - 1;
  for (int axis = 0; axis < stage->axis_count; axis++) rank += call->size[stage->axes[axis]].rank;
  const bool is_light = counts.columns <= ATOMIC_COLUMNS || counts.terms <= ATOMIC_ELEMENTS / counts.columns;
  return rank <= IXS_MAX_RANK && is_light && counts.terms / ATOMIC_CROWD < counts.groups;
}

static bool is_solo(const ixsi_call *call, const ixsi_stage *stage) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  const bool is_small = counts.terms <= SOLO_TERMS && counts.groups * counts.columns <= SOLO_OUTPUTS;
  return stage->schedule != IXSI_BY_SORTING && (call->no_workspace || is_small);
}

static int64_t slots_of_all_levels(int64_t terms) {
  int64_t slots = 0;
  for (int64_t level = terms / IXSI_SLOT; level; level /= IXSI_SLOT) slots += level;
  return slots;
}

/* Sized for one element a thread, which needs the most: the variant depends on strides that a plan lacks. */
static void lay_out(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                    ixsi_arena *arena, ixsi_groups *groups) {
  const int64_t columns = ixsi_counts_of(call, stage).columns, slots = slots_of_all_levels(groups->terms);
  groups->slots = groups->terms / IXSI_SLOT;
  groups->partials = ixsi_take(arena, slots, columns, program->state_size);
  groups->arrivals = ixsi_take(arena, slots, columns, 1);
  if (stage->schedule == IXSI_BY_OFFSETS) {
    groups->owners = (ixsi_ids){ixsi_take(arena, groups->slots, 1, 8), 8, IXS_I64};
    return;
  }
  const ixsi_ids ids = groups->ids;
  groups->owners = (ixsi_ids){ids.base + (IXSI_SLOT - 1) * (uint64_t)ids.stride,
                              (int64_t)(IXSI_SLOT * (uint64_t)ids.stride), ids.dtype};
  const bool fits_32_bits = groups->terms <= UINT32_MAX && groups->count < INT32_MAX;
  if (fits_32_bits && groups->count / SPARSE <= groups->terms && !groups->by_heads) {
    groups->offsets = (ixsi_ids){ixsi_take(arena, groups->count + 1, 1, 4), 4, IXS_U32};
  }
}

void ixsi_cuda_reserve_segments(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                                ixsi_arena *arena) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  ixsi_groups groups = {.count = counts.groups, .terms = counts.terms};
  if (!is_solo(call, stage)) lay_out(call, stage, program, arena, &groups);
}

static int choose_variant(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program) {
  const ixsi_frame *frame = &call->launch.frame;
  if (is_solo(call, stage)) return IXSI_SOLO;
  const bool has_vectors = program->lanes > 1 && !(frame->extent[0] % program->lanes) &&
                           ixsi_cuda_has_vectors(stage, &call->launch, program->lanes);
  if (has_vectors) return IXSI_VECTORS;
  const bool is_narrow = frame->extent[0] * call->launch.operand[0].size < NARROW_BYTES;
  return is_narrow && frame->groups.terms / 4 >= frame->groups.count ? IXSI_NARROW : IXSI_ELEMENTS;
}

static int32_t choose_run(const ixsi_groups *groups) {
  int32_t run = 1;
  while (run < 16 && groups->terms * 2 * run / RUN_TERMS <= groups->count &&
         groups->count * groups->units / run >= (int64_t)2 * BUSY_THREADS) {
    run *= 2;
  }
  return run;
}

static ixs_status prepare(const ixsi_call *call) {
  const ixsi_groups *groups = &call->launch.frame.groups;
  ixsi_preparation preparation = {
      .groups = *groups,
      .arrival_vectors = ixsi_ceil_div(slots_of_all_levels(groups->terms) * groups->units, 16),
  };
  int64_t blocks = groups->ids.dtype ? 0 : ixsi_ceil_div(groups->slots, IXSI_PREPARE_THREADS);
  if (groups->ids.dtype && groups->offsets.dtype) {
    preparation.chunks = (groups->count + 1) / IXSI_CHUNK;
    preparation.chunk_blocks = (uint32_t)ixsi_ceil_div(preparation.chunks, IXSI_PREPARE_THREADS / 32);
    blocks = ixsi_ceil_div(groups->terms + 1, (int64_t)IXSI_PREPARE_THREADS * IXSI_IDS_PER_THREAD);
    blocks += preparation.chunk_blocks;
  }
  const int64_t for_zeroing = ixsi_ceil_div(preparation.arrival_vectors, (int64_t)4 * IXSI_PREPARE_THREADS);
  return ixsi_cuda_launch(call, &ixsi_prepare_kernel, blocks > for_zeroing ? blocks : for_zeroing,
                          &preparation);
}

ixs_status ixsi_cuda_segments(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                              ixsi_arena *arena) {
  ixsi_frame *frame = &call->launch.frame;
  ixsi_groups *groups = &frame->groups;
  const int variant = choose_variant(call, stage, program);
  const ixsi_kernel *kernel = &program->kernel[variant];
  ixsi_cuda_set_divisors(frame);
  groups->units = ixsi_counts_of(call, stage).columns / (variant == IXSI_VECTORS ? program->lanes : 1);
  groups->by_units = ixsi_make_divisor(groups->units);
  groups->by_heads = groups->ids.dtype && groups->skips_empty && groups->count > groups->terms;
  groups->run = groups->by_heads || variant == IXSI_NARROW || variant == IXSI_SOLO ? 1 : choose_run(groups);
  if (variant != IXSI_SOLO) {
    lay_out(call, stage, program, arena, groups);
    IXSI_TRY(prepare(call));
  }
  const int64_t items = groups->by_heads ? groups->terms : ixsi_ceil_div(groups->count, groups->run);
  const int64_t slot_blocks = ixsi_ceil_div(groups->slots * groups->units, kernel->threads);
  const int64_t group_blocks = ixsi_ceil_div(items * groups->units, kernel->threads);
  groups->slot_blocks = (uint32_t)slot_blocks;
  groups->group_blocks = (uint32_t)group_blocks;
  return ixsi_cuda_launch(call, kernel, slot_blocks + group_blocks, &call->launch);
}
