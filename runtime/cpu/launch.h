/* What a CPU kernel is told, and the kernels that a stage has. */
#ifndef IXSI_CPU_LAUNCH_H
#define IXSI_CPU_LAUNCH_H

#include "core/program.h"

/* Some terms of a group. */
typedef struct ixsi_span {
  int64_t group, first, length;
} ixsi_span;

enum { IXSI_MOST_TABLES = 4 };

/* One whose rows the turns of a loop read or write. */
typedef struct ixsi_table {
  ixsi_address base;
  int64_t stride, row_bytes;
} ixsi_table;

typedef struct ixsi_tables {
  const int64_t *rows; /* Of each turn. */
  bool fetches_near;
  int count;
  ixsi_table table[IXSI_MOST_TABLES];
} ixsi_tables;

/* A stage's loop nest, and the choices of caching.c. */
typedef struct ixsi_cpu_launch {
  int32_t lead;              /* How many rows, strips or terms ahead a kernel prefetches. */
  uint8_t store_mode;        /* See chunks.h. */
  bool is_dense;             /* The lanes of every input are adjacent. */
  bool splits_lines;         /* A row that is read may end in a line in which no chunk starts. */
  bool fetches_near;         /* Prefetches go to the first cache, and not the second. */
  bool touches_rows;         /* Rows that are folded in registers are touched first. */
  bool is_small;             /* The output is likely to be in cache, and needs no prefetch. */
  ixsi_span *latest;         /* In a kernel's own copy: what the search of each operand last found. */
  const ixsi_tables *tables; /* Of the fold in a loop. */
  ixsi_groups groups;
  ixsi_frame frame;
  ixsi_operand operand[IXSI_MAX_OPERANDS];
} ixsi_cpu_launch;

/* A stage uses only its first few operands, so only those are copied. */
static inline size_t ixsi_cpu_launch_bytes(int operands) {
  return offsetof(ixsi_cpu_launch, operand) + (size_t)operands * sizeof(ixsi_operand);
}

enum { IXSI_MOST_TAGS = 512 };

/* A partial result for each lane of a strip. The generator keeps strips short enough. */
typedef struct ixsi_state {
  _Alignas(64) uint64_t value[1024]; /* Holds the accumulator's type, packed. */
  int64_t tag[IXSI_MOST_TAGS];
} ixsi_state;

typedef struct ixsi_bin_loop {
  int64_t count, bins; /* Its steps, and how many bins each moves on. */
  const int64_t *step; /* For each operand. */
} ixsi_bin_loop;

typedef struct ixsi_leaf_pool {
  void *entries;
  uint32_t used;
} ixsi_leaf_pool;

/* The bins of a few lanes along loop 0, with one for each segment along loop 1. They are left empty again.
 *
 * Where leaves make no difference, a bin counts all of its terms. Otherwise the count's low byte is for the
 * open leaf, and the rest is 0 or one past the group's place in the pool of completed leaves. */
typedef struct ixsi_cpu_bins {
  void *bins;
  ixsi_leaf_pool *pool;
  int64_t lanes;
  ixsi_bin_loop loop[2]; /* Over the terms and the lanes, the inner one first. */
  uint32_t *listed;      /* If empty bins are skipped and many, the others are listed from here */
  uint32_t *listed_end;  /* up to here. */
} ixsi_cpu_bins;

typedef void ixsi_bins_kernel(const ixsi_cpu_launch *launch, const ixsi_address *start,
                              const ixsi_cpu_bins *bins);
typedef void ixsi_map_kernel(const ixsi_cpu_launch *launch, const ixsi_address *start, const int64_t *step,
                             int64_t rows, int64_t width);
typedef void ixsi_merge_kernel(int count, ixsi_state *state, const ixsi_state *next);

/* These fold one leaf of each of some groups, or store their results. `at` is in the first group. The groups
 * lie one after the other in the state, each from a whole chunk on. */
typedef void ixsi_groups_kernel(const ixsi_cpu_launch *launch, const ixsi_address *at, int count,
                                const ixsi_span *spans, int groups, ixsi_state *state);

typedef struct ixsi_cpu_program {
  ixsi_program base;
  int32_t strip; /* The most lanes that a kernel for strips takes. */

  /* Of a map, an audit or a row reduction. */
  ixsi_map_kernel *elements, *strips;

  /* Of a keyed reduction. */
  ixsi_groups_kernel *fold_elements, *finish_elements, *fold_strips, *fold_in_registers, *finish_strips;
  ixsi_merge_kernel *merge;
  int32_t value_size, tag_size; /* In bytes, of one lane's partial result. */
  bool has_one_default;         /* Every element of an empty group gets the same value. */

  /* Of one by unsorted ids. A formula that only overwrites has no bins, and their size is 0. */
  ixsi_bins_kernel *in_bins;
  const void *empty_bin;
  int32_t bin_size;
  bool is_associative;
} ixsi_cpu_program;

#endif
