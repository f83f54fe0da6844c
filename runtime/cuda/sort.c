/* Launches the passes of the stable radix sort. See sorting.cu. */
#include "schedules.h"
#include "sorting.h"

enum {
  FEW_TILES = 64, /* Up to here, adding up the counts in every block beats a launch that does it once. */
  BUSY_PAIRS = 1500000, /* Enough to fill a GPU with larger tiles, which write longer runs. */
  PLAIN_SHARED = 48 << 10
};

static int64_t tile_of(const ixsi_kernel *mover) {
  return (int64_t)mover->threads * mover->units;
}

static int64_t shared_bytes(const ixsi_kernel *mover) {
  return tile_of(mover) * (int64_t)sizeof(uint64_t) + (int64_t)(sizeof(uint32_t) << IXSI_SORT_BITS);
}

static const ixsi_kernel *choose_mover(int64_t count, int64_t most_shared) {
  const ixsi_kernel *movers = ixsi_move_kernels;
  if (count / 2 >= BUSY_PAIRS && shared_bytes(&movers[2]) <= most_shared) return &movers[2];
  /* A lone tile needs no counting kernel, which is worth the larger tile. */
  return &movers[count >= BUSY_PAIRS || (count > tile_of(&movers[0]) && count <= tile_of(&movers[1]))];
}

typedef struct sort_plan {
  const ixsi_kernel *mover;
  ixsi_digits digits;
  ixsi_sort_pass pass;
  uint64_t *spare;
} sort_plan;

static sort_plan lay_out(const ixsi_keys *keys, int64_t most_shared, ixsi_arena *arena) {
  const int64_t count = keys->count;
  sort_plan plan = {.mover = choose_mover(count, most_shared),
                    .digits = ixsi_choose_digits(keys->groups, IXSI_SORT_BITS),
                    .pass = {.keys = *keys}};
  plan.digits.bits = plan.digits.bits < 3 ? 3 : plan.digits.bits; /* The scan takes eight digits at once. */
  const int64_t tile = tile_of(plan.mover);

  ixsi_sort_pass *pass = &plan.pass;
  pass->digits = 1U << plan.digits.bits;
  pass->tile_size = (uint32_t)tile;
  pass->tiles = (uint32_t)ixsi_ceil_div(count, tile);
  pass->is_scanned = pass->tiles > FEW_TILES;
  pass->counts = (uint32_t *)ixsi_take(arena, pass->tiles + 1, pass->digits, 4);
  plan.spare = (uint64_t *)ixsi_take(arena, count, 1, sizeof(uint64_t));
  return plan;
}

void ixsi_cuda_reserve_sort(const ixsi_keys *keys, ixsi_arena *arena) {
  lay_out(keys, PLAIN_SHARED, arena); /* Larger tiles need less. */
}

ixs_status ixsi_cuda_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_address pairs,
                          ixsi_arena *arena) {
  sort_plan plan = lay_out(keys, ixsi_cuda_most_shared(call), arena);
  ixsi_sort_pass *pass = &plan.pass;
  for (int left = plan.digits.passes; left > 0 && keys->count; left--) {
    pass->packs = left == plan.digits.passes;
    pass->from = pass->to;
    pass->to = left % 2 ? (uint64_t *)pairs : plan.spare;
    if (pass->tiles > 1) IXSI_TRY(ixsi_cuda_launch(call, &ixsi_count_kernel, pass->tiles, pass));
    if (pass->is_scanned) {
      IXSI_TRY(
          ixsi_cuda_launch(call, &ixsi_scan_kernel, ixsi_ceil_div(pass->digits, IXSI_SCAN_DIGITS), pass));
    }
    IXSI_TRY(ixsi_cuda_launch_sharing(call, plan.mover, pass->tiles, shared_bytes(plan.mover), pass));
    pass->shift += (uint32_t)plan.digits.bits;
  }
  return IXS_OK;
}

ixs_status ixsi_cuda_write_grouping(const ixsi_call *call, const ixsi_grouping *grouping) {
  const ixsi_keys *keys = &grouping->keys;
  const int64_t threads = keys->count > keys->groups ? keys->count : (int64_t)keys->groups + 1;
  return ixsi_cuda_launch(call, &ixsi_grouping_kernel, ixsi_ceil_div(threads, IXSI_SORT_THREADS), grouping);
}
