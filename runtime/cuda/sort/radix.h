/* The kernels of the GPU's sort. They are the same for every formula. */
#ifndef IXSI_CUDA_RADIX_H
#define IXSI_CUDA_RADIX_H

#include "core/sort.h"
#include "cuda/parameters.h"

enum {
  IXSI_SORT_THREADS = 256,
  IXSI_SORT_BITS = 10, /* Of a digit, at most. */
  IXSI_MOST_PASSES = (32 + IXSI_SORT_BITS - 1) / IXSI_SORT_BITS,
  IXSI_RANKED_PAIRS = 1024, /* Up to here, comparing all with all beats several passes. */
  IXSI_LARGEST_TILE = 32 * IXSI_SORT_THREADS,
  IXSI_SCAN_DIGITS = 8 /* In a block of the scan. */
};

/* How a pass gets its pairs. Each way has kernels of its own, which leaves the others their registers. */
typedef enum ixsi_reading {
  IXSI_BY_KEYS,    /* From the pass before, or from any keys. */
  IXSI_BY_LINE,    /* From `flat`, which has no batches. */
  IXSI_BY_BATCHES, /* From `flat`. */
  IXSI_READINGS
} ixsi_reading;

/* One pass. The pairs are cut into tiles, one for each block. */
typedef struct ixsi_sort_pass {
  ixsi_address gate; /* See ixsi_call. */
  ixsi_keys keys;
  ixsi_flat_keys flat;
  bool spreads_bad_ids; /* Those then get IXSI_BAD_GROUP, and a group in their own batch: */
  uint32_t spread;      /* that of these bits of their term. */
  ixsi_flat_array carried;
  int32_t carried_size; /* Unless 0, a pair gets an element of so many bytes in place of its term. */
  bool packs;           /* The first pass makes the pairs from the keys. */
  bool is_scanned;      /* If not, there are so few tiles that each block adds up the counts itself. */
  uint32_t shift, digits;
  uint32_t tiles, tile_size;
  uint64_t *from, *to;
  uint32_t *counts; /* [tiles + 1][digits]; the scan leaves the totals in the last row. */
} ixsi_sort_pass;

static inline uint32_t ixsi_pieces_to_count(const ixsi_sort_pass *pass) {
  return pass->tiles > 1 || pass->is_scanned ? pass->tiles : 0;
}

static inline uint32_t ixsi_pieces_to_scan(const ixsi_sort_pass *pass) {
  return pass->is_scanned ? pass->digits / IXSI_SCAN_DIGITS : 0;
}

typedef struct ixsi_sort_plan {
  int32_t passes;
  ixsi_sort_pass pass[IXSI_MOST_PASSES];
} ixsi_sort_plan;

/* Looks at the totals of a scanned pass. It closes the first gate if a digit has `crowded` pairs or more, and
 * otherwise the second. */
typedef struct ixsi_crowd_check {
  const uint32_t *totals;
  uint32_t digits, crowded;
  ixsi_address gates;
  ixsi_address earlier_gate; /* If that is closed, so are both. */
} ixsi_crowd_check;

#ifdef __cplusplus
extern "C" {
#endif
extern const ixsi_kernel ixsi_scan_kernel, ixsi_rank_kernel, ixsi_crowd_kernel, ixsi_grouping_kernel;
extern const ixsi_kernel ixsi_count_kernels[IXSI_READINGS];
extern const ixsi_kernel ixsi_move_kernels[3][IXSI_READINGS]; /* Each row has tiles twice as large. */
#ifdef __cplusplus
}
#endif

#endif
