/* The loops of generated CPU kernels.
 *
 * A formula works on a strip: up to IXSI_STRIP_BYTES of one row, in chunks of `lanes` elements. With one
 * lane all the handling of chunks folds away. As it goes, it prefetches the strips at the addresses in
 * `ahead`, which its `find` function has worked out for a later row or term.
 */
#ifndef IXSI_CPU_KERNELS_H
#define IXSI_CPU_KERNELS_H

#include "../elementary.h"
#include "../sort.h"
#include "chunks.h"

#define IXSI_PRAGMA(text) _Pragma(#text)

/* An output may be the very same view as an input, but lanes never touch each other. */
#ifdef __clang__
// NOLINTNEXTLINE(bugprone-macro-parentheses): `v` is declared here.
#define IXSI_EACH(v, count) for (int v = 0; (v) < (count); (v)++)
#else
#define IXSI_EACH(v, count) IXSI_PRAGMA(GCC ivdep) for (int v = 0; (v) < (count); (v)++)
#endif

enum { IXSI_MOST_TAGS = 512 };

/* A partial result for each lane of a strip. The generator keeps strips short enough. */
typedef struct ixsi_state {
  _Alignas(64) uint64_t value[1024]; /* Holds the accumulator's type, packed. */
  int64_t tag[IXSI_MOST_TAGS];
} ixsi_state;

typedef void ixsi_map_kernel(const ixsi_launch *launch, const ixsi_address *at, int64_t rows, int64_t width);
typedef void ixsi_fold_kernel(const ixsi_launch *launch, const ixsi_address *at, int count, int64_t first,
                              int terms, ixsi_state *state);
typedef void ixsi_merge_kernel(int count, ixsi_state *state, const ixsi_state *next);
typedef void ixsi_finish_kernel(const ixsi_launch *launch, const ixsi_address *at, int count,
                                const ixsi_state *state, int64_t length);

#define IXSI_KERNEL(name)                                                                                    \
  { .function = (ixsi_function)(name) }

void ixsi_count_fault(ixs_faults *faults, int64_t position, int64_t value, int64_t bound);

/* Memory that is there, since prefetching any other is slow. */
IXSI_INLINE ixsi_address ixsi_to_prefetch(const ixsi_operand *operand, bool wanted, ixsi_address from) {
  return wanted & operand->is_streamed ? from : (uintptr_t)ixsi_zeros;
}

IXSI_INLINE void ixsi_prefetch(const ixsi_address *ahead, int k, int64_t byte) {
  if (ahead) __builtin_prefetch((const void *)(ahead[k] + (uint64_t)byte));
}

typedef void ixsi_find_formula(const ixsi_launch *launch, const ixsi_address *at, ixsi_address *ahead);
typedef void ixsi_map_formula(const ixsi_launch *launch, const ixsi_address *at, const ixsi_address *ahead,
                              int lanes, int count);
typedef void ixsi_term_formula(const ixsi_launch *launch, const ixsi_address *at, const ixsi_address *ahead,
                               int lanes, int count, void *values, int64_t *tags);
typedef void ixsi_merge_formula(int count, void *values, int64_t *tags, const void *next_values,
                                const int64_t *next_tags);

IXSI_INLINE void ixsi_move_to(const ixsi_launch *launch, int operands, const ixsi_address *start, int64_t row,
                              int64_t column, ixsi_address *at) {
  IXSI_PRAGMA(GCC unroll 24)
  for (int k = 0; k < operands; k++)
    at[k] = start[k] + (uint64_t)(row * launch->operand[k].stride[1] + column * launch->operand[k].stride[0]);
}

/* These two run the two innermost loops. */
IXSI_INLINE void ixsi_map_elements(ixsi_map_formula *formula, int operands, const ixsi_launch *launch,
                                   const ixsi_address *start, int64_t rows, int64_t width) {
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t column = 0; column < width; column++) {
      ixsi_address at[IXSI_MAX_OPERANDS];
      ixsi_move_to(launch, operands, start, row, column, at);
      formula(launch, at, NULL, 1, 1);
    }
  }
}

IXSI_INLINE void ixsi_map_strips(ixsi_map_formula *formula, ixsi_find_formula *find, int operands, int lanes,
                                 int strip, const ixsi_launch *launch, const ixsi_address *start,
                                 int64_t rows, int64_t width) {
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t column = 0; column < width; column += strip) {
      ixsi_address at[IXSI_MAX_OPERANDS], ahead[IXSI_MAX_OPERANDS];
      const bool is_last = width - column <= strip;
      const int64_t later_row = row + (is_last ? launch->frame.lead : 0);
      ixsi_move_to(launch, operands, start, later_row < rows ? later_row : row, is_last ? 0 : column + strip,
                   at);
      find(launch, at, ahead);
      ixsi_move_to(launch, operands, start, row, column, at);
      formula(launch, at, ahead, lanes, is_last ? (int)(width - column) : strip);
    }
  }
}

IXSI_INLINE void ixsi_move_to_term(const ixsi_launch *launch, int operands, bool was_sorted,
                                   const ixsi_address *start, int64_t position, ixsi_address *at) {
  const int64_t term = was_sorted ? ixsi_term_at(launch->frame.groups.pairs, position) : position;
  IXSI_PRAGMA(GCC unroll 24)
  for (int k = 0; k < operands; k++) at[k] = start[k] + (uint64_t)(term * launch->operand[k].term_stride);
}

/* Folds one block of terms, in order. It prefetches past the block's end: the next group's terms follow. */
IXSI_INLINE void ixsi_fold_terms(ixsi_term_formula *formula, ixsi_find_formula *find, int operands,
                                 bool was_sorted, int lanes, const ixsi_launch *launch,
                                 const ixsi_address *start, int count, int64_t first, int terms, void *values,
                                 int64_t *tags) {
  const int64_t lead =
      first + terms + launch->frame.lead <= launch->frame.groups.terms ? launch->frame.lead : 0;
  for (int64_t position = first; position < first + terms; position++) {
    ixsi_address at[IXSI_MAX_OPERANDS], ahead[IXSI_MAX_OPERANDS];
    if (find) {
      ixsi_move_to_term(launch, operands, was_sorted, start, position + lead, at);
      find(launch, at, ahead);
    }
    ixsi_move_to_term(launch, operands, was_sorted, start, position, at);
    formula(launch, at, find ? ahead : NULL, lanes, count, values, tags);
  }
}

/* The accumulators that a row reduction needs: the rest would hold the identity, and change nothing. */
IXSI_INLINE int ixsi_row_lanes(int64_t length) {
  int lanes = 1;
  while (lanes < IXSI_ROW_LANES && lanes < length) lanes *= 2;
  return lanes;
}

/* Folds a row into its accumulators, and those in halves into the first. */
IXSI_INLINE void ixsi_fold_row(ixsi_term_formula *formula, ixsi_merge_formula *merge, int operands, int lanes,
                               const ixsi_launch *launch, const ixsi_address *start,
                               const ixsi_address *ahead, void *values, size_t size, int64_t *tags) {
  const int64_t length = launch->frame.extent[0];
  const int step = lanes > 1 ? IXSI_ROW_LANES : 1;
  for (int64_t first = 0; first < length; first += step) {
    const size_t lane = (size_t)first % IXSI_ROW_LANES;
    ixsi_address at[IXSI_MAX_OPERANDS], later[IXSI_MAX_OPERANDS];
    ixsi_move_to(launch, operands, start, 0, first, at);
    if (lanes > 1) ixsi_move_to(launch, operands, ahead, 0, first, later);
    const int count = step == 1 || length - first > step ? step : (int)(length - first);
    formula(launch, at, lanes > 1 ? later : NULL, lanes, count, (char *)values + lane * size, tags + lane);
  }
  for (int half = ixsi_row_lanes(length) / 2; half; half /= 2) {
    merge(half, values, tags, (char *)values + (size_t)half * size, tags + half);
  }
}

#endif
