/* The kernel for `segment_of`. It is the same for every formula. */
#ifndef IXSI_CUDA_SEARCH_H
#define IXSI_CUDA_SEARCH_H

#include "core/search.h"
#include "cuda/parameters.h"

#ifdef __cplusplus
extern "C" {
#endif
extern const ixsi_kernel ixsi_search_kernel;
#ifdef __cplusplus
}
#endif

#endif
