#include "cuda/reduce/rows.h"

#include "cuda/vectors.h"

ixs_status ixsi_cuda_rows(ixsi_job *job) {
  const ixsi_frame *frame = &job->nest->frame;
  const bool has_vectors = ixsi_job_has(job, IXSI_ROW_REDUCE_VECTORS) &&
                           ixsi_has_whole_vectors(job->stage, job->nest, job->program->lanes);
  const int64_t lanes = has_vectors ? job->program->lanes : 1;
  int32_t subwarp = 1;
  while (subwarp < 32 && subwarp * lanes < IXSI_ROW_ACCUMULATORS && subwarp * lanes < frame->extent[0])
    subwarp *= 2;
  ixsi_rows *rows = &job->grid.rows;
  *rows = (ixsi_rows){.count = 1, .subwarp_bits = __builtin_ctz((unsigned)subwarp)};
  for (int loop = 1; loop < frame->loops; loop++) rows->count *= frame->extent[loop];
  ixsi_set_divisors(job);
  const ixsi_variant variant = has_vectors ? IXSI_ROW_REDUCE_VECTORS : IXSI_ROW_REDUCE_ELEMENTS;
  return ixsi_launch_variant(job, variant,
                             ixsi_ceil_div(rows->count, ixsi_kernel_of(job, variant)->threads / subwarp), 0);
}
