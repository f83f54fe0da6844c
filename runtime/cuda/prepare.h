/* The kernel that readies a reduction's bookkeeping. It is the same for every formula. */
#ifndef IXSI_CUDA_PREPARE_H
#define IXSI_CUDA_PREPARE_H

#include "../launch.h"

enum {
  IXSI_PREPARE_THREADS = 256,
  IXSI_IDS_PER_THREAD = 8,
  IXSI_CHUNK = 1024 /* A run of this many empty groups is filled by a warp of its own. */
};

typedef struct ixsi_preparation {
  ixsi_groups groups;
  int64_t arrival_vectors; /* Of 16 bytes, to be zeroed. */
  int64_t chunks;
  uint32_t chunk_blocks;
} ixsi_preparation;

#ifdef __cplusplus
extern "C" {
#endif
extern const ixsi_kernel ixsi_prepare_kernel;
#ifdef __cplusplus
}
#endif

#endif
