/* Chooses and launches the kernel of a row reduction. See rows.cuh. */
#include "cuda/schedules.h"

ixs_status ixsi_cuda_rows(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program) {
  ixsi_frame *frame = &call->launch.frame;
  const bool has_vectors =
      !(frame->extent[0] % program->lanes) && ixsi_cuda_find_vectors(stage, &call->launch, program->lanes);
  const int64_t lanes = has_vectors ? program->lanes : 1;
  int32_t subwarp = 1;
  while (subwarp < 32 && subwarp * lanes < IXSI_ROW_ACCUMULATORS && subwarp * lanes < frame->extent[0])
    subwarp *= 2;
  frame->groups.subwarp_bits = __builtin_ctz((unsigned)subwarp);
  frame->groups.count = 1;
  for (int loop = 1; loop < frame->loops; loop++) frame->groups.count *= frame->extent[loop];
  ixsi_cuda_set_divisors(frame);
  const ixsi_kernel *kernel = &program->kernel[has_vectors ? IXSI_VECTORS : IXSI_ELEMENTS];
  return ixsi_cuda_launch(call, kernel, ixsi_ceil_div(frame->groups.count, kernel->threads / subwarp),
                          &call->launch);
}
