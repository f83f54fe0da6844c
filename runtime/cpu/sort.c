/* The stable radix sort on the CPU, and the outputs of ixs_group. */
#include "schedules.h"

/* The counts, and a cache line for each digit's next write, stay in the nearest caches. */
enum { MOST_BITS = 11 };

static uint64_t *take_spare(const ixsi_keys *keys, ixsi_arena *arena) {
  return (uint64_t *)ixsi_take(arena, keys->count, 1, sizeof(uint64_t));
}

void ixsi_cpu_reserve_sort(const ixsi_keys *keys, ixsi_arena *arena) {
  take_spare(keys, arena);
}

static void pack(const ixsi_keys *restrict keys, uint64_t *restrict pairs) {
  const ixsi_ids ids = {keys->base, keys->stride[0], keys->dtype};
  for (uint32_t at = 0; at < keys->count; at++) {
    pairs[at] = keys->loops == 1 ? ixsi_pair(keys, ixsi_id_at(&ids, at), 0, 1, at) : ixsi_pair_at(keys, at);
  }
}

static void sort_by_digit(const uint64_t *restrict from, uint64_t *restrict to, uint32_t count, int shift,
                          int bits) {
  uint32_t next[1 << MOST_BITS];
  const uint32_t mask = (1U << bits) - 1;
  memset(next, 0, sizeof *next << bits);
  for (uint32_t at = 0; at < count; at++) next[from[at] >> shift & mask]++;
  for (uint32_t digit = 0, before = 0; digit <= mask; digit++) {
    before += next[digit];
    next[digit] = before - next[digit];
  }
  for (uint32_t at = 0; at < count; at++) to[next[from[at] >> shift & mask]++] = from[at];
}

ixs_status ixsi_cpu_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_address pairs,
                         ixsi_arena *arena) {
  (void)call;
  const ixsi_digits digits = ixsi_choose_digits(keys->groups, keys->count < 1024 ? 8 : MOST_BITS);
  uint64_t *buffer[2] = {(uint64_t *)pairs, take_spare(keys, arena)};
  pack(keys, buffer[digits.passes % 2]);
  for (int pass = 0, left = digits.passes; left > 0; pass++, left--) {
    sort_by_digit(buffer[left % 2], buffer[1 - left % 2], keys->count, 32 + pass * digits.bits, digits.bits);
  }
  return IXS_OK;
}

ixs_status ixsi_cpu_write_grouping(const ixsi_call *call, const ixsi_grouping *grouping) {
  (void)call;
  const ixsi_keys *keys = &grouping->keys;
  const ixsi_ids groups = ixsi_groups_of(grouping->pairs), ids = {keys->base, keys->stride[0], keys->dtype};
  int64_t end = 0;
  for (int64_t group = 0; group <= keys->groups; group++) {
    end = ixsi_end_of_run(&groups, end, keys->count, group - 1);
    ixsi_set_id(&grouping->offsets, group, end);
  }
  for (int64_t at = 0; at < keys->count; at++) {
    const uint32_t term = ixsi_term_at(grouping->pairs, at);
    ixsi_set_id(&grouping->order, at, term);
    if (at >= end && grouping->faults)
      ixsi_count_fault(grouping->faults, term, ixsi_id_at(&ids, term), keys->groups);
  }
  return IXS_OK;
}
