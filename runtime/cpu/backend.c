/* The CPU as a device. */
#define _DEFAULT_SOURCE
#include "core/backend.h"

#include "cpu/schedules.h"

#include <stdlib.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

static ixs_status identify(const char *who, ixsi_gpu *gpu) {
  (void)who;
  *gpu = (ixsi_gpu){0};
  return IXS_OK;
}

static void reserve(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  if (ixsi_may_sort(call, stage)) {
    const ixsi_keys keys = {.count = (uint32_t)ixsi_counts_of(call, stage).terms};
    ixsi_take(arena, keys.count, 1, sizeof(uint64_t));
    ixsi_cpu_reserve_sort(call, &keys, arena);
  }
  if (!ixsi_has_groups(stage)) return;
  ixsi_arena with_bins = *arena;
  ixsi_cpu_reserve_bins(call, stage, &with_bins);
  ixsi_cpu_reserve_segments(call, stage, arena);
  ixsi_take_turns(arena, &with_bins);
}

static ixs_status sort_if_out_of_order(ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  ixsi_groups *groups = &call->groups;
  const ixsi_sequence ids = ixsi_sequence_of(groups);
  if (ixsi_cpu_first_out_of_order(call->ctx, &ids) < 0) return IXS_OK;
  const ixsi_keys keys = ixsi_keys_of(call, stage);
  groups->pairs = ixsi_take(arena, keys.count, 1, sizeof(uint64_t));
  groups->ids = ixsi_groups_of(groups->pairs);
  return ixsi_cpu_sort(call, &keys, groups->pairs, arena);
}

static ixs_status run(ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  if (!ixsi_has_groups(stage)) {
    ixsi_cpu_map(call, stage);
    return IXS_OK;
  }
  ixsi_cpu_fill_if_sparse(call, stage);
  if (ixsi_cpu_try_bins(call, stage, *arena)) return IXS_OK;
  IXSI_TRY(ixsi_sort_terms(call, stage, *arena));
  if (ixsi_may_sort(call, stage) && !call->dry_run) IXSI_TRY(sort_if_out_of_order(call, stage, arena));
  ixsi_cpu_segments(call, stage, arena);
  return IXS_OK;
}

static bool works_alone(const ixsi_call *call, const ixsi_stage *stage) {
  if (stage->schedule == IXSI_ROWS) return true;
  return (stage->schedule == IXSI_BY_OFFSETS || stage->schedule == IXSI_EVENLY) &&
         ixsi_cpu_share_segments(call, stage).pieces == 1;
}

/* A large block is mapped afresh for each call. In small pages, that can take as long as the work on it. */
static void ask_for_huge_pages(void *memory, size_t size) {
#ifdef __linux__
  enum { HUGE_PAGE = 2 << 20 };
  const size_t before = -(uintptr_t)memory % HUGE_PAGE;
  if (memory && size >= 2 * (size_t)HUGE_PAGE)
    madvise((char *)memory + before, (size - before) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#else
  (void)memory, (void)size;
#endif
}

static ixs_status borrow(const ixsi_call *call, size_t size, void **memory) {
  *memory = malloc(size);
  ask_for_huge_pages(*memory, size);
  return *memory ? IXS_OK
                 : IXSI_REFUSE(call, IXS_OUT_OF_MEMORY, "cannot borrow a workspace of %zu bytes", size);
}

static void give_back(const ixsi_call *call, void *memory) {
  (void)call;
  free(memory);
}

static ixs_status take_faults(const char *who, const ixs_context *ctx, ixs_faults *copy) {
  (void)who;
  *copy = *ctx->faults;
  *ctx->faults = (ixs_faults){0};
  return IXS_OK;
}

const ixsi_backend ixsi_cpu_backend = {
    .identify = identify,
    .reserve = reserve,
    .run = run,
    .plan_direct_call = ixsi_cpu_plan_direct_call,
    .run_direct_call = ixsi_cpu_run_direct_call,
    .works_alone = works_alone,
    .reserve_sort = ixsi_cpu_reserve_sort,
    .sort = ixsi_cpu_sort,
    .write_grouping = ixsi_cpu_write_grouping,
    .search = ixsi_cpu_search,
    .reserve_turns = ixsi_cpu_reserve_turns,
    .run_turns = ixsi_cpu_run_turns,
    .require_order = ixsi_cpu_require_order,
    .borrow = borrow,
    .give_back = give_back,
    .take_faults = take_faults,
};
