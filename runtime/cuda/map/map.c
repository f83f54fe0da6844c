/* Chooses and launches the kernel of a map, gather or audit. See map.cuh, shared_rows.cuh and
 * shared_gather.cuh. */
#include "cuda/map/blocking.h"
#include "cuda/schedules.h"

enum {
  MOST_ELEMENTS =
      1 << 30, /* Kernels count and step in 32 bits, so larger loops are cut up. Addresses have 64. */
  WORTH_A_LAUNCH =
      1 << 22,       /* From here on, leftovers get a launch of their own, and the rest a better kernel. */
  NARROWEST_ROW = 2, /* That is worth sharing. */
  NARROWEST_CLIPPED = 64, /* Below this, a row's partial words cost more than its whole ones save. */
  MOST_ROW_BYTES = 16 << 10,
  FEWEST_PICKS = 2048, /* From one slice, for which a block is worth starting. */
  FEWEST_SLICES = 256,
  LEAD_BLOCKS = 1024, /* That start while an index is on its way from memory. */
  MOST_STACK_BYTES = 44 << 10
};

static bool is_vector(const ixsi_access *access, const ixsi_operand *operand, int loops, int lanes) {
  uint64_t offsets = operand->base | (uint64_t)operand->term_stride;
  for (int loop = 1; loop < loops; loop++) offsets |= (uint64_t)operand->stride[loop];
  uint32_t indirect = access->indirect;
  for (int k = 0; indirect; k++, indirect &= indirect - 1) offsets |= (uint64_t)operand->index_stride[k];
  return operand->stride[0] == operand->size && !(offsets & (uint64_t)(lanes * operand->size - 1));
}

bool ixsi_cuda_find_vectors(const ixsi_stage *stage, ixsi_launch *launch, int lanes) {
  bool all_fit = lanes > 1 && ixsi_has_rows(stage, launch);
  for (int number = 0; number < stage->access_count; number++) {
    const ixsi_access *access = &stage->accesses[number];
    ixsi_operand *operand = &launch->operand[number];
    if (!access->has_lanes || !operand->size) continue;
    operand->is_vector = is_vector(access, operand, launch->frame.loops, lanes);
    all_fit &= operand->is_vector || (number > 0 && !operand->stride[0] && !access->in_terms);
  }
  return all_fit;
}

static bool has_dense_rows(const ixsi_launch *launch) {
  int64_t dense = launch->operand[0].size;
  for (int loop = 0; loop < launch->frame.loops; loop++) {
    if (launch->operand[0].stride[loop] != dense) return false;
    dense *= launch->frame.extent[loop];
  }
  return launch->frame.extent[0] >= NARROWEST_ROW;
}

static int lanes_of(const ixsi_program *program, int variant) {
  if (variant == IXSI_CLIPPED) return program->lanes / 2;
  if (variant == IXSI_ROW_WORDS) return program->lanes > 8 ? 4 : 2;
  return variant == IXSI_VECTORS || variant == IXSI_STRIDED ? program->lanes : 1;
}

static int64_t in_block_of(const ixsi_program *program, int variant) {
  return (int64_t)lanes_of(program, variant) * program->kernel[variant].threads *
         program->kernel[variant].units;
}

static int64_t row_bytes(const ixsi_program *program, int variant, int64_t width) {
  return (in_block_of(program, variant) / width + 2) * program->state_size;
}

static bool fits_lanes(const ixsi_stage *stage, ixsi_launch *launch, const ixsi_program *program,
                       int variant) {
  const int lanes = lanes_of(program, variant);
  return program->kernel[variant].function && !(launch->frame.extent[0] & (lanes - 1)) &&
         ixsi_cuda_find_vectors(stage, launch, lanes);
}

static int choose_variant(const ixsi_stage *stage, ixsi_launch *launch, const ixsi_program *program) {
  const int64_t width = launch->frame.extent[0];
  if (!ixsi_has_rows(stage, launch)) return IXSI_ELEMENTS;
  if (fits_lanes(stage, launch, program, IXSI_VECTORS)) return IXSI_VECTORS;
  if (has_dense_rows(launch)) {
    if (fits_lanes(stage, launch, program, IXSI_ROW_WORDS) &&
        row_bytes(program, IXSI_ROW_WORDS, width) <= MOST_ROW_BYTES)
      return IXSI_ROW_WORDS;
    if (program->kernel[IXSI_CLIPPED].function && width >= NARROWEST_CLIPPED &&
        row_bytes(program, IXSI_CLIPPED, width) <= MOST_ROW_BYTES)
      return IXSI_CLIPPED;
    if (row_bytes(program, IXSI_SHARED_ROWS, width) <= MOST_ROW_BYTES) return IXSI_SHARED_ROWS;
  }
  ixsi_cuda_find_vectors(stage, launch, program->lanes);
  return launch->operand[0].is_vector && !(width & (program->lanes - 1)) ? IXSI_STRIDED : IXSI_ELEMENTS;
}

/* A kernel, and how it is launched. */
typedef struct choice {
  int variant;
  int64_t blocks, shared_bytes;
  int64_t padding; /* Elements that it counts in each row, past the row's own. */
} choice;

static choice choose_plain(const ixsi_stage *stage, ixsi_launch *launch, const ixsi_program *program) {
  ixsi_frame *frame = &launch->frame;
  const int variant = choose_variant(stage, launch, program);
  const int64_t in_block = in_block_of(program, variant);
  if (variant != IXSI_SHARED_ROWS && variant != IXSI_ROW_WORDS && variant != IXSI_CLIPPED)
    return (choice){.variant = variant, .blocks = ixsi_ceil_div(frame->elements, in_block)};
  /* A clipped row may start anywhere in its first word. */
  const int64_t word = variant == IXSI_CLIPPED ? lanes_of(program, variant) : 1;
  const int64_t width = ixsi_ceil_div(frame->extent[0] + word - 1, word) * word;
  const int64_t blocks = ixsi_ceil_div(frame->elements / frame->extent[0] * width, in_block);
  frame->lead = (int32_t)(LEAD_BLOCKS * in_block / width);
  frame->row_inverse = UINT32_MAX / (uint32_t)(width < in_block ? width : in_block) + 1;
  return (choice){variant, blocks, row_bytes(program, variant, width), width - frame->extent[0]};
}

/* Better ways, if there are any, for a large gather that reads less than a vector at a time. */
static choice choose_for_picks(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                               choice plain) {
  ixsi_frame *frame = &call->launch.frame;
  const ixsi_table *table = &frame->table;
  const ixsi_kernel *stacks = &program->kernel[IXSI_STACKS];
  const bool has_slices = ixsi_find_slices(call, stage) && frame->elements / table->picks >= FEWEST_SLICES;
  if (has_slices && stacks->function && (int64_t)table->picks * stacks->units >= FEWEST_PICKS &&
      (int64_t)table->slice_bytes * stacks->units <= MOST_STACK_BYTES) {
    const int64_t blocks = ixsi_batch_slices(stage, &call->launch, stacks->units);
    if (blocks)
      return (choice){IXSI_STACKS, blocks,
                      stacks->units * call->launch.operand[table->operand].stride[0] + 16, 0};
  }
  if (has_slices && table->slice_bytes + 16 <= ixsi_cuda_most_shared(call) && table->picks >= FEWEST_PICKS) {
    return (choice){IXSI_SLICES, frame->elements / table->picks, table->slice_bytes + 16, 0};
  }
  const ixsi_kernel *across = &program->kernel[IXSI_ACROSS];
  if (plain.variant == IXSI_ELEMENTS && across->function &&
      ixsi_batch_picks(stage, &call->launch, across->units)) {
    frame->elements = (uint32_t)(frame->elements / frame->extent[0] * frame->extent[frame->loops - 1]);
    return (choice){IXSI_ACROSS, ixsi_ceil_div(frame->elements, across->threads), 0, 0};
  }

  return plain;
}

static ixs_status launch_map(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                             int64_t elements) {
  ixsi_launch *launch = &call->launch;
  launch->frame.elements = (uint32_t)elements;

  choice chosen = choose_plain(stage, launch, program);
  if (chosen.variant == IXSI_VECTORS && ixsi_cuda_is_small_map(stage, launch, program))
    return ixsi_cuda_launch_small_map(call, stage, program);
  if (elements >= WORTH_A_LAUNCH && chosen.variant != IXSI_VECTORS && program->kernel[IXSI_SLICES].function) {
    chosen = choose_for_picks(call, stage, program, chosen);
  }
  ixsi_cuda_set_divisors(&launch->frame);
  if (chosen.padding) {
    launch->frame.divisor[0] = ixsi_make_divisor(launch->frame.extent[0] + chosen.padding);
    launch->frame.elements += (uint32_t)(elements / launch->frame.extent[0] * chosen.padding);
  }
  return ixsi_cuda_launch_sharing(call, &program->kernel[chosen.variant], chosen.blocks, chosen.shared_bytes,
                                  launch);
}

static ixs_status run_in_two(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program, int loop,
                             int64_t first) {
  ixsi_launch *launch = &call->launch;
  const ixsi_launch whole = *launch;
  launch->frame.extent[loop] = first;
  IXSI_TRY(ixsi_cuda_map(call, stage, program));
  *launch = whole;
  launch->frame.extent[loop] -= first;
  for (int k = 0; k < stage->access_count; k++) {
    launch->operand[k].base += (uint64_t)(first * launch->operand[k].stride[loop]);
  }
  return ixsi_cuda_map(call, stage, program);
}

/* A loop with a stride of 2 GiB or more, or -1. Memory has room for few such steps, so the host takes them.
 */
static int far_loop(const ixsi_stage *stage, const ixsi_launch *launch) {
  for (int loop = 0; loop < launch->frame.loops; loop++) {
    for (int k = 0; k < stage->access_count; k++) {
      const int64_t stride = launch->operand[k].stride[loop];
      if (!ixsi_is_near(stride) && launch->frame.extent[loop] > 1) return loop;
    }
  }
  return -1;
}

ixs_status ixsi_cuda_map(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program) {
  ixsi_launch *launch = &call->launch;
  const int64_t *extent = launch->frame.extent, lanes = program->lanes;
  int64_t elements = 1;
  int outermost = 0;
  for (int loop = 0; loop < launch->frame.loops; loop++) {
    elements *= extent[loop];
    if (extent[loop] > 1) outermost = loop;
  }
  const int far = far_loop(stage, launch);
  if (far >= 0) return run_in_two(call, stage, program, far, extent[far] / 2);
  if (elements > MOST_ELEMENTS) {
    const int64_t half = extent[outermost] / 2;
    return run_in_two(call, stage, program, outermost, half < 16 ? half : half / 16 * 16);
  }
  if (elements < WORTH_A_LAUNCH || !ixsi_has_rows(stage, launch))
    return launch_map(call, stage, program, elements);

  const int64_t part_blocks = ixsi_find_parts(call, stage);
  if (part_blocks) {
    ixsi_cuda_set_divisors(&launch->frame);
    return ixsi_cuda_launch_sharing(call, &program->kernel[IXSI_PARTS], part_blocks, IXSI_PART_ROOM, launch);
  }
  const ixsi_tiling tiling = ixsi_choose_tiling(call, stage, program->lanes);
  const bool has_long_vectors =
      extent[0] > 64 * lanes && ixsi_cuda_find_vectors(stage, launch, program->lanes);
  const int64_t spare_columns = tiling.columns     ? extent[0] % tiling.columns
                                : has_long_vectors ? extent[0] % lanes
                                                   : 0;
  const int64_t spare_rows = tiling.rows ? extent[tiling.row_loop] % tiling.rows : 0;
  if (spare_columns) return run_in_two(call, stage, program, 0, extent[0] - spare_columns);
  if (spare_rows)
    return run_in_two(call, stage, program, tiling.row_loop, extent[tiling.row_loop] - spare_rows);
  if (tiling.columns) {
    const ixsi_launch untiled = *launch;
    ixsi_apply_tiling(stage, launch, tiling);
    if (far_loop(stage, launch) >= 0) *launch = untiled;
  }
  return launch_map(call, stage, program, elements);
}
