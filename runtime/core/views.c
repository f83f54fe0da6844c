/* Checks each tensor's memory on its own: pointer, alignment, reach and capacity. */
#include "core/call.h"
#include "core/dtypes.h"

#include <inttypes.h>

static bool is_empty(const ixs_tensor *tensor) {
  for (int axis = 0; axis < tensor->rank; axis++) {
    if (!tensor->shape[axis]) return true;
  }
  return false;
}

static bool cuts_blocks(const ixs_tensor *tensor) {
  if (!ixsi_is_packed(tensor->dtype)) return false;
  const int64_t block = ixs_dtype_block(tensor->dtype);
  const int last = tensor->rank - 1;
  bool result = tensor->shape[last] > 1 && tensor->strides[last] != 1;
  for (int axis = 0; axis < last; axis++) result |= tensor->shape[axis] > 1 && tensor->strides[axis] % block;
  return result;
}

/* Fills the strides, aligned to the right as broadcasting does. False if the reach overflows. */
static bool find_reach(const ixs_tensor *tensor, int skipped, ixsi_view *view) {
  const ixsi_dtype *dtype = ixsi_dtype_of(tensor->dtype);
  const bool is_packed = ixsi_is_packed(tensor->dtype);
  const int64_t size = is_packed ? 1 : dtype->size;
  const ixsi_address data = view->base;
  int64_t below = 0, above = size, span = 0;
  for (int axis = 0; axis < tensor->rank; axis++) {
    int64_t *stride = &view->stride[skipped + axis];
    if (tensor->shape[axis] == 1) continue;
    if (__builtin_mul_overflow(tensor->strides[axis], size, stride)) return false;
    if (__builtin_mul_overflow(*stride, tensor->shape[axis] - 1, &span)) return false;
    if (__builtin_add_overflow(span < 0 ? below : above, span, span < 0 ? &below : &above)) return false;
  }
  if (__builtin_sub_overflow(above, below, &span)) return false;
  if (is_packed) {
    if (__builtin_mul_overflow(span / dtype->block, dtype->size, &span)) return false;
    view->base = (ixsi_address)-below;
    below = below / dtype->block * dtype->size;
    above = below + span;
  }
  view->low = data + (uint64_t)below;
  view->high = data + (uint64_t)above;
  return view->low <= data && view->high > data;
}

/* Fills the view of a tensor as if its data were at `data`. False if the reach overflows, or if the strides
 * cut blocks. */
bool ixsi_place_view(ixsi_call *call, int arg, ixsi_address data) {
  const ixs_tensor *tensor = ixsi_field(call, arg);
  ixsi_view *view = &call->view[arg];
  *view = (ixsi_view){.base = data, .low = data, .high = data, .present = true};
  int64_t shape[IXS_MAX_RANK];
  const bool broadcasts = call->op->args[arg].info.flags & IXS_ARG_BROADCAST;
  const int skipped = broadcasts ? ixsi_declared_shape(call, arg, shape) - tensor->rank : 0;
  return is_empty(tensor) || (!cuts_blocks(tensor) && find_reach(tensor, skipped, view));
}

static ixs_status bind_view(ixsi_call *call, int arg, const ixs_tensor *tensor) {
  const char *name = ixsi_arg_name(call, arg);
  const ixsi_address data = (uintptr_t)tensor->data;
  const ixsi_view *view = &call->view[arg];
  const bool has_reach = ixsi_place_view(call, arg, data);
  if (has_reach && view->low == view->high) return IXS_OK;

  const ixsi_dtype *dtype = ixsi_dtype_of(tensor->dtype);
  if (!data) return IXSI_REFUSE(call, IXS_INVALID, "%s has elements, but its data is NULL", name);
  if (data & (uint64_t)(dtype->alignment - 1)) {
    return IXSI_REFUSE(call, IXS_MISALIGNED, "%s is at %p, but %s needs a multiple of %d", name, tensor->data,
                       dtype->name, dtype->alignment);
  }
  if (cuts_blocks(tensor)) {
    return IXSI_REFUSE(call, IXS_INVALID,
                       "%s has strides %s, but %s needs multiples of %d, and a last one of 1", name,
                       ixsi_shape_text(tensor->rank, tensor->strides).text, dtype->name, dtype->block);
  }
  if (!has_reach) {
    return IXSI_REFUSE(call, IXS_INVALID, "%s has shape %s and strides %s, whose reach overflows 64 bits",
                       name, ixsi_shape_text(tensor->rank, tensor->shape).text,
                       ixsi_shape_text(tensor->rank, tensor->strides).text);
  }
  if (tensor->capacity && view->high - data > tensor->capacity) {
    return IXSI_REFUSE(call, IXS_BUFFER_TOO_SMALL, "%s has a capacity of %zu bytes, but needs %" PRIu64, name,
                       tensor->capacity, view->high - data);
  }
  return IXS_OK;
}

ixs_status ixsi_bind_views(ixsi_call *call) {
  for (int arg = 0; arg < call->op->info.arg_count; arg++) {
    const ixs_tensor *tensor = ixsi_given(call, arg);
    call->view[arg].present = false;
    if (tensor) IXSI_TRY(bind_view(call, arg, tensor));
  }
  if ((uintptr_t)call->ctx->faults % sizeof(uint64_t)) {
    return IXSI_REFUSE(call, IXS_MISALIGNED, "ctx.faults is at %p, but needs a multiple of 8",
                       (void *)call->ctx->faults);
  }
  return IXS_OK;
}

ixsi_ids ixsi_elements_of(const ixsi_call *call, int tensor) {
  const ixsi_view *view = &call->view[tensor];
  int64_t stride = 0;
  for (int axis = ixsi_declared_rank(call, tensor) - 1; axis >= 0 && !stride; axis--)
    stride = view->stride[axis];
  return (ixsi_ids){view->base, stride, call->cell->signature->dtypes[tensor]};
}
