/* Dtypes, and the constructors of dense views. */
#include "core/dtypes.h"

const ixsi_dtype ixsi_dtypes[IXSI_DTYPE_COUNT] = {
    [IXS_BOOL] = {"bool", 1, false, 0},    [IXS_I8] = {"i8", 1, true, 0},
    [IXS_U8] = {"u8", 1, false, 0},        [IXS_I16] = {"i16", 2, true, 0},
    [IXS_U16] = {"u16", 2, false, 0},      [IXS_I32] = {"i32", 4, true, 0},
    [IXS_U32] = {"u32", 4, false, 0},      [IXS_I64] = {"i64", 8, true, 0},
    [IXS_U64] = {"u64", 8, false, 0},      [IXS_F8E4M3] = {"f8e4m3", 1, true, 3},
    [IXS_F8E5M2] = {"f8e5m2", 1, true, 2}, [IXS_F16] = {"f16", 2, true, 10},
    [IXS_BF16] = {"bf16", 2, true, 7},     [IXS_F32] = {"f32", 4, true, 23},
    [IXS_F64] = {"f64", 8, true, 52},
};

size_t ixs_dtype_size(ixs_dtype dtype) {
  return (unsigned)dtype < IXSI_DTYPE_COUNT ? (size_t)ixsi_dtypes[dtype].size : 0;
}

const char *ixs_dtype_name(ixs_dtype dtype) {
  return (unsigned)dtype < IXSI_DTYPE_COUNT ? ixsi_dtypes[dtype].name : NULL;
}

/* A rank or shape that makes no sense is passed on, for the op to refuse with the argument's name. */
ixs_tensor ixs_dense(const void *data, ixs_dtype dtype, int rank, const int64_t *shape) {
  ixs_tensor tensor = {.data = (void *)data, .dtype = dtype, .rank = rank};
  uint64_t stride = 1;
  for (int axis = rank <= IXS_MAX_RANK ? rank : 0; axis > 0; axis--) {
    tensor.shape[axis - 1] = shape ? shape[axis - 1] : -1;
    tensor.strides[axis - 1] = (int64_t)stride;
    stride *= (uint64_t)tensor.shape[axis - 1];
  }
  return tensor;
}

ixs_tensor ixs_vector(const void *data, ixs_dtype dtype, int64_t length) {
  return ixs_dense(data, dtype, 1, &length);
}

ixs_tensor ixs_matrix(const void *data, ixs_dtype dtype, int64_t rows, int64_t columns) {
  return ixs_dense(data, dtype, 2, (const int64_t[]){rows, columns});
}
