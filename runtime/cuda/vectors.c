#include "cuda/vectors.h"

#include "core/dtypes.h"

/* A decoder's loads take groups of blocks to be as aligned as their length allows, up to 16 bytes. */
static bool has_aligned_groups(const ixsi_operand *operand, int lanes) {
  const ixsi_dtype *dtype = ixsi_dtype_of(operand->dtype);
  const int shared = (dtype->block | lanes) & -(dtype->block | lanes),
            bytes = lanes / shared * dtype->size | 16;
  return !(operand->low % (uint64_t)(bytes & -bytes));
}

static bool is_vector(const ixsi_access *access, const ixsi_operand *operand, int loops, int lanes) {
  uint64_t offsets = operand->base | (uint64_t)operand->term_stride;
  for (int loop = 1; loop < loops; loop++) offsets |= (uint64_t)operand->stride[loop];
  uint32_t indirect = access->indirect;
  for (int k = 0; indirect; k++, indirect &= indirect - 1) offsets |= (uint64_t)operand->index_stride[k];
  return operand->stride[0] == operand->size && !(offsets & (uint64_t)(lanes * operand->size - 1));
}

bool ixsi_find_vectors(const ixsi_stage *stage, ixsi_nest *nest, int lanes) {
  bool all_fit = lanes > 1 && ixsi_has_rows(stage, nest);
  for (int number = 0; number < stage->access_count; number++) {
    const ixsi_access *access = &stage->accesses[number];
    ixsi_operand *operand = &nest->operand[number];
    if (!access->has_lanes || !operand->size) continue;
    operand->is_vector = is_vector(access, operand, nest->frame.loops, lanes);
    const bool is_packed = ixsi_is_packed(operand->dtype);
    if (is_packed) operand->is_vector &= has_aligned_groups(operand, lanes);
    all_fit &= operand->is_vector || (number > 0 && !operand->stride[0] && !access->in_terms && !is_packed);
  }
  return all_fit;
}

bool ixsi_has_only_vectors(const ixsi_stage *stage, ixsi_nest *nest, int lanes) {
  bool result = ixsi_has_whole_vectors(stage, nest, lanes);
  for (int k = 0; k < stage->access_count; k++)
    result &= !stage->accesses[k].has_lanes || !nest->operand[k].size || nest->operand[k].is_vector;
  return result;
}
