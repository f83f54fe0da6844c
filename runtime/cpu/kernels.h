/* The loops of generated CPU kernels.
 *
 * A formula works on a strip: up to IXSI_STRIP_BYTES of one row, in chunks of `lanes` elements. With one
 * lane all the handling of chunks folds away. Its `find` function works out what the lanes share. As the
 * lanes run, they prefetch the strip of a later row or term.
 */
#ifndef IXSI_CPU_KERNELS_H
#define IXSI_CPU_KERNELS_H

#include "core/sort.h"
#include "cpu/prefetch.h"
#include "math/elementary.h"

/* An output may be the very same view as an input, but lanes never touch each other. */
#ifdef __clang__
// NOLINTNEXTLINE(bugprone-macro-parentheses): `v` is declared here.
#define IXSI_EACH(v, count) for (int v = 0; (v) < (count); (v)++)
#else
#define IXSI_EACH(v, count) IXSI_PRAGMA(GCC ivdep) for (int v = 0; (v) < (count); (v)++)
#endif

/* What a formula may take for granted. The fewer instructions a row takes, the more rows a CPU can wait for
 * at once. */
enum {
  IXSI_ANY_ROWS,
  IXSI_DENSE_ROWS,   /* The lanes of every operand are adjacent, and the output is cached. */
  IXSI_STREAMED_ROWS /* They are adjacent and fill whole chunks, and the output is streamed. */
};

IXSI_INLINE int ixsi_store_mode_of(const ixsi_cpu_launch *launch, int form, int lanes) {
  if (form == IXSI_ANY_ROWS && lanes > 1) return launch->store_mode;
  return form == IXSI_STREAMED_ROWS ? IXSI_STREAMED : IXSI_CACHED;
}

/* The segment that holds a term, with its terms from that one on; or -1, with none. */
ixsi_span ixsi_segment_around(ixsi_ids offsets, int64_t segments, int64_t term, int64_t guess);

void ixsi_count_fault(ixs_faults *faults, int64_t position, int64_t value, int64_t bound);

/* As ixsi_segment_of. Terms mostly come in order, so the segment of the one before is tried first. */
IXSI_INLINE int64_t ixsi_cpu_segment_of(const ixsi_cpu_launch *launch, int operand, int64_t segments,
                                        int64_t term, bool wanted) {
  const ixsi_operand *offsets = &launch->operand[operand];
  if (!launch->latest || !wanted) return ixsi_segment_of(offsets, segments, term, wanted);
  ixsi_span *latest = &launch->latest[operand];
  if (__builtin_expect((uint64_t)(term - latest->first) >= (uint64_t)latest->length, 0))
    *latest = ixsi_segment_around((ixsi_ids){offsets->base, offsets->index_stride[0], offsets->dtype},
                                  segments, term, latest->group + 1);
  return latest->group;
}

typedef void ixsi_term_formula(const ixsi_cpu_launch *launch, const ixsi_address *at,
                               const ixsi_address *later, int lanes, int count, void *values, int64_t *tags);
typedef void ixsi_settle_formula(const ixsi_cpu_launch *launch, ixsi_address *at);
typedef void ixsi_term_touch(const ixsi_cpu_launch *launch, const ixsi_address *at);
typedef void ixsi_merge_formula(int count, void *values, int64_t *tags, const void *next_values,
                                const int64_t *next_tags);

IXSI_INLINE void ixsi_move(int operands, const ixsi_address *from, const int64_t *step, int64_t steps,
                           ixsi_address *to) {
  IXSI_PRAGMA(GCC unroll 24)
  for (int k = 0; k < operands; k++) to[k] = from[k] + (uint64_t)(steps * step[k]);
}

IXSI_INLINE void ixsi_move_lanes(const ixsi_cpu_launch *launch, int operands, const ixsi_address *from,
                                 int64_t lanes, ixsi_address *to) {
  IXSI_PRAGMA(GCC unroll 24)
  for (int k = 0; k < operands; k++) to[k] = from[k] + (uint64_t)(lanes * launch->operand[k].stride[0]);
}

/* `still` has a bit for each operand that stays in its place, and so needs no register for a step. */
IXSI_INLINE void ixsi_hold_still(int operands, uint32_t still, const ixsi_address *start, ixsi_address *at) {
  IXSI_PRAGMA(GCC unroll 24)
  for (int k = 0; k < operands; k++)
    if (still >> k & 1) at[k] = start[k];
}

/* The stores might change the launch, for all that the compiler knows. They cannot change a copy. */
#define IXSI_ELEMENTS_KERNEL(kernel, name, operands, still)                                                  \
  void kernel(const ixsi_cpu_launch *given, const ixsi_address *start, const int64_t *step, int64_t rows,    \
              int64_t width) {                                                                               \
    ixsi_cpu_launch launch;                                                                                  \
    memcpy(&launch, given, ixsi_cpu_launch_bytes(operands));                                                 \
    ixsi_span latest[operands] = {{0}};                                                                      \
    launch.latest = latest;                                                                                  \
    for (int64_t row = 0; row < rows; row++) {                                                               \
      ixsi_address first[operands], at[operands];                                                            \
      ixsi_move(operands, start, step, row, first);                                                          \
      ixsi_move(operands, start, step, row, at);                                                             \
      for (int64_t column = 0; column < width; column++) {                                                   \
        name(&launch, at);                                                                                   \
        ixsi_move_lanes(&launch, operands, at, 1, at);                                                       \
        ixsi_hold_still(operands, still, first, at);                                                         \
      }                                                                                                      \
    }                                                                                                        \
  }

/* Rows are found in batches, and wait in a ring. The loop that finds them touches each one's first line, and
 * is so short that the CPU can look up the pages of many at once. */
enum { IXSI_MOST_LEAD = 32, IXSI_ROW_BATCH = 32, IXSI_ROW_RING = 64 };

IXSI_INLINE int ixsi_form_of(const ixsi_cpu_launch *launch, int lanes, int64_t width) {
  if (!launch->is_dense) return IXSI_ANY_ROWS;
  if (launch->store_mode == IXSI_CACHED) return IXSI_DENSE_ROWS;
  return launch->store_mode == IXSI_STREAMED && width % lanes == 0 ? IXSI_STREAMED_ROWS : IXSI_ANY_ROWS;
}

/* Only a gather waits for its rows, so only a gather gets a loop for each form, unless it decodes. */
#define IXSI_STRIPS_KERNEL(name, operands, lanes, is_gather)                                                 \
  __attribute__((noinline)) static void name##_find_rows(                                                    \
      const ixsi_cpu_launch *restrict launch, const ixsi_address *start, const int64_t *restrict step,       \
      int64_t first, int64_t count, name##_row *restrict rows) {                                             \
    ixsi_address at[operands];                                                                               \
    ixsi_move(operands, start, step, first, at);                                                             \
    for (int64_t row = 0; row < count; row++) {                                                              \
      name##_find(launch, at, &rows[row]);                                                                   \
      name##_touch(launch, &rows[row]);                                                                      \
      ixsi_move(operands, at, step, 1, at);                                                                  \
    }                                                                                                        \
  }                                                                                                          \
  IXSI_INLINE void name##_rows(const ixsi_cpu_launch *restrict launch, const name##_row *ring, int64_t row,  \
                               int64_t end, int64_t found, int form, int width) {                            \
    for (const int64_t lead = launch->lead; row < end; row++) {                                              \
      const uint64_t later = (uint64_t)(row + lead < found ? row + lead : row);                              \
      name##_lanes(launch, &ring[(uint64_t)row % IXSI_ROW_RING], &ring[later % IXSI_ROW_RING], form, lanes,  \
                   width);                                                                                   \
    }                                                                                                        \
  }                                                                                                          \
  static void name##_strips(const ixsi_cpu_launch *restrict launch, const ixsi_address *start,               \
                            const int64_t *step, int64_t rows, int64_t width) {                              \
    name##_row ring[IXSI_ROW_RING];                                                                          \
    const int form = (is_gather) ? ixsi_form_of(launch, lanes, width) : IXSI_ANY_ROWS;                       \
    for (int64_t row = 0, found = 0, end = 0; row < rows; row = end) {                                       \
      const int64_t count = rows - found < IXSI_ROW_BATCH ? rows - found : IXSI_ROW_BATCH;                   \
      name##_find_rows(launch, start, step, found, count, ring + (uint64_t)found % IXSI_ROW_RING);           \
      found += count;                                                                                        \
      end = found == rows ? rows : found - launch->lead;                                                     \
      if (form == IXSI_STREAMED_ROWS) {                                                                      \
        name##_rows(launch, ring, row, end, found, IXSI_STREAMED_ROWS, (int)width);                          \
      } else if (form == IXSI_DENSE_ROWS) {                                                                  \
        name##_rows(launch, ring, row, end, found, IXSI_DENSE_ROWS, (int)width);                             \
      } else {                                                                                               \
        name##_rows(launch, ring, row, end, found, IXSI_ANY_ROWS, (int)width);                               \
      }                                                                                                      \
    }                                                                                                        \
  }

IXSI_INLINE void ixsi_move_to_term(const ixsi_cpu_launch *launch, int operands, bool was_sorted,
                                   const ixsi_address *start, int64_t position, ixsi_address *at) {
  const int64_t term = was_sorted ? ixsi_term_at(launch->groups.pairs, position) : position;
  IXSI_PRAGMA(GCC unroll 24)
  for (int k = 0; k < operands; k++) at[k] = start[k] + (uint64_t)(term * launch->operand[k].term_stride);
}

IXSI_INLINE void ixsi_move_to_group(const ixsi_cpu_launch *launch, int operands, const ixsi_address *from,
                                    const ixsi_span *spans, int number, ixsi_address *to) {
  const int64_t steps = spans[number].group - spans[0].group;
  IXSI_PRAGMA(GCC unroll 24)
  for (int k = 0; k < operands; k++)
    to[k] = from[k] + (uint64_t)(steps * launch->operand[k].stride[launch->frame.columns]);
}

/* The first lane of a group in a state. */
IXSI_INLINE int ixsi_lane_of(int number, int lanes, int count) {
  return number * ((count + lanes - 1) & -lanes);
}

/* A long row of a table fills the reorder buffer, so each one's page would be looked up alone. This touches a
 * batch of them now and then. */
IXSI_INLINE void ixsi_touch_terms(ixsi_term_touch *touch, int operands, bool was_sorted,
                                  const ixsi_cpu_launch *launch, const ixsi_address *start,
                                  int64_t position) {
  const int64_t first = position + IXSI_ROW_BATCH, end = first + IXSI_ROW_BATCH;
  if (position % IXSI_ROW_BATCH || end > launch->groups.readable_terms) return;
  IXSI_PRAGMA(GCC unroll 1)
  for (position = first; position < end; position++) {
    ixsi_address at[IXSI_MAX_OPERANDS];
    ixsi_move_to_term(launch, operands, was_sorted, start, position, at);
    touch(launch, at);
  }
}

/* Folds one leaf of terms, in order. It prefetches past the leaf's end: the next group's terms follow. */
IXSI_INLINE void ixsi_fold_terms(ixsi_settle_formula *settle, ixsi_term_formula *formula,
                                 ixsi_term_touch *touch, bool touches, bool prefetches, int operands,
                                 uint32_t still, bool was_sorted, int lanes, const ixsi_cpu_launch *launch,
                                 const ixsi_address *group, int count, const ixsi_span *span, void *values,
                                 int64_t *tags) {
  if (span->length <= 0) return;
  ixsi_address start[IXSI_MAX_OPERANDS];
  ixsi_move_lanes(launch, operands, group, 0, start);
  settle(launch, start);
  const int64_t end = span->first + span->length;
  const int64_t lead = end + launch->lead <= launch->groups.readable_terms ? launch->lead : 0;
  for (int64_t position = span->first; position < end; position++) {
    ixsi_address at[IXSI_MAX_OPERANDS], later[IXSI_MAX_OPERANDS];
    ixsi_move_to_term(launch, operands, was_sorted, start, position + lead, later);
    ixsi_move_to_term(launch, operands, was_sorted, start, position, at);
    ixsi_hold_still(operands, still, start, later);
    ixsi_hold_still(operands, still, start, at);
    formula(launch, at, prefetches ? later : NULL, lanes, count, values, tags);
    if (touches) ixsi_touch_terms(touch, operands, was_sorted, launch, start, position + lead);
  }
}

/* For single elements in order, where a prefetch for each term would cost more than the term. */
IXSI_INLINE void ixsi_prefetch_terms(const ixsi_cpu_launch *launch, int operands, const ixsi_address *start,
                                     int64_t first) {
  ixsi_address at[IXSI_MAX_OPERANDS];
  ixsi_move_to_term(launch, operands, false, start, first + 1024, at);
  for (int k = 1; k < operands; k++)
    if (launch->operand[k].size) __builtin_prefetch((const void *)at[k]);
}

enum { IXSI_INTERLEAVED = 4, IXSI_FEW_TERMS = 4 };

/* The length of the longest of IXSI_INTERLEAVED groups, or -1 if the last has not that many terms from its
 * start on. */
IXSI_INLINE int64_t ixsi_steps_interleaved(const ixsi_cpu_launch *launch, const ixsi_span *spans) {
  int64_t steps = 0;
  for (int k = 0; k < IXSI_INTERLEAVED; k++) steps = spans[k].length > steps ? spans[k].length : steps;
  return spans[IXSI_INTERLEAVED - 1].first + steps <= launch->groups.readable_terms ? steps : -1;
}

/* The accumulators that a row reduction needs: the rest would hold the identity, and change nothing. */
IXSI_INLINE int ixsi_row_accumulators(int64_t length) {
  if (length >= IXSI_ROW_ACCUMULATORS) return IXSI_ROW_ACCUMULATORS;
  return length > 1 ? 2 << (31 - __builtin_clz((unsigned)length - 1)) : 1;
}

IXSI_INLINE void ixsi_fold_half(ixsi_merge_formula *merge, int64_t length, char *values, size_t size,
                                int64_t *tags, int half) {
  const int lanes = half < 8 ? 1 : (int)ixsi_clamp(IXSI_CHUNK_BYTES / (int)size, 1, half);
  if (half >= length) return;
  IXSI_PRAGMA(GCC unroll 8)
  for (int low = 0; low < half; low += lanes)
    merge(lanes, values + (size_t)low * size, tags + low, values + (size_t)(low + half) * size,
          tags + low + half);
}

/* With no loops left, the results of one step reach the next in registers. */
IXSI_INLINE void ixsi_fold_in_halves(ixsi_merge_formula *merge, int64_t length, void *values, size_t size,
                                     int64_t *tags) {
  _Static_assert(IXSI_ROW_ACCUMULATORS == 128, "Each half has a line here.");
  ixsi_fold_half(merge, length, values, size, tags, 64);
  ixsi_fold_half(merge, length, values, size, tags, 32);
  ixsi_fold_half(merge, length, values, size, tags, 16);
  ixsi_fold_half(merge, length, values, size, tags, 8);
  ixsi_fold_half(merge, length, values, size, tags, 4);
  ixsi_fold_half(merge, length, values, size, tags, 2);
  ixsi_fold_half(merge, length, values, size, tags, 1);
}

/* Folds a row into its accumulators, and those in halves into the first. */
IXSI_INLINE void ixsi_fold_row(ixsi_term_formula *formula, ixsi_merge_formula *merge, int operands, int lanes,
                               const ixsi_cpu_launch *launch, const ixsi_address *start,
                               const ixsi_address *ahead, int64_t length, void *values, size_t size,
                               int64_t *tags) {
  const int step = lanes > 1 ? IXSI_ROW_ACCUMULATORS : 1;
  for (int64_t first = 0; first < length; first += step) {
    const size_t lane = (size_t)first % IXSI_ROW_ACCUMULATORS;
    ixsi_address at[IXSI_MAX_OPERANDS], later[IXSI_MAX_OPERANDS];
    ixsi_move_lanes(launch, operands, start, first, at);
    ixsi_move_lanes(launch, operands, ahead, first, later);
    const int count = step == 1 || length - first > step ? step : (int)(length - first);
    formula(launch, at, lanes > 1 ? later : NULL, lanes, count, (char *)values + lane * size, tags + lane);
  }
  ixsi_fold_in_halves(merge, length, values, size, tags);
}

#endif
