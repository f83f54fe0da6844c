/* Views of DLPack tensors. DLPack fixes this layout and these codes, so its header is not needed here. */
#include "core/call.h"

typedef struct DLTensor {
  void *data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  const int64_t *shape, *strides;
  uint64_t byte_offset;
} DLTensor;

#define IXSI_OWN_DLTENSOR 1
#include <indexsmith/dlpack.h>

enum { CPU = 1, CUDA = 2, CUDA_HOST = 3, CUDA_MANAGED = 13 };
enum { INT = 0, UINT = 1, FLOAT = 2, BFLOAT = 4, BOOL = 6, E4M3FN = 10, E5M2 = 12 };

static const uint8_t codes[] = {
    [IXS_BOOL] = BOOL,   [IXS_I8] = INT,    [IXS_U8] = UINT,     [IXS_I16] = INT,   [IXS_U16] = UINT,
    [IXS_I32] = INT,     [IXS_U32] = UINT,  [IXS_I64] = INT,     [IXS_U64] = UINT,  [IXS_F8E4M3] = E4M3FN,
    [IXS_F8E5M2] = E5M2, [IXS_F16] = FLOAT, [IXS_BF16] = BFLOAT, [IXS_F32] = FLOAT, [IXS_F64] = FLOAT};

static ixs_dtype dtype_of(const DLTensor *source) {
  for (ixs_dtype dtype = IXS_BOOL; dtype < sizeof codes; dtype++) {
    if (source->code == codes[dtype] && source->bits == 8 * ixs_dtype_size(dtype) && source->lanes == 1)
      return dtype;
  }
  return IXS_NO_DTYPE;
}

ixs_status ixs_from_dlpack(const DLTensor *source, ixs_tensor *tensor, ixs_device *device) {
  const char *who = "ixs_from_dlpack";
  if (!source || !tensor) return ixsi_fail(IXS_INVALID, who, "%s is NULL", source ? "tensor" : "source");
  if (source->ndim < 0 || (source->ndim && !source->shape))
    return ixsi_fail(IXS_INVALID, who, "the rank is %d, but there is no such shape", source->ndim);
  if (source->ndim > IXS_MAX_RANK)
    return ixsi_fail(IXS_UNSUPPORTED, who, "the rank is %d, but must be at most %d", source->ndim,
                     IXS_MAX_RANK);
  const ixs_dtype dtype = dtype_of(source);
  if (!dtype) {
    return ixsi_fail(IXS_UNSUPPORTED, who, "there is no dtype for code %d with %d bits and %d lanes",
                     source->code, source->bits, source->lanes);
  }
  const bool is_on_gpu = source->device_type == CUDA || source->device_type == CUDA_MANAGED;
  if (!is_on_gpu && source->device_type != CPU && source->device_type != CUDA_HOST)
    return ixsi_fail(IXS_UNSUPPORTED, who, "the device type is %d, but must be the CPU or CUDA",
                     source->device_type);

  *tensor = ixs_dense((const void *)((uintptr_t)source->data + source->byte_offset), dtype, source->ndim,
                      source->shape);
  for (int axis = 0; source->strides && axis < source->ndim; axis++)
    tensor->strides[axis] = source->strides[axis];
  if (device) *device = is_on_gpu ? IXS_CUDA : IXS_CPU;
  return IXS_OK;
}
