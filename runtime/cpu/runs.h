/* Walks a reduction's groups in order, and finds the terms of each.
 *
 * Neither number ever steps back, so ids or offsets that are out of order cannot make the work quadratic.
 */
#ifndef IXSI_CPU_RUNS_H
#define IXSI_CPU_RUNS_H

#include "../ids.h"

typedef struct ixsi_runs {
  const ixsi_groups *groups;
  int64_t group, first, end;
  int64_t window; /* A multiple of 4 that most groups are shorter than. */
} ixsi_runs;

/* Starts just before the last group with `weight * group + first` at or below `point`, or an earlier one with
 * only empty groups in between. */
static inline ixsi_runs ixsi_runs_around(const ixsi_groups *groups, int64_t weight, int64_t point) {
  ixsi_runs runs = {.groups = groups, .window = 4};
  if (groups->terms / groups->count < 128) runs.window += 2 * groups->terms / groups->count / 4 * 4;
  const bool has_ids = groups->ids.dtype;
  int64_t low = 0, high = !point ? 0 : has_ids ? groups->terms : groups->count;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    const int64_t other = has_ids ? weight * ixsi_clamp(ixsi_id_at(&groups->ids, middle), 0, groups->count)
                                  : ixsi_offset_of(groups, middle);
    if (middle + other > point) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  const int64_t group = !low      ? 0
                        : has_ids ? ixsi_clamp(ixsi_id_at(&groups->ids, low - 1), 0, groups->count)
                                  : low - 1;
  runs.group = group - 1;
  runs.end = has_ids ? ixsi_first_above(&groups->ids, 0, group ? low : groups->terms, group - 1)
                     : ixsi_offset_of(groups, group);
  return runs;
}

/* How many of `window` ids, 4 or 8 bytes apart, have `id` as their first word. It has no branch on the ids,
 * since the lengths of groups cannot be predicted. */
IXSI_INLINE int64_t ixsi_count_ids(ixsi_address from, int64_t stride, int64_t window, int32_t id) {
  typedef int32_t words __attribute__((vector_size(16), aligned(4)));
  words counts = {0};
  for (const words *at = (const words *)from; at < (const words *)(from + (uint64_t)(window * stride)); at++)
    counts -= *at == id;
  return counts[0] + counts[2] + (stride == 4 ? counts[1] + counts[3] : 0);
}

IXSI_INLINE int64_t ixsi_end_of_group(const ixsi_runs *runs) {
  const ixsi_ids ids = runs->groups->ids;
  const int64_t first = runs->first, window = runs->window, terms = runs->groups->terms;
  /* If the window ends on a later group that fits in a word, all of its ids do. */
  const bool is_packed = ids.stride == 4 || ids.stride == 8;
  const int64_t last = is_packed && first + window < terms ? ixsi_id_at(&ids, first + window) : -1;
  if (last <= runs->group || last > INT32_MAX) return ixsi_end_of_run(&ids, first, terms, runs->group);
  const ixsi_address from = ids.base + (uint64_t)(first * ids.stride);
  __builtin_prefetch((const void *)(from + 2048));
  __builtin_prefetch((const void *)(from + 2048 + 64));
  return first + ixsi_count_ids(from, ids.stride, window, (int32_t)runs->group);
}

IXSI_INLINE bool ixsi_next_run(ixsi_runs *runs) {
  const ixsi_groups *groups = runs->groups;
  runs->first = runs->end;
  if (++runs->group >= groups->count) return false;
  if (!groups->ids.dtype) {
    runs->end = ixsi_clamp(ixsi_id_at(&groups->offsets, runs->group + 1), runs->first, groups->terms);
    return true;
  }
  if (groups->skips_empty) {
    if (runs->first == groups->terms) return false;
    runs->group = ixsi_clamp(ixsi_id_at(&groups->ids, runs->first), runs->group, groups->count);
    if (runs->group == groups->count) return false;
  }
  runs->end = ixsi_end_of_group(runs);
  return true;
}

/* Passes over the empty groups that follow and lie before `point`. */
static inline void ixsi_skip_empty_runs(ixsi_runs *runs, int64_t weight, int64_t point) {
  const ixsi_groups *groups = runs->groups;
  if (!weight || !groups->ids.dtype) return;
  const int64_t next = runs->end < groups->terms ? ixsi_id_at(&groups->ids, runs->end) : groups->count;
  runs->group =
      ixsi_clamp(point - runs->end, runs->group + 1, ixsi_clamp(next, runs->group + 1, groups->count)) - 1;
}

#endif
