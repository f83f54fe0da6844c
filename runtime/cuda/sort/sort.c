#include "cuda/sort/sort.h"

enum {
  PLAIN_SHARED = 48 << 10,
  LEAST_BITS = 3 /* The scan takes eight digits at once. */
};

static int64_t tile_of(const ixsi_kernel *mover) {
  return (int64_t)mover->threads * mover->units;
}

int64_t ixsi_cuda_sort_room(const ixsi_kernel *mover) {
  return tile_of(mover) * (int64_t)sizeof(uint64_t) + (int64_t)(sizeof(uint32_t) << IXSI_SORT_BITS);
}

static const ixsi_kernel *choose_mover(const ixsi_call *call, int64_t count, int64_t most_shared) {
  const int64_t busy = ixsi_per_gpu(call, call->arch->tuning->busy_pairs);
  if (count / 2 >= busy && ixsi_cuda_sort_room(ixsi_move_kernels[2]) <= most_shared)
    return ixsi_move_kernels[2];
  /* A lone tile needs no counting kernel, which is worth the larger tile. */
  const bool is_lone = count > tile_of(ixsi_move_kernels[0]) && count <= tile_of(ixsi_move_kernels[1]);
  return ixsi_move_kernels[count >= busy || is_lone];
}

static ixsi_sort_plan plan_passes(const ixsi_call *call, const ixsi_keys *keys, const ixsi_buckets *buckets,
                                  const ixsi_kernel *mover, ixsi_address pairs, ixsi_arena *arena) {
  const ixsi_digits digits = buckets->digits;
  const uint32_t bits = (uint32_t)digits.bits;
  ixsi_sort_pass pass = {.gate = call->gate,
                         .keys = *keys,
                         .flat = ixsi_flatten_keys(keys),
                         .spreads_bad_ids = buckets->is_flat,
                         .carried = buckets->carried,
                         .carried_size = buckets->carried_size,
                         .spread = UINT32_MAX >> 1 >> __builtin_clz(keys->segments | 1),
                         .shift = (uint32_t)buckets->shift,
                         .digits = 1U << bits,
                         .tile_size = (uint32_t)tile_of(mover),
                         .tiles = (uint32_t)ixsi_ceil_div(keys->count, tile_of(mover))};
  if (!ixsi_cuda_may_drop(keys)) pass.keys.kept = NULL;
  if (buckets->by_columns) pass.flat.inner_step = keys->segments, pass.flat.segment_step = 1;
  pass.is_scanned = pass.tiles > call->arch->tuning->unscanned_tiles || buckets->crowded;
  pass.counts = (uint32_t *)ixsi_take(arena, pass.tiles + 1, pass.digits, 4);
  const ixsi_address spare = ixsi_take(arena, keys->count, 1, sizeof(uint64_t));

  ixsi_sort_plan plan = {.passes = keys->count ? digits.passes : 0};
  for (int number = 0; number < plan.passes; number++, pass.shift += bits) {
    pass.packs = !number;
    pass.from = pass.to;
    pass.to = (uint64_t *)((plan.passes - number) % 2 ? pairs : spare);
    plan.pass[number] = pass;
  }
  return plan;
}

/* A full sort has a bucket for each group. */
static ixsi_buckets by_groups(const ixsi_keys *keys) {
  const ixsi_digits digits = ixsi_choose_digits(keys->groups, IXSI_SORT_BITS);
  return (ixsi_buckets){.digits = {digits.passes, (int)ixsi_clamp(digits.bits, LEAST_BITS, IXSI_SORT_BITS)}};
}

ixsi_digits ixsi_bucket_digits(int bits) {
  return (ixsi_digits){(int)ixsi_ceil_div(bits ? bits : 1, IXSI_SORT_BITS),
                       (int)ixsi_clamp(bits, LEAST_BITS, IXSI_SORT_BITS)};
}

ixsi_sort_plan ixsi_cuda_plan_sort(const ixsi_call *call, const ixsi_keys *keys, const ixsi_kernel *mover,
                                   ixsi_address pairs, ixsi_arena *arena) {
  const ixsi_buckets buckets = by_groups(keys);
  return plan_passes(call, keys, &buckets, mover, pairs, arena);
}

void ixsi_cuda_reserve_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_arena *arena) {
  /* Larger tiles need less. */
  ixsi_cuda_plan_sort(call, keys, choose_mover(call, keys->count, PLAIN_SHARED), 0, arena);
}

void ixsi_cuda_reserve_buckets(const ixsi_call *call, uint32_t terms, ixsi_arena *arena) {
  ixsi_cuda_reserve_sort(call, &(ixsi_keys){.count = terms, .groups = (1 << IXSI_SORT_BITS) - 1}, arena);
}

static ixsi_reading reading_of(const ixsi_sort_pass *pass) {
  if (!pass->packs || !pass->flat.dtype) return IXSI_BY_KEYS;
  return pass->keys.loops > 1 ? IXSI_BY_BATCHES : pass->spreads_bad_ids ? IXSI_BY_LINE : IXSI_BY_KEYS;
}

ixs_status ixsi_cuda_sort_into_buckets(const ixsi_call *call, const ixsi_keys *keys,
                                       const ixsi_buckets *buckets, ixsi_address pairs, ixsi_arena arena) {
  const ixsi_kernel *mover = choose_mover(call, keys->count, call->arch->tuning->shared_bytes);
  ixsi_sort_plan plan = plan_passes(call, keys, buckets, mover, pairs, &arena);
  for (ixsi_sort_pass *pass = plan.pass; pass < plan.pass + plan.passes; pass++) {
    const ixsi_reading how = reading_of(pass);
    if (buckets->crowded && !pass->packs) pass->gate = buckets->gates;
    /* Each block of a launch that is called off still takes time. */
    const int64_t most = pass->gate ? ixsi_per_gpu(call, call->arch->tuning->gated_count_blocks) : INT32_MAX;
    IXSI_TRY(ixsi_launch_kernel(call, &ixsi_count_kernels[how],
                                ixsi_clamp(ixsi_pieces_to_count(pass), 0, most), 0, pass));
    IXSI_TRY(ixsi_launch_kernel(call, &ixsi_scan_kernel, ixsi_pieces_to_scan(pass), 0, pass));
    if (buckets->crowded && pass->packs) {
      const ixsi_crowd_check check = {pass->counts + (size_t)pass->tiles * pass->digits, pass->digits,
                                      buckets->crowded, buckets->gates, call->gate};
      IXSI_TRY(ixsi_launch_kernel(call, &ixsi_crowd_kernel, 1, 0, &check));
      pass->gate = buckets->gates;
    }
    IXSI_TRY(ixsi_launch_kernel(call, &mover[how], pass->tiles, ixsi_cuda_sort_room(mover), pass));
  }
  return IXS_OK;
}

ixs_status ixsi_cuda_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_address pairs,
                          ixsi_arena *arena) {
  const ixsi_buckets buckets = by_groups(keys);
  if (keys->count > IXSI_RANKED_PAIRS || buckets.digits.passes == 1)
    return ixsi_cuda_sort_into_buckets(call, keys, &buckets, pairs, *arena);
  const ixsi_sort_pass pass = {.gate = call->gate, .keys = *keys, .to = (uint64_t *)pairs};
  return ixsi_launch_kernel(call, &ixsi_rank_kernel, ixsi_ceil_div(keys->count, IXSI_SORT_THREADS / 32), 0,
                            &pass);
}

ixs_status ixsi_cuda_write_grouping(const ixsi_call *call, const ixsi_grouping *grouping) {
  const ixsi_keys *keys = &grouping->keys;
  const int64_t threads = keys->count > keys->groups ? keys->count : (int64_t)keys->groups + 1;
  return ixsi_launch_kernel(call, &ixsi_grouping_kernel, ixsi_ceil_div(threads, IXSI_SORT_THREADS), 0,
                            grouping);
}
