/* The kernels of the GPU's sort. They are the same for every formula. */
#ifndef IXSI_CUDA_SORTING_H
#define IXSI_CUDA_SORTING_H

#include "../sort.h"

enum {
  IXSI_SORT_THREADS = 256,
  IXSI_SORT_BITS = 10, /* Of a digit, at most. */
  IXSI_SCAN_DIGITS = 8 /* In a block of the scan. */
};

/* One pass. The pairs are cut into tiles, one for each block. */
typedef struct ixsi_sort_pass {
  ixsi_keys keys;
  bool packs;      /* The first pass makes the pairs from the keys. */
  bool is_scanned; /* If not, there are so few tiles that each block adds up the counts itself. */
  uint32_t shift, digits;
  uint32_t tiles, tile_size;
  uint64_t *from, *to;
  uint32_t *counts; /* [tiles + 1][digits]; the scan leaves the totals in the last row. */
} ixsi_sort_pass;

#ifdef __cplusplus
extern "C" {
#endif
extern const ixsi_kernel ixsi_count_kernel, ixsi_scan_kernel, ixsi_grouping_kernel;
extern const ixsi_kernel ixsi_move_kernels[3]; /* Each with tiles twice as large. */
#ifdef __cplusplus
}
#endif

#endif
