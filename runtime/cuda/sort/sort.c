#include "cuda/sort/sort.h"

enum { PLAIN_SHARED = 48 << 10 };

static int64_t tile_of(const ixsi_kernel *mover) {
  return (int64_t)mover->threads * mover->units;
}

int64_t ixsi_cuda_sort_room(const ixsi_kernel *mover) {
  return tile_of(mover) * (int64_t)sizeof(uint64_t) + (int64_t)(sizeof(uint32_t) << IXSI_SORT_BITS);
}

static const ixsi_kernel *choose_mover(const ixsi_call *call, int64_t count, int64_t most_shared) {
  const int64_t busy = ixsi_per_gpu(call, call->arch->tuning->busy_pairs);
  const ixsi_kernel *movers = ixsi_move_kernels;
  if (count / 2 >= busy && ixsi_cuda_sort_room(&movers[2]) <= most_shared) return &movers[2];
  /* A lone tile needs no counting kernel, which is worth the larger tile. */
  return &movers[count >= busy || (count > tile_of(&movers[0]) && count <= tile_of(&movers[1]))];
}

ixsi_sort_plan ixsi_cuda_plan_sort(const ixsi_call *call, const ixsi_keys *keys, const ixsi_kernel *mover,
                                   ixsi_address pairs, ixsi_arena *arena) {
  const ixsi_digits digits = ixsi_choose_digits(keys->groups, IXSI_SORT_BITS);
  const uint32_t bits =
      digits.bits < 3 ? 3 : (uint32_t)digits.bits; /* The scan takes eight digits at once. */
  ixsi_sort_pass pass = {.keys = *keys,
                         .digits = 1U << bits,
                         .tile_size = (uint32_t)tile_of(mover),
                         .tiles = (uint32_t)ixsi_ceil_div(keys->count, tile_of(mover))};
  pass.is_scanned = pass.tiles > call->arch->tuning->unscanned_tiles;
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

void ixsi_cuda_reserve_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_arena *arena) {
  /* Larger tiles need less. */
  ixsi_cuda_plan_sort(call, keys, choose_mover(call, keys->count, PLAIN_SHARED), 0, arena);
}

ixs_status ixsi_cuda_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_address pairs,
                          ixsi_arena *arena) {
  const ixsi_kernel *mover = choose_mover(call, keys->count, call->arch->tuning->shared_bytes);
  const ixsi_sort_plan plan = ixsi_cuda_plan_sort(call, keys, mover, pairs, arena);
  for (const ixsi_sort_pass *pass = plan.pass; pass < plan.pass + plan.passes; pass++) {
    IXSI_TRY(ixsi_launch_kernel(call, &ixsi_count_kernel, ixsi_pieces_to_count(pass), 0, pass));
    IXSI_TRY(ixsi_launch_kernel(call, &ixsi_scan_kernel, ixsi_pieces_to_scan(pass), 0, pass));
    IXSI_TRY(ixsi_launch_kernel(call, mover, pass->tiles, ixsi_cuda_sort_room(mover), pass));
  }
  return IXS_OK;
}

ixs_status ixsi_cuda_write_grouping(const ixsi_call *call, const ixsi_grouping *grouping) {
  const ixsi_keys *keys = &grouping->keys;
  const int64_t threads = keys->count > keys->groups ? keys->count : (int64_t)keys->groups + 1;
  return ixsi_launch_kernel(call, &ixsi_grouping_kernel, ixsi_ceil_div(threads, IXSI_SORT_THREADS), 0,
                            grouping);
}
