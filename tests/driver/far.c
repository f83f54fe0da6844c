#include "far.h"

#include "device.h"

enum { MOST_SLABS = 64, MOST_SLAB_BYTES = 1 << 20 };
static const size_t REACH = (size_t)1 << 32;

far_copy far_spread(ixs_device device, ixs_tensor *view) {
  static char *room[2]; /* For each device. It is kept, since a GPU is slow to give this much. */
  int axis = 0;
  while (axis < view->rank && view->shape[axis] == 1) axis++;
  if (!view->data || axis == view->rank || view->shape[axis] > MOST_SLABS) return (far_copy){0};
  const size_t size = ixs_dtype_size(view->dtype), slab_bytes = (size_t)view->strides[axis] * size;
  if (!room[device]) room[device] = device_reserve(device, REACH + (size_t)2 * MOST_SLAB_BYTES);
  if (!room[device] || !slab_bytes || slab_bytes > MOST_SLAB_BYTES) return (far_copy){0};

  const size_t pitch = (REACH / (size_t)(view->shape[axis] - 1) / 256 + 1) * 256;
  const far_copy copy = {device, view->data, room[device], view->shape[axis], slab_bytes, pitch};
  for (size_t slab = 0; slab < (size_t)copy.slabs; slab++)
    device_copy(device, copy.far + slab * pitch, copy.near + slab * slab_bytes, slab_bytes);
  view->data = copy.far;
  view->strides[axis] = (int64_t)(pitch / size);
  view->capacity = 0;
  return copy;
}

void far_bring_back(const far_copy *copy) {
  for (size_t slab = 0; slab < (size_t)copy->slabs; slab++)
    device_copy(copy->device, copy->near + slab * copy->slab_bytes, copy->far + slab * copy->pitch,
                copy->slab_bytes);
}
