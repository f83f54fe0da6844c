#include "cuda/map/map.h"

#include "core/dtypes.h"
#include "cuda/map/blocking.h"
#include "cuda/map/shared_gather.h"
#include "cuda/map/small_map.h"
#include "cuda/repeats.h"
#include "cuda/vectors.h"

enum {
  MOST_ELEMENTS = 1 << 30,  /* Kernels count and step in 32 bits, so larger loops are cut up. */
  NARROWEST_ROW = 2,        /* A row of one element has nothing to share. */
  MOST_ROW_BYTES = 16 << 10 /* Of shared memory, for the rows of one block. */
};

static bool has_dense_rows(const ixsi_nest *nest) {
  int64_t dense = nest->operand[0].size;
  for (int loop = 0; loop < nest->frame.loops; loop++) {
    if (nest->operand[0].stride[loop] != dense) return false;
    dense *= nest->frame.extent[loop];
  }
  return nest->frame.extent[0] >= NARROWEST_ROW;
}

static int lanes_of(const ixsi_job *job, ixsi_variant variant) {
  return variant == IXSI_MAP_VECTORS || variant == IXSI_MAP_STRIDED ? job->program->lanes : 1;
}

static int64_t elements_in_block(const ixsi_job *job, ixsi_variant variant) {
  const ixsi_kernel *kernel = ixsi_kernel_of(job, variant);
  return (int64_t)lanes_of(job, variant) * kernel->threads * kernel->units;
}

static int64_t shared_row_bytes(const ixsi_job *job) {
  return (elements_in_block(job, IXSI_MAP_SHARED_ROWS) / job->nest->frame.extent[0] + 2) *
         job->program->row_size;
}

/* Chooses by the width and alignment of the rows. */
static ixsi_variant choose_for_rows(const ixsi_job *job) {
  const ixsi_stage *stage = job->stage;
  ixsi_nest *nest = job->nest;
  const int64_t width = nest->frame.extent[0];
  const int lanes = job->program->lanes;
  if (!ixsi_has_rows(stage, nest)) return ixsi_general_variant(&job->program->base);
  if (ixsi_has_whole_vectors(stage, nest, lanes)) {
    if (ixsi_wants_small_map(job)) return IXSI_MAP_SMALL;
    if (ixsi_job_has(job, IXSI_MAP_VECTORS)) return IXSI_MAP_VECTORS;
  }
  if (has_dense_rows(nest) && ixsi_job_has(job, IXSI_MAP_SHARED_ROWS) &&
      shared_row_bytes(job) <= MOST_ROW_BYTES)
    return IXSI_MAP_SHARED_ROWS;
  ixsi_find_vectors(stage, nest, lanes);
  const bool stores_vectors = nest->operand[0].is_vector && !(width & (lanes - 1));
  return stores_vectors && ixsi_job_has(job, IXSI_MAP_STRIDED) ? IXSI_MAP_STRIDED : IXSI_MAP_ELEMENTS;
}

/* A large gather that reads less than a vector at a time may have better kernels. */
static ixsi_choice choose_for_picks(ixsi_job *job, ixsi_variant for_rows) {
  const bool is_large = job->grid.elements >= job->tuning->large_map_elements;
  const ixsi_choice shared = ixsi_choose_shared_gather(job, is_large && for_rows != IXSI_MAP_VECTORS);
  if (shared.blocks || !ixsi_job_wants(job, IXSI_GATHER_BATCHED, is_large && for_rows == IXSI_MAP_ELEMENTS))
    return shared;
  const ixsi_kernel *kernel = ixsi_kernel_of(job, IXSI_GATHER_BATCHED);
  if (!ixsi_batch_picks(job, kernel->units)) return (ixsi_choice){0};
  const ixsi_frame *frame = &job->nest->frame;
  job->grid.elements = (uint32_t)(job->grid.elements / frame->extent[0] * frame->extent[frame->loops - 1]);
  return (ixsi_choice){IXSI_GATHER_BATCHED, ixsi_ceil_div(job->grid.elements, kernel->threads), 0};
}

static ixsi_choice choose_repeated_rows(ixsi_job *job) {
  const ixsi_variant variant = IXSI_MAP_REPEATED_ROWS;
  const bool has_vectors = !job->program->has_outer_lanes;
  const int64_t lanes = has_vectors ? job->program->lanes : 1;
  const int64_t spare =
      job->grid.elements / (lanes * ixsi_per_gpu(job->call, job->tuning->repeating_threads));
  const bool pays = spare > 1 && (has_vectors || !ixsi_has_rows(job->stage, job->nest));
  if (!ixsi_job_wants(job, variant, pays) ||
      (has_vectors && !ixsi_has_only_vectors(job->stage, job->nest, job->program->lanes)))
    return (ixsi_choice){0};
  const bool is_forced = ixsi_is_forced(job->call, variant);
  int64_t most = spare;
  /* Small blocks read fastest if their row goes at once. */
  for (int k = 0; k < job->stage->access_count; k++) {
    if (ixsi_is_packed(job->nest->operand[k].dtype))
      most = ixsi_clamp(spare, 1, ixsi_kernel_of(job, variant)->units);
  }
  ixsi_take_repeats(job, job->nest->frame.loops, lanes, is_forced ? IXSI_MOST_REPEATS : most);
  if (job->grid.repeats == 1 && !is_forced) return (ixsi_choice){0};
  job->grid.elements /= (uint32_t)job->grid.repeats;
  return (ixsi_choice){variant,
                       ixsi_ceil_div(job->grid.elements, lanes * ixsi_kernel_of(job, variant)->threads), 0};
}

static ixs_status launch_choice(ixsi_job *job, ixsi_choice choice) {
  ixsi_set_divisors(job);
  return ixsi_launch_variant(job, choice.variant, choice.blocks, choice.shared_bytes);
}

static ixs_status launch_sharing_rows(ixsi_job *job) {
  const ixsi_variant variant = IXSI_MAP_SHARED_ROWS;
  ixsi_grid *grid = &job->grid;
  const int64_t width = job->nest->frame.extent[0], in_block = elements_in_block(job, variant);
  ixsi_set_divisors(job);
  grid->lead_rows = (int32_t)(ixsi_per_gpu(job->call, job->tuning->lead_blocks) * in_block / width);
  grid->row_inverse = UINT32_MAX / (uint32_t)(width < in_block ? width : in_block) + 1;
  return ixsi_launch_variant(job, variant, ixsi_ceil_div(grid->elements, in_block), shared_row_bytes(job));
}

static ixs_status launch_map(ixsi_job *job, int64_t elements) {
  job->grid.elements = (uint32_t)elements;
  const ixsi_variant variant = choose_for_rows(job);
  if (variant == IXSI_MAP_SMALL) return ixsi_launch_small_map(job);
  const ixsi_choice for_picks = choose_for_picks(job, variant);
  if (for_picks.blocks) return launch_choice(job, for_picks);
  const ixsi_choice repeated = choose_repeated_rows(job);
  if (repeated.blocks) return launch_choice(job, repeated);
  if (variant == IXSI_MAP_SHARED_ROWS) return launch_sharing_rows(job);
  return launch_choice(job,
                       (ixsi_choice){variant, ixsi_ceil_div(elements, elements_in_block(job, variant)), 0});
}

static ixs_status run_in_two(ixsi_job *job, int loop, int64_t first) {
  ixsi_nest *nest = job->nest;
  const ixsi_nest whole = *nest;
  nest->frame.extent[loop] = first;
  IXSI_TRY(ixsi_cuda_map(job));
  *nest = whole;
  nest->frame.extent[loop] -= first;
  for (int k = 0; k < job->stage->access_count; k++)
    nest->operand[k].base += (uint64_t)(first * nest->operand[k].stride[loop]);
  return ixsi_cuda_map(job);
}

/* A loop with a stride of 2 GiB or more, or -1. Memory has room for few such steps, so the host takes them.
 */
static int far_loop(const ixsi_job *job) {
  const ixsi_nest *nest = job->nest;
  for (int loop = 0; loop < nest->frame.loops; loop++) {
    for (int k = 0; k < job->stage->access_count; k++) {
      if (!ixsi_is_near(nest->operand[k].stride[loop]) && nest->frame.extent[loop] > 1) return loop;
    }
  }
  return -1;
}

/* Leftovers get a launch of their own, so that the rest can go in whole tiles and vectors. */
static ixs_status run_in_tiles(ixsi_job *job, int64_t elements) {
  ixsi_nest *nest = job->nest;
  const int64_t *extent = nest->frame.extent, lanes = job->program->lanes;
  const ixsi_tiling tiling = ixsi_choose_tiling(job);
  const bool has_long_vectors = extent[0] > 64 * lanes && ixsi_find_vectors(job->stage, nest, (int)lanes);
  const int64_t spare_columns = tiling.columns     ? extent[0] % tiling.columns
                                : has_long_vectors ? extent[0] % lanes
                                                   : 0;
  const int64_t spare_rows = tiling.rows ? extent[tiling.row_loop] % tiling.rows : 0;
  if (spare_columns) return run_in_two(job, 0, extent[0] - spare_columns);
  if (spare_rows) return run_in_two(job, tiling.row_loop, extent[tiling.row_loop] - spare_rows);
  if (tiling.columns) {
    const ixsi_nest untiled = *nest;
    ixsi_apply_tiling(job, tiling);
    if (far_loop(job) >= 0) *nest = untiled;
  }
  return launch_map(job, elements);
}

ixs_status ixsi_cuda_map(ixsi_job *job) {
  const int64_t *extent = job->nest->frame.extent;
  int64_t elements = 1;
  int outermost = 0;
  for (int loop = 0; loop < job->nest->frame.loops; loop++) {
    elements *= extent[loop];
    if (extent[loop] > 1) outermost = loop;
  }
  const int far = far_loop(job);
  if (far >= 0) return run_in_two(job, far, extent[far] / 2);
  if (elements > MOST_ELEMENTS) {
    const int64_t half = extent[outermost] / 2;
    return run_in_two(job, outermost, half < 16 ? half : half / 16 * 16);
  }
  const bool is_large = elements >= job->tuning->large_map_elements;
  const ixsi_choice transposed = ixsi_choose_transposed_gather(job, is_large);
  if (transposed.blocks) return launch_choice(job, transposed);
  return is_large && ixsi_has_rows(job->stage, job->nest) ? run_in_tiles(job, elements)
                                                          : launch_map(job, elements);
}
