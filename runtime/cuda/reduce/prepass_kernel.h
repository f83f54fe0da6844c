/* The kernel that readies a reduction's bookkeeping. It is the same for every formula. */
#ifndef IXSI_CUDA_PREPASS_KERNEL_H
#define IXSI_CUDA_PREPASS_KERNEL_H

#include "cuda/parameters.h"

enum {
  IXSI_PREPASS_THREADS = 256,
  IXSI_SECTION = 1024 /* Of `firsts`. One that lies between two values is filled by a warp of its own. */
};

/* For each k up to `last`, finds the first position whose value, shifted right, is k or more. That turns
 * sorted ids into offsets, and offsets into the owners of slots. */
typedef struct ixsi_prepass {
  ixsi_ids values; /* With no dtype if there is nothing to find. */
  int64_t count;
  int32_t shift, last;
  uint32_t *owners; /* If set, gets the last value of each slot, plus 1. */
  uint32_t *firsts; /* NULL if the values are only checked. */
  uint32_t sections, section_blocks;
  uint32_t pieces; /* Of work, for a block each. They include `section_blocks`. */

  ixsi_address verdict; /* If set, the values are ids that may be out of order; see cuda/device/order.h. */
  bool wraps;

  ixsi_address gate;     /* See ixsi_call. */
  ixsi_address arrivals; /* To be zeroed: this many vectors of 16 bytes. */
  int64_t arrival_vectors;
} ixsi_prepass;

#ifdef __cplusplus
extern "C" {
#endif
extern const ixsi_kernel ixsi_prepass_kernels[3]; /* Their threads take more and more values. */
#ifdef __cplusplus
}
#endif

#endif
