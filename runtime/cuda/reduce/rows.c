#include "cuda/reduce/rows.h"

#include "core/thresholds.h"
#include "cuda/vectors.h"

enum {
  LEAST_VECTORS = 4, /* The L1 cache takes as long for one sector of a line as for all four. */
  MOST_LOADS = 32 /* Of a thread, for an operand. By then, working the rows out costs little beside them. */
};

static int64_t count_pieces(int64_t length) {
  return ixsi_clamp(ixsi_ceil_div(length, ixsi_row_piece(length)), 1, IXSI_ROW_PIECE);
}

ixsi_address ixsi_cuda_take_row_pieces(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  const int64_t pieces = count_pieces(call->size[stage->term_axis].count);
  if (pieces == 1 || call->no_workspace) return 0;
  return ixsi_take(arena, ixsi_counts_of(call, stage).columns, pieces,
                   ixsi_cuda_program_of(call, stage)->state_size);
}

int32_t ixsi_choose_row_subwarp(int64_t length, int64_t lanes) {
  const bool is_short = length <= IXSI_ROW_ACCUMULATORS;
  int32_t subwarp = 1;
  while (subwarp < 32 && subwarp * lanes < IXSI_ROW_ACCUMULATORS && subwarp * lanes < length &&
         (!is_short || subwarp * lanes * IXSI_ROW_LOADS < length || (lanes > 1 && subwarp < LEAST_VECTORS)))
    subwarp *= 2;
  return subwarp;
}

/* A subwarp takes several short rows, if that leaves the GPU busy. */
static int32_t choose_turns(const ixsi_job *job, int64_t rows, int32_t subwarp, int64_t loads) {
  const int64_t least = ixsi_treats_all_as_large() ? 0 : ixsi_per_gpu(job->call, job->tuning->busy_threads);
  int32_t turns = subwarp;
  while (turns > 1 && (turns * loads > MOST_LOADS || rows / turns < least / subwarp)) turns /= 2;
  return turns;
}

static ixs_status launch(const ixsi_job *job, ixsi_variant variant, int64_t items, int64_t in_warp) {
  const int64_t in_block = ixsi_kernel_of(job, variant)->threads / 32 * in_warp;
  return ixsi_launch_variant(job, variant, ixsi_ceil_div(items, in_block), 0);
}

ixs_status ixsi_cuda_rows(ixsi_job *job, ixsi_arena *arena) {
  const int64_t length = job->nest->frame.extent[0], pieces = count_pieces(length);
  const bool has_vectors = ixsi_job_has(job, IXSI_ROW_REDUCE_VECTORS) &&
                           ixsi_has_whole_vectors(job->stage, job->nest, job->program->lanes);
  const int64_t lanes = has_vectors ? job->program->lanes : 1;
  const int32_t subwarp = ixsi_choose_row_subwarp(length, lanes);
  ixsi_rows *rows = &job->grid.rows;
  *rows = (ixsi_rows){.count = ixsi_counts_of(job->call, job->stage).columns,
                      .piece = ixsi_row_piece(length),
                      .pieces = ixsi_make_divisor(pieces),
                      .partials = ixsi_cuda_take_row_pieces(job->call, job->stage, arena),
                      .is_short = length <= IXSI_ROW_ACCUMULATORS,
                      .subwarp_bits = __builtin_ctz((unsigned)subwarp)};
  const int64_t loads = ixsi_ceil_div(length, subwarp * lanes);
  const int32_t turns = choose_turns(job, rows->count, subwarp, loads);
  rows->in_warp = 32 / subwarp * turns;
  rows->is_paired = rows->is_short && turns > 1 && 2 * loads <= IXSI_ROW_LOADS;
  ixsi_set_divisors(job);
  if (pieces == 1 || rows->partials)
    IXSI_TRY(launch(job, has_vectors ? IXSI_ROW_REDUCE_VECTORS : IXSI_ROW_REDUCE_ELEMENTS,
                    rows->count * pieces, rows->in_warp));
  return pieces > 1 ? launch(job, IXSI_ROW_MERGE_PIECES, rows->count, 1) : IXS_OK;
}
