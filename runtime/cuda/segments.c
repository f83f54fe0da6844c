/* Chooses and launches the kernels of a reduction over sorted ids or offsets. See segments.cuh. */
#include "prepare.h"
#include "schedules.h"

enum {
  SOLO_TERMS = 256,       /* Up to this many terms, */
  SOLO_OUTPUTS = 1 << 16, /* and this many outputs, one plain launch beats two good ones. */
  NARROW_BYTES = 32,      /* Rows below one sector are loaded by the warp together. */
  RUN_TERMS = 8,          /* Short groups share a work item until it has about this many terms, */
  BUSY_THREADS = 1 << 20  /* as long as there are enough threads left to fill any GPU. */
};

static bool is_solo(const ixsi_call *call, const ixsi_stage *stage) {
  const int64_t outputs = call->size[stage->segment_axis].count * ixsi_column_count(call, stage);
  const bool is_small = call->size[stage->term_axis].count <= SOLO_TERMS && outputs <= SOLO_OUTPUTS;
  return call->no_workspace || is_small || !outputs;
}

static int64_t slots_of_all_levels(int64_t terms) {
  int64_t slots = 0;
  for (int64_t level = terms / IXSI_SLOT; level; level /= IXSI_SLOT) slots += level;
  return slots;
}

/* Sized for one element a thread, which needs the most: the variant depends on strides that a plan lacks. */
static void lay_out(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                    ixsi_arena *arena, ixsi_groups *groups) {
  const int64_t columns = ixsi_column_count(call, stage), slots = slots_of_all_levels(groups->terms);
  groups->slots = groups->terms / IXSI_SLOT;
  groups->partials = ixsi_take(arena, slots, columns, program->state_size);
  groups->arrivals = ixsi_take(arena, slots, columns, 1);
  if (stage->schedule == IXSI_BY_OFFSETS) {
    groups->owners = (ixsi_ids){ixsi_take(arena, groups->slots, 1, 8), 8, IXS_I64};
    return;
  }
  const ixsi_ids ids = groups->ids;
  const int64_t size = groups->terms <= UINT32_MAX ? 4 : 8;
  const ixsi_address offsets = ixsi_take(arena, groups->count + (groups->count < INT64_MAX), 1, size);
  groups->offsets = (ixsi_ids){offsets, size, size == 4 ? IXS_U32 : IXS_I64};
  groups->owners = (ixsi_ids){ids.base + (IXSI_SLOT - 1) * (uint64_t)ids.stride,
                              (int64_t)(IXSI_SLOT * (uint64_t)ids.stride), ids.dtype};
}

void ixsi_cuda_reserve_segments(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                                ixsi_arena *arena) {
  ixsi_groups groups = {.count = call->size[stage->segment_axis].count,
                        .terms = call->size[stage->term_axis].count};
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

static ixs_status prepare(const ixsi_call *call, const ixsi_stage *stage) {
  const ixsi_groups *groups = &call->launch.frame.groups;
  ixsi_preparation preparation = {
      .groups = *groups,
      .arrival_vectors = ixsi_ceil_div(slots_of_all_levels(groups->terms) * groups->units, 16),
  };
  int64_t blocks = ixsi_ceil_div(groups->slots + 1, IXSI_PREPARE_THREADS);
  if (stage->schedule == IXSI_BY_IDS) {
    preparation.chunks = (groups->count + 1) / IXSI_CHUNK;
    preparation.chunk_blocks = (uint32_t)ixsi_ceil_div(preparation.chunks, IXSI_PREPARE_THREADS / 32);
    blocks = ixsi_ceil_div(groups->terms + 1, (int64_t)IXSI_PREPARE_THREADS * IXSI_IDS_PER_THREAD);
    blocks += preparation.chunk_blocks;
  }
  const int64_t for_zeroing = preparation.arrival_vectors / ((int64_t)4 * IXSI_PREPARE_THREADS);
  return ixsi_cuda_launch(call, &ixsi_prepare_kernel, blocks > for_zeroing ? blocks : for_zeroing,
                          &preparation, false);
}

ixs_status ixsi_cuda_segments(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                              ixsi_arena *arena) {
  ixsi_frame *frame = &call->launch.frame;
  ixsi_groups *groups = &frame->groups;
  const int variant = choose_variant(call, stage, program);
  const ixsi_kernel *kernel = &program->kernel[variant];
  for (int loop = 0; loop < frame->loops; loop++)
    frame->divisor[loop] = ixsi_make_divisor(frame->extent[loop]);
  groups->units = ixsi_column_count(call, stage) / (variant == IXSI_VECTORS ? program->lanes : 1);
  groups->by_units = ixsi_make_divisor(groups->units);
  if (variant == IXSI_SOLO) {
    return ixsi_cuda_launch(call, kernel, ixsi_ceil_div(groups->count * groups->units, kernel->threads),
                            &call->launch, false);
  }

  lay_out(call, stage, program, arena, groups);
  groups->run = variant == IXSI_NARROW ? 1 : choose_run(groups);
  const int64_t slot_blocks = ixsi_ceil_div(groups->slots * groups->units, kernel->threads);
  const int64_t group_blocks =
      ixsi_ceil_div(ixsi_ceil_div(groups->count, groups->run) * groups->units, kernel->threads);
  groups->slot_blocks = (uint32_t)slot_blocks;
  groups->group_blocks = (uint32_t)group_blocks;
  IXSI_TRY(prepare(call, stage));
  return ixsi_cuda_launch(call, kernel, slot_blocks + group_blocks, &call->launch, true);
}
