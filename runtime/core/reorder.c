/* What both back ends need to put a nest's loops in a better order. */
#include "core/call.h"

/* The bytes that an operand's indices can reach from its base; 0 if that is backwards or nowhere. */
int64_t ixsi_index_reach(const ixsi_call *call, const ixsi_access *access, const ixsi_operand *operand) {
  const ixs_arg *declared = &call->op->args[access->tensor].info;
  int64_t reach = operand->size;
  for (int dim = 0, k = 0; dim < declared->dim_count; dim++) {
    if (!(access->indirect >> dim & 1)) continue;
    const ixs_dim *axis = &declared->dims[dim];
    const int64_t bound = (axis->size < 0 ? 0 : call->size[axis->size].count) + axis->extra;
    if (!bound || operand->index_stride[k] < 0) return 0;
    reach += (bound - 1) * operand->index_stride[k++];
  }
  return reach;
}

/* Leaves `inner` steps in `loop`, and makes a loop at `to` of the rest. */
void ixsi_split_loop(ixsi_nest *nest, int operands, int loop, int64_t inner, int to) {
  ixsi_frame *frame = &nest->frame;
  for (int at = frame->loops++; at > to; at--) {
    frame->extent[at] = frame->extent[at - 1];
    for (int k = 0; k < operands; k++) nest->operand[k].stride[at] = nest->operand[k].stride[at - 1];
  }
  frame->extent[to] = frame->extent[loop] / inner;
  frame->extent[loop] = inner;
  for (int k = 0; k < operands; k++) nest->operand[k].stride[to] = nest->operand[k].stride[loop] * inner;
}

static void swap(int64_t *values, int a, int b) {
  const int64_t kept = values[a];
  values[a] = values[b];
  values[b] = kept;
}

void ixsi_swap_loops(ixsi_nest *nest, int operands, int a, int b) {
  swap(nest->frame.extent, a, b);
  for (int k = 0; k < operands; k++) swap(nest->operand[k].stride, a, b);
}
