/* The stable radix sort on the CPU, and the outputs of ixs_group. In each pass, every piece counts the digits
 * of its own pairs, and then moves them to where the counts of all put them. */
#include "cpu/schedules.h"

enum {
  MOST_BITS = 11, /* The counts, and a cache line for each digit's next write, stay in the nearest caches. */
  PAIRS_FOR_COUNTS =
      2048, /* A piece has at least this many, so that its counts are no larger than its ids. */
  MOST_PIECES = 64,
  PAIR_COST = 32 /* In bytes of a copy that take as long. */
};

typedef struct pass {
  const ixsi_keys *keys;
  bool packs; /* The first pass makes the pairs. */
  uint64_t *from, *to;
  uint32_t *counts; /* [pieces][digits] */
  int pieces, shift, bits;
  uint32_t count;   /* Of the pairs that it reads. */
  uint64_t dropped; /* It leaves out the groups from this on. */
} pass;

static int most_pieces(const ixsi_keys *keys) {
  return (int)ixsi_clamp(keys->count / PAIRS_FOR_COUNTS, 1, MOST_PIECES);
}

static uint64_t *take_room(const ixsi_keys *keys, ixsi_arena *arena, uint32_t **counts) {
  *counts = (uint32_t *)ixsi_take(arena, most_pieces(keys) > 1 ? most_pieces(keys) : 0, 1 << MOST_BITS,
                                  sizeof **counts);
  return (uint64_t *)ixsi_take(arena, keys->count, 1, sizeof(uint64_t));
}

void ixsi_cpu_reserve_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_arena *arena) {
  (void)call;
  uint32_t *counts = NULL;
  take_room(keys, arena, &counts);
}

static void count_piece(const void *work, int piece) {
  const pass p = *(const pass *)work;
  const ixsi_keys keys = *p.keys;
  const ixsi_ids ids = {keys.base, keys.stride[0], keys.dtype};
  const uint32_t mask = (1U << p.bits) - 1, end = (uint32_t)ixsi_piece_start(p.count, p.pieces, piece + 1);
  uint32_t *counts = p.counts + (piece << p.bits);
  memset(counts, 0, sizeof *counts << p.bits);
  for (uint32_t at = (uint32_t)ixsi_piece_start(p.count, p.pieces, piece); at < end; at++) {
    if (p.packs)
      p.from[at] = keys.loops == 1 ? ixsi_pair(&keys, ixsi_id_at(&ids, at), 0, 1, ixsi_lower_half(&keys, at))
                                   : ixsi_pair_at(&keys, at);
    if (p.from[at] >> 32 < p.dropped) counts[p.from[at] >> p.shift & mask]++;
  }
}

/* Gives the count of all. */
static uint32_t add_up(const pass *p) {
  uint32_t before = 0;
  for (int digit = 0; digit < 1 << p->bits; digit++) {
    for (int piece = 0; piece < p->pieces; piece++) {
      uint32_t *count = &p->counts[(piece << p->bits) + digit];
      before += *count;
      *count = before - *count;
    }
  }
  return before;
}

static void move_piece(const void *work, int piece) {
  const pass p = *(const pass *)work;
  const uint32_t mask = (1U << p.bits) - 1, end = (uint32_t)ixsi_piece_start(p.count, p.pieces, piece + 1);
  uint32_t *next = p.counts + (piece << p.bits);
  for (uint32_t at = (uint32_t)ixsi_piece_start(p.count, p.pieces, piece); at < end; at++) {
    const uint64_t pair = p.from[at];
    if (pair >> 32 >= p.dropped) continue;
    uint64_t *to = p.to + next[pair >> p.shift & mask]++;
    __builtin_prefetch((const void *)((uintptr_t)to + IXSI_CHUNK_BYTES), 1);
    *to = pair;
  }
}

ixs_status ixsi_cpu_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_address pairs,
                         ixsi_arena *arena) {
  const ixsi_digits digits = ixsi_choose_digits(keys->groups, keys->count < 1024 ? 8 : MOST_BITS);
  ixsi_sharing sharing = ixsi_share(call->ctx, (double)keys->count * PAIR_COST);
  sharing.pieces = (int)ixsi_clamp(sharing.threads, 1, most_pieces(keys));
  uint32_t lone_counts[1 << MOST_BITS];
  pass p = {.keys = keys,
            .pieces = sharing.pieces,
            .shift = 32,
            .bits = digits.bits,
            .count = keys->count,
            .dropped = (uint64_t)keys->groups + !keys->kept};
  uint64_t *buffer[2] = {(uint64_t *)pairs, take_room(keys, arena, &p.counts)};
  if (p.pieces == 1) p.counts = lone_counts;
  for (int left = digits.passes; left > 0; left--, p.shift += p.bits) {
    p.packs = left == digits.passes;
    p.from = buffer[left % 2];
    p.to = buffer[1 - left % 2];
    ixsi_run_pieces(call->ctx, sharing, count_piece, &p);
    const uint32_t kept = add_up(&p);
    ixsi_run_pieces(call->ctx, sharing, move_piece, &p);
    p.count = kept;
  }
  if (keys->kept) *keys->kept = p.count;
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
