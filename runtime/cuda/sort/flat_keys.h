/* Ids with at most one batch loop on either side of the terms', which two quick divisions locate. */
#ifndef IXSI_CUDA_FLAT_KEYS_H
#define IXSI_CUDA_FLAT_KEYS_H

#include "core/sort.h"
#include "cuda/divisor.h"

#define IXSI_BAD_GROUP 0x80000000U /* A bit that no group of such ids has. */

/* Something that has an element for each id. */
typedef struct ixsi_flat_array {
  ixsi_address base;
  int32_t stride[3]; /* Along the inner loop, the terms and the outer loop. */
} ixsi_flat_array;

typedef struct ixsi_flat_keys {
  ixsi_flat_array ids;
  ixs_dtype dtype; /* None if the ids are not of this form. */
  bool wraps;
  uint32_t segments;
  ixsi_divisor inner, terms;
  uint32_t inner_step, segment_step; /* From group to group, within one outer batch. */
} ixsi_flat_keys;

#ifndef __CUDACC__
static inline ixsi_flat_keys ixsi_flatten_keys(const ixsi_keys *keys) {
  const int at = keys->term_loop;
  const int64_t inner = at ? keys->stride[0] : 0, outer = at + 1 < keys->loops ? keys->stride[at + 1] : 0;
  const bool is_flat = at <= 1 && keys->loops <= at + 2 && !((keys->count | keys->groups) >> 30) &&
                       ixsi_is_near(inner) && ixsi_is_near(keys->stride[at]) && ixsi_is_near(outer);
  return (ixsi_flat_keys){{keys->base, {(int32_t)inner, (int32_t)keys->stride[at], (int32_t)outer}},
                          is_flat ? keys->dtype : IXS_NO_DTYPE,
                          keys->wraps,
                          keys->segments,
                          ixsi_make_divisor(at ? keys->extent[0] : 1),
                          ixsi_make_divisor(keys->extent[at]),
                          1,
                          at ? keys->extent[0] : 1};
}
#endif

#endif
