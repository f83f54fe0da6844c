/* An output that broadcasts gets the sum of the elements that share each of its places.
 *
 * Its line first stores all of them in a temporary, whose first axis counts copies and has the length 1. The
 * axes that are summed away lie outermost there. To the stage that sums, they are that one axis.
 */
#include "core/call.h"
#include "core/dtypes.h"

#include <string.h>

static unsigned summed_axes(const ixsi_call *call, int output) {
  const ixs_tensor *tensor = ixsi_given(call, output);
  int64_t shape[IXS_MAX_RANK];
  const int rank = tensor ? ixsi_declared_shape(call, output, shape) : 0;
  unsigned axes = 0;
  for (int axis = 0; axis < rank; axis++) {
    const int own = axis - (rank - tensor->rank);
    if ((own < 0 ? 1 : tensor->shape[own]) != shape[axis]) axes |= 1U << axis;
  }
  return axes;
}

ixsi_broadcasts ixsi_find_broadcasts(const ixsi_call *call) {
  ixsi_broadcasts found = {{0}};
  const ixsi_op *op = call->op;
  for (const ixsi_stage *stage = op->stages; stage < op->stages + op->stage_count; stage++) {
    if (stage->sums_copies) found.axes[stage->target] = (uint8_t)summed_axes(call, stage->target);
  }
  return found;
}

/* The workspace depends on them. */
ixs_status ixsi_check_broadcasts(const ixsi_call *call, const ixsi_broadcasts *planned) {
  const ixsi_op *op = call->op;
  for (const ixsi_stage *stage = op->stages; stage < op->stages + op->stage_count; stage++) {
    if (!stage->sums_copies || !ixsi_given(call, stage->target)) continue;
    if (summed_axes(call, stage->target) == planned->axes[stage->target]) continue;
    return IXSI_REFUSE(call, IXS_INVALID, "%s broadcasts along other axes than the plan was made for",
                       ixsi_arg_name(call, stage->target));
  }
  return IXS_OK;
}

void ixsi_lay_out_copies(ixsi_call *call, const ixsi_stage *stage) {
  if (!stage->sums_copies) return;
  const ixsi_access *copies = stage->accesses;
  while (copies->tensor < call->op->info.arg_count) copies++;
  int64_t shape[IXS_MAX_RANK], *strides = call->view[copies->tensor].stride;
  const int rank = ixsi_declared_shape(call, stage->target, shape);
  const unsigned summed = summed_axes(call, stage->target);
  uint64_t step = (uint64_t)ixsi_dtype_of(call->cell->signature->dtypes[copies->tensor])->size;
  for (unsigned is_summed = 0; is_summed < 2; is_summed++) {
    strides[0] = (int64_t)step;
    for (int axis = rank - 1; axis >= 0; axis--) {
      if ((summed >> axis & 1) != is_summed) continue;
      strides[1 + axis] = shape[axis] == 1 ? 0 : (int64_t)step;
      step *= (uint64_t)shape[axis];
    }
  }
}

/* Moves the lengths of the summed axes to the axis of the copies. */
void ixsi_fold_sizes(ixsi_call *call, const ixsi_stage *stage, ixsi_extent saved[IXSI_MAX_SIZES]) {
  if (!stage->sums_copies) return;
  unsigned summed = summed_axes(call, stage->target);
  memcpy(saved, call->size, (size_t)call->op->info.size_count * sizeof *saved);
  ixsi_extent *copies = &call->size[stage->term_axis];
  for (const int32_t *size = stage->axes; size < stage->axes + stage->axis_count; size++) {
    ixsi_extent *extent = &call->size[*size];
    extent->count = 1;
    for (int axis = 0; axis < extent->rank; axis++, summed >>= 1) {
      (summed & 1 ? copies : extent)->count *= extent->shape[axis];
      if (summed & 1) extent->shape[axis] = 1;
    }
  }
  call->nest.frame.size[stage->term_axis] = copies->shape[0] = copies->count;
}

void ixsi_unfold_sizes(ixsi_call *call, const ixsi_stage *stage, const ixsi_extent saved[IXSI_MAX_SIZES]) {
  if (!stage->sums_copies) return;
  memcpy(call->size, saved, (size_t)call->op->info.size_count * sizeof *saved);
  call->nest.frame.size[stage->term_axis] = 1;
}
