/* What generated CPU kernels are made of.
 *
 * A formula works on a strip of lanes that lie side by side, so its loop is one that compilers vectorise.
 * Operands with other strides pass through a buffer. With a count of 1 all of that folds away.
 */
#ifndef IXSI_CPU_KERNELS_H
#define IXSI_CPU_KERNELS_H

#include "../elementary.h"
#include "../sort.h"

enum { IXSI_STRIP = 256 };

/* An output may be the very same view as an input, but lanes never touch each other. */
#ifdef __clang__
// NOLINTNEXTLINE(bugprone-macro-parentheses): `v` is declared here.
#define IXSI_EACH(v, count) for (int v = 0; (v) < (count); (v)++)
#else
#define IXSI_EACH(v, count) _Pragma("GCC ivdep") for (int v = 0; (v) < (count); (v)++)
#endif

/* A partial result for each lane of a strip. */
typedef struct ixsi_state {
  _Alignas(64) uint64_t value[IXSI_STRIP]; /* Holds the accumulator's type, packed. */
  int64_t tag[IXSI_STRIP];
} ixsi_state;

typedef void ixsi_map_kernel(const ixsi_launch *launch, const ixsi_address *at, int64_t rows, int64_t width);
typedef void ixsi_fold_kernel(const ixsi_launch *launch, const ixsi_address *at, int count, int64_t first,
                              int terms, ixsi_state *state);
typedef void ixsi_merge_kernel(int count, ixsi_state *state, const ixsi_state *next);
typedef void ixsi_finish_kernel(const ixsi_launch *launch, const ixsi_address *at, int count,
                                const ixsi_state *state, int64_t length);

extern const uint64_t ixsi_zeros[IXSI_STRIP];
void ixsi_pack(void *buffer, ixsi_address from, int64_t stride, int size, int count);
void ixsi_unpack(const void *buffer, ixsi_address to, int64_t stride, int size, int count);
void ixsi_count_fault(ixs_faults *faults, int64_t position, int64_t value, int64_t bound);

IXSI_INLINE const void *ixsi_read_strip(void *buffer, ixsi_address from, int64_t stride, int size, int count,
                                        bool wanted) {
  if (!wanted) return ixsi_zeros;
  if (count == 1 || stride == size) return (const void *)from;
  ixsi_pack(buffer, from, stride, size, count);
  return buffer;
}

IXSI_INLINE void *ixsi_open_strip(void *buffer, ixsi_address to, int64_t stride, int size, int count) {
  return count == 1 || stride == size ? (void *)to : buffer;
}

IXSI_INLINE void ixsi_close_strip(const void *buffer, ixsi_address to, int64_t stride, int size, int count) {
  if (count != 1 && stride != size) ixsi_unpack(buffer, to, stride, size, count);
}

typedef void ixsi_map_formula(const ixsi_launch *launch, const ixsi_address *at, int count);
typedef void ixsi_term_formula(const ixsi_launch *launch, const ixsi_address *at, int count, void *values,
                               int64_t *tags);
typedef void ixsi_merge_formula(int count, void *values, int64_t *tags, const void *next_values,
                                const int64_t *next_tags);

/* Runs the two innermost loops, `lanes` elements at a time. */
IXSI_INLINE void ixsi_map_rows(ixsi_map_formula *formula, int operands, int lanes, const ixsi_launch *launch,
                               const ixsi_address *start, int64_t rows, int64_t width) {
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t column = 0; column < width; column += lanes) {
      ixsi_address at[IXSI_MAX_OPERANDS];
      for (int k = 0; k < operands; k++) {
        at[k] =
            start[k] + (uint64_t)(row * launch->operand[k].stride[1] + column * launch->operand[k].stride[0]);
      }
      formula(launch, at, lanes == 1 || width - column > lanes ? lanes : (int)(width - column));
    }
  }
}

#define IXSI_MAP_KERNEL(name, formula, operands, lanes)                                                      \
  static void name(const ixsi_launch *restrict launch, const ixsi_address *at, int64_t rows,                 \
                   int64_t width) {                                                                          \
    ixsi_map_rows(formula, operands, lanes, launch, at, rows, width);                                        \
  }

#define IXSI_KERNEL(name)                                                                                    \
  { .function = (ixsi_function)(name) }

/* Folds one block of terms into `state`, in order. */
IXSI_INLINE void ixsi_fold_terms(ixsi_term_formula *formula, int operands, bool was_sorted,
                                 const ixsi_launch *launch, const ixsi_address *start, int count,
                                 int64_t first, int terms, ixsi_state *state) {
  for (int64_t position = first; position < first + terms; position++) {
    const int64_t term = was_sorted ? ixsi_term_at(launch->frame.groups.pairs, position) : position;
    ixsi_address at[IXSI_MAX_OPERANDS];
    for (int k = 0; k < operands; k++) at[k] = start[k] + (uint64_t)(term * launch->operand[k].term_stride);
    formula(launch, at, count, state->value, state->tag);
  }
}

/* The accumulators that a row reduction needs: the rest would hold the identity, and change nothing. */
IXSI_INLINE int ixsi_row_lanes(int64_t length) {
  int lanes = 1;
  while (lanes < IXSI_ROW_LANES && lanes < length) lanes *= 2;
  return lanes;
}

/* Folds a row into its accumulators, `step` terms at a time, and those in halves into the first. */
IXSI_INLINE void ixsi_fold_row(ixsi_term_formula *formula, ixsi_merge_formula *merge, int operands, int step,
                               const ixsi_launch *launch, const ixsi_address *start, void *values,
                               size_t size, int64_t *tags) {
  const int64_t length = launch->frame.extent[0];
  for (int64_t first = 0; first < length; first += step) {
    const size_t lane = (size_t)first % IXSI_ROW_LANES;
    ixsi_address at[IXSI_MAX_OPERANDS];
    for (int k = 0; k < operands; k++) at[k] = start[k] + (uint64_t)(first * launch->operand[k].stride[0]);
    const int count = step == 1 || length - first > step ? step : (int)(length - first);
    formula(launch, at, count, (char *)values + lane * size, tags + lane);
  }
  for (int half = ixsi_row_lanes(length) / 2; half; half /= 2) {
    merge(half, values, tags, (char *)values + (size_t)half * size, tags + half);
  }
}

#endif
