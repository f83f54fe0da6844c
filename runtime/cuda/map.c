/* Chooses and launches the kernel of a map, gather or audit. See map.cuh for the variants. */
#include "schedules.h"

/* Kernels count in 32 bits, so larger loops are cut up. Addresses are always 64 bits. */
static const int64_t MOST_ELEMENTS = (int64_t)1 << 30;

/* From here on, a second launch for the ends of long rows costs less than a slower kernel for all. */
static const int64_t WORTH_A_LAUNCH = (int64_t)1 << 22;

bool ixsi_cuda_has_vectors(const ixsi_stage *stage, const ixsi_launch *launch, int lanes) {
  for (int number = 0; number < stage->access_count; number++) {
    const ixsi_access *access = &stage->accesses[number];
    const ixsi_operand *operand = &launch->operand[number];
    const bool splats = number > 0 && !operand->stride[0] && !access->in_terms;
    if (!access->has_lanes || !operand->size || splats) continue;
    uint64_t offsets = operand->base | (uint64_t)operand->term_stride;
    for (int loop = 1; loop < launch->frame.loops; loop++) offsets |= (uint64_t)operand->stride[loop];
    for (int k = 0; k < __builtin_popcount(access->indirect); k++)
      offsets |= (uint64_t)operand->index_stride[k];
    if (operand->stride[0] != operand->size || offsets & (uint64_t)(lanes * operand->size - 1)) return false;
  }
  return ixsi_has_rows(stage, launch);
}

static bool has_spans(const ixsi_stage *stage, const ixsi_launch *launch, int lanes) {
  const ixsi_operand *output = &launch->operand[0];
  int64_t dense = output->size;
  for (int loop = 0; loop < launch->frame.loops; loop++) {
    if (output->stride[loop] != dense) return false;
    dense *= launch->frame.extent[loop];
  }
  for (int number = 1; number < stage->access_count; number++) {
    const ixsi_operand *operand = &launch->operand[number];
    if (operand->size && operand->stride[0] && operand->stride[0] != operand->size) return false;
  }
  const bool is_aligned = !(output->base & (uint64_t)(lanes * output->size - 1));
  return is_aligned && launch->frame.extent[0] >= lanes && ixsi_has_rows(stage, launch);
}

static void shift(ixsi_launch *launch, const ixsi_stage *stage, int loop, int64_t steps) {
  for (int k = 0; k < stage->access_count; k++) {
    launch->operand[k].base += (uint64_t)(steps * launch->operand[k].stride[loop]);
  }
}

static ixs_status run_in_two(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program, int loop,
                             int64_t first) {
  int64_t *extent = &call->launch.frame.extent[loop];
  const int64_t whole = *extent;
  *extent = first;
  IXSI_TRY(ixsi_cuda_map(call, stage, program));
  *extent = whole - first;
  shift(&call->launch, stage, loop, first);
  IXSI_TRY(ixsi_cuda_map(call, stage, program));
  shift(&call->launch, stage, loop, -first);
  *extent = whole;
  return IXS_OK;
}

ixs_status ixsi_cuda_map(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program) {
  ixsi_launch *launch = &call->launch;
  ixsi_frame *frame = &launch->frame;
  const int64_t width = frame->extent[0], lanes = program->lanes;
  int64_t elements = 1;
  int outermost = 0;
  for (int loop = 0; loop < frame->loops; loop++) {
    elements *= frame->extent[loop];
    if (frame->extent[loop] > 1) outermost = loop;
  }
  if (elements > MOST_ELEMENTS) {
    const int64_t half = frame->extent[outermost] / 2;
    return run_in_two(call, stage, program, outermost, half < 16 ? half : half / 16 * 16);
  }

  int variant = IXSI_ELEMENTS;
  if (lanes > 1) {
    const bool has_vectors = ixsi_cuda_has_vectors(stage, launch, program->lanes);
    if (has_vectors && width % lanes && width > 64 * lanes && elements >= WORTH_A_LAUNCH) {
      return run_in_two(call, stage, program, 0, width - width % lanes);
    }
    if (has_vectors && !(width % lanes)) {
      variant = IXSI_VECTORS;
    } else if (has_spans(stage, launch, program->lanes)) {
      variant = IXSI_SPANS;
    }
  }
  ixsi_cuda_set_divisors(frame);
  frame->elements = (uint32_t)elements;
  const ixsi_kernel *kernel = &program->kernel[variant];
  const int64_t per_block = (int64_t)kernel->threads * kernel->units * (variant == IXSI_ELEMENTS ? 1 : lanes);
  return ixsi_cuda_launch(call, kernel, ixsi_ceil_div(elements, per_block), launch);
}
