/* Launches the check of offsets, or of ids that cannot be sorted. See order.cu. */
#include "../dtypes.h"
#include "order.h"
#include "schedules.h"

/* Axes of one element are left out, and those that continue the one before are merged with it. */
static ixsi_spoiled describe_output(const ixsi_call *call, int arg) {
  const ixsi_view *view = &call->view[arg];
  const ixs_dtype dtype = call->cell->signature->dtypes[arg];
  ixsi_spoiled output = {.base = view->base,
                         .element = ixsi_nan_bits(dtype),
                         .size = ixsi_dtypes[dtype].size,
                         .rank = 1,
                         .shape = {1}};
  int64_t shape[IXS_MAX_RANK];
  for (int axis = 0, rank = ixsi_declared_shape(call, arg, shape); axis < rank; axis++) {
    if (shape[axis] == 1) continue;
    const int last = output.rank - 1;
    const uint64_t reach = (uint64_t)shape[axis] * (uint64_t)view->stride[axis];
    if (output.shape[last] > 1 && (uint64_t)output.stride[last] != reach) output.shape[output.rank++] = 1;
    output.shape[output.rank - 1] *= shape[axis];
    output.stride[output.rank - 1] = view->stride[axis];
  }
  return output;
}

ixs_status ixsi_cuda_require_order(const ixsi_call *call, int arg, const ixsi_sequence *sequence,
                                   bool is_first) {
  (void)arg;
  ixsi_order_check check = {.sequence = *sequence,
                            .faults = call->ctx->faults,
                            .gate = (uint8_t *)call->launch.frame.gate,
                            .opens_gate = is_first,
                            .reads_early = call->has_run};
  for (int output = 0; output < call->op->info.arg_count; output++) {
    const ixsi_view *view = &call->view[output];
    const bool is_written =
        (call->op->args[output].info.flags & IXS_ARG_OUTPUT) && view->present && view->low != view->high;
    if (is_written && !ixsi_is_updated(call, output))
      check.outputs[check.output_count++] = describe_output(call, output);
  }
  /* Each block has at least one byte of the gate. */
  const int64_t blocks = ixsi_ceil_div(sequence->count, ixsi_order_kernel.threads);
  return ixsi_cuda_launch(call, &ixsi_order_kernel, ixsi_clamp(blocks, 1, IXSI_GATE_BYTES), &check);
}
