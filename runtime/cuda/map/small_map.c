#include "cuda/map/small_map.h"
#include "cuda/schedules.h"

#include <string.h>

enum { FEW_VECTORS = 1 << 17 }; /* A GPU has a thread for each, so the shortest kernel is the fastest. */

static int indices_of(const ixsi_stage *stage, int operand) {
  return __builtin_popcount(stage->accesses[operand].indirect);
}

bool ixsi_cuda_is_small_map(const ixsi_stage *stage, const ixsi_launch *launch, const ixsi_program *program) {
  bool result = launch->frame.elements <= (uint32_t)program->lanes * FEW_VECTORS &&
                launch->frame.loops <= IXSI_SMALL_MAP_LOOPS && !launch->frame.gate &&
                !ixsi_treats_all_as_large();
  for (int k = 0; k < stage->access_count; k++) {
    const ixsi_operand *operand = &launch->operand[k];
    if (program->kernel[IXSI_BRIEF].units == 1 && stage->accesses[k].has_lanes && operand->size)
      result &= operand->is_vector;
    for (int index = 0; index < indices_of(stage, k); index++)
      result &= ixsi_is_near(operand->index_stride[index]);
  }
  return result;
}

ixs_status ixsi_cuda_launch_small_map(const ixsi_call *call, const ixsi_stage *stage,
                                      const ixsi_program *program) {
  const ixsi_frame *frame = &call->launch.frame;
  const ixsi_kernel *kernel = &program->kernel[IXSI_BRIEF];
  struct {
    ixsi_small_map_frame frame;
    ixsi_small_map_operand operand[IXSI_MAX_OPERANDS];
  } small_map;
  small_map.frame = (ixsi_small_map_frame){.elements = frame->elements, .wraps = frame->wraps};
  for (int loop = 0; loop < IXSI_SMALL_MAP_LOOPS - 1; loop++)
    small_map.frame.divisor[loop] = ixsi_make_divisor(loop < frame->loops ? frame->extent[loop] : 1);
  memcpy(small_map.frame.is_set, frame->is_set, sizeof frame->is_set);
  memcpy(small_map.frame.size, frame->size, sizeof frame->size);
  memcpy(small_map.frame.scalar, frame->scalar, sizeof frame->scalar);
  for (int k = 0; k < stage->access_count; k++) {
    const ixsi_operand *from = &call->launch.operand[k];
    ixsi_small_map_operand *to = &small_map.operand[k];
    *to = (ixsi_small_map_operand){
        .base = from->base, .dtype = (uint8_t)from->dtype, .is_vector = from->is_vector};
    for (int loop = 0; loop < frame->loops; loop++) to->stride[loop] = (int32_t)from->stride[loop];
    for (int index = 0; index < indices_of(stage, k); index++)
      to->index_stride[index] = (int32_t)from->index_stride[index];
  }
  return ixsi_cuda_launch(
      call, kernel, ixsi_ceil_div(frame->elements, (int64_t)program->lanes * kernel->threads), &small_map);
}
