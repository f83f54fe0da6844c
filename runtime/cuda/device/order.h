/* How a GPU finds out whether ids or offsets are in order, with no help from the host. For C and CUDA. */
#ifndef IXSI_CUDA_ORDER_H
#define IXSI_CUDA_ORDER_H

#include "cuda/parameters.h"

enum {
  IXSI_FALLBACK_LANES = 4
}; /* The most columns that a thread of cuda/reduce/fallback.cuh takes at a time. */

/* On ids that are declared sorted. It is followed by a byte for each block of the kernel that first reads
 * them, which is 1 if that block found them out of order. So nothing has to be zeroed before that kernel. */
typedef struct ixsi_verdict {
  uint32_t gate[IXSI_GATE_BYTES / 4]; /* The fallback's sort closes it if any of those bytes is set. */
  uint32_t taken, done;               /* Pieces of that sort. */
  uint32_t padding[2];                /* The bytes are read in vectors. */
} ixsi_verdict;

/* An output, and the element that fills it if the call's arguments are out of order. */
typedef struct ixsi_poisoned {
  ixsi_address base;
  uint64_t element;
  int32_t size, rank; /* The rank is at least 1. */
  int64_t shape[IXS_MAX_RANK], stride[IXS_MAX_RANK];
} ixsi_poisoned;

typedef struct ixsi_order_check {
  ixsi_sequence sequence;
  ixs_faults *faults;
  uint8_t *gate; /* Or NULL. */
  bool opens_gate;
  bool reads_early; /* A kernel of the same call goes before it, and has waited for the arguments. */
  int32_t output_count;
  ixsi_poisoned outputs[IXSI_MAX_OUTPUTS];
} ixsi_order_check;

#ifdef __cplusplus
extern "C" {
#endif
extern const ixsi_kernel ixsi_order_kernel;
#ifdef __cplusplus
}
#endif

#endif
