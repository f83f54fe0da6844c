#include "shortcut.h"
#include "dtypes.h"

#include <string.h>

/* Past this the checks are not felt, and back ends may want to know more than the loops. */
enum { MOST_ELEMENTS = 1 << 20 };

/* The one stage that is no audit, if that is a map; else -1. */
static int only_map(const ixsi_op *op) {
  int found = -1;
  for (int stage = 0; stage < op->stage_count; stage++) {
    if (op->stages[stage].schedule == IXSI_AUDIT) continue;
    if (found >= 0 || op->stages[stage].schedule != IXSI_MAP) return -1;
    found = stage;
  }
  return found;
}

static bool note_layouts(ixsi_call *call, const ixsi_stage *stage, ixsi_shortcut *shortcut) {
  const ixsi_address anywhere = (ixsi_address)1 << 63;
  shortcut->tensors = 0;
  memset(shortcut->layout_of, -1, sizeof shortcut->layout_of);
  for (int arg = 0; arg < call->op->info.arg_count; arg++) {
    if (call->op->args[arg].info.kind != IXS_ARG_TENSOR) continue;
    const ixs_tensor *tensor = ixsi_given(call, arg);
    const ixsi_view *view = &call->view[arg];
    if (!tensor || shortcut->tensors == IXSI_SHORTCUT_TENSORS) return false;
    if (!ixsi_place_view(call, arg, anywhere) || view->low == view->high) return false;
    if (arg == stage->target && !ixsi_axes_nest(tensor)) return false;
    if (arg == stage->target) shortcut->output = shortcut->tensors;
    for (int number = 0; number < stage->access_count; number++) {
      if (stage->accesses[number].tensor == arg) shortcut->layout_of[number] = (int8_t)shortcut->tensors;
    }
    shortcut->layout[shortcut->tensors++] =
        (ixsi_layout){*tensor, call->op->args[arg].info.offset, anywhere - view->low, view->high - anywhere,
                      (uint64_t)ixsi_dtypes[tensor->dtype].size - 1};
  }
  return true;
}

void ixsi_find_shortcut(ixsi_call *call, ixsi_shortcut *shortcut) {
  const int number = only_map(call->op);
  shortcut->stage = -1;
  for (int arg = 0; arg < call->op->info.arg_count; arg++) {
    const ixs_arg *info = &call->op->args[arg].info;
    if (info->kind == IXS_ARG_POSITION || info->kind == IXS_ARG_SIZE)
      shortcut->count[arg] = *(const int64_t *)ixsi_field(call, arg);
  }
  if (number < 0 || !note_layouts(call, &call->op->stages[number], shortcut)) return;
  if (!ixsi_build_loops(call, &call->op->stages[number])) return;
  int64_t elements = 1;
  for (int loop = 0; loop < call->launch.frame.loops; loop++) elements *= call->launch.frame.extent[loop];
  if (elements > MOST_ELEMENTS) return;
  shortcut->launch = call->launch;
  shortcut->stage = number;
}

static bool fits(const ixs_tensor *given, const ixsi_layout *layout) {
  const ixs_tensor *planned = &layout->tensor;
  const ixsi_address base = (uintptr_t)given->data;
  if (given->dtype != planned->dtype || given->rank != planned->rank) return false;
  uint64_t differences = base & layout->misaligned;
  for (int axis = 0; axis < planned->rank; axis++) {
    differences |= (uint64_t)((given->shape[axis] ^ planned->shape[axis]) |
                              (given->strides[axis] ^ planned->strides[axis]));
  }
  return !differences && base > layout->below && base + layout->above > base &&
         given->capacity - 1 >= layout->above - 1;
}

bool ixsi_take_shortcut(ixsi_call *call, const ixsi_shortcut *shortcut) {
  if (shortcut->stage < 0 || call->ctx->faults || call->ctx->device != call->arch->device) return false;
  for (int arg = 0; arg < call->op->info.arg_count; arg++) {
    const ixs_arg_kind kind = call->op->args[arg].info.kind;
    const bool is_count = kind == IXS_ARG_POSITION || kind == IXS_ARG_SIZE;
    if (is_count && *(const int64_t *)ixsi_field(call, arg) != shortcut->count[arg]) return false;
  }
  const ixsi_layout *output = &shortcut->layout[shortcut->output];
  const ixsi_address written = (uintptr_t)((const ixs_tensor *)(call->args + output->offset))->data;
  ixsi_address base[IXSI_SHORTCUT_TENSORS];
  for (int number = 0; number < shortcut->tensors; number++) {
    const ixsi_layout *layout = &shortcut->layout[number];
    const ixs_tensor *given = (const ixs_tensor *)(call->args + layout->offset);
    base[number] = (uintptr_t)given->data;
    const bool is_apart = base[number] + layout->above <= written - output->below ||
                          written + output->above <= base[number] - layout->below;
    if (!fits(given, layout) || (layout != output && !is_apart)) return false;
  }
  const int operands = call->op->stages[shortcut->stage].access_count;
  memcpy(&call->launch, &shortcut->launch,
         offsetof(ixsi_launch, operand) + (size_t)operands * sizeof(ixsi_operand));
  for (int number = 0; number < operands; number++) {
    if (shortcut->layout_of[number] >= 0)
      call->launch.operand[number].base = base[shortcut->layout_of[number]];
  }
  call->launch.frame.wraps = call->ctx->wrap_negative;
  return true;
}
