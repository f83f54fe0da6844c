#include "core/turns.h"

#include "core/backend.h"
#include "core/dtypes.h"

#include <inttypes.h>

enum { LOCAL_ALIGNMENT = 64, CARRIED_BYTES = 4 };

static ixsi_loop open_loop(const ixsi_call *call, const ixsi_stage *head, ixsi_arena *arena) {
  const uint32_t count = (uint32_t)call->size[head->term_axis].count;
  const uint32_t rows = (uint32_t)call->size[head->segment_axis].count;
  ixsi_loop loop = {
      .head = head,
      .end = head + 1,
      .keys = {.loops = 1, .extent = {count}, .count = count, .segments = rows, .groups = rows},
      .pairs = ixsi_take(arena, count, 1, sizeof(uint64_t)),
  };
  loop.firsts = (uint32_t *)ixsi_take(arena, (int64_t)count + 1, 1, sizeof *loop.firsts);
  loop.keys.kept = (uint32_t *)ixsi_take(arena, 1, 1, sizeof *loop.keys.kept);
  while (loop.end < call->op->stages + call->op->stage_count && loop.end->is_in_loop) loop.end++;
  return loop;
}

ixsi_pass ixsi_pass_from(const ixsi_loop *loop, const ixsi_stage *first) {
  ixsi_pass pass = {first, first};
  while (pass.end < loop->end && pass.end->place == pass.end - first) pass.end++;
  return pass;
}

/* The elements that a stage writes in one turn. */
static int64_t width_of(const ixsi_call *call, const ixsi_stage *stage) {
  int64_t width = 1;
  for (int axis = 1; axis < stage->axis_count; axis++) width *= call->size[stage->axes[axis]].count;
  return width;
}

static int64_t local_bytes(const ixsi_call *call, const ixsi_stage *stage, int64_t turns) {
  if (!call->op->args[stage->target].is_local) return 0;
  const int64_t size = ixsi_dtype_of(call->cell->signature->dtypes[stage->target])->size;
  return ixsi_ceil_div(turns * width_of(call, stage) * size, LOCAL_ALIGNMENT) * LOCAL_ALIGNMENT;
}

ixsi_round ixsi_size_round(const ixsi_call *call, ixsi_pass pass, int64_t bytes, int64_t most_turns) {
  for (ixsi_round round = {most_turns, 0};; round = (ixsi_round){round.turns / 2, 0}) {
    bool is_short = true; /* Kernels count a round's elements in 31 bits. */
    for (const ixsi_stage *stage = pass.first; stage < pass.end; stage++) {
      round.bytes += local_bytes(call, stage, round.turns);
      is_short &= round.turns * width_of(call, stage) <= IXSI_WIDEST_TURN;
    }
    if (round.turns == 1 || (is_short && round.bytes <= bytes)) return round;
  }
}

void ixsi_place_locals(ixsi_call *call, ixsi_pass pass, ixsi_round round) {
  ixsi_address next = 0;
  for (const ixsi_stage *stage = pass.first; stage < pass.end; stage++) {
    if (!call->op->args[stage->target].is_local) continue;
    ixsi_view *view = &call->view[stage->target];
    view->base = view->low = next;
    view->high = next += (uint64_t)local_bytes(call, stage, round.turns);
  }
}

bool ixsi_build_turn_loops(ixsi_call *call, const ixsi_loop *loop, const ixsi_stage *stage) {
  if (!(stage->serves & call->given) || !ixsi_build_loops(call, stage)) return false;
  for (int k = 0; k < stage->access_count && loop->keys.carried.dtype; k++) {
    ixsi_operand *operand = &call->nest.operand[k];
    if (operand->term_stride) operand->base = loop->pairs, operand->term_stride = sizeof(uint64_t);
  }
  return true;
}

static bool can_be_carried(const ixsi_call *call, const ixsi_access *access, const ixsi_operand *operand) {
  bool result = operand->size == CARRIED_BYTES && !access->indirect;
  for (int loop = 0; loop < call->nest.frame.loops; loop++) result &= !operand->stride[loop];
  return result;
}

/* If terms differ in just one 32-bit element, such as their bag's number, a pair holds that in place of its
 * position. Reading it after the sort would be a random access. */
static ixsi_ids find_carried(ixsi_call *call, const ixsi_loop *loop) {
  ixsi_ids found = {0};
  for (const ixsi_stage *stage = loop->head + 1; stage < loop->end; stage++) {
    if (stage->schedule != IXSI_BY_TURNS || !ixsi_build_turn_loops(call, loop, stage)) continue;
    for (int k = 0; k < stage->access_count; k++) {
      const ixsi_operand *operand = &call->nest.operand[k];
      if (!operand->term_stride) continue;
      const bool is_other =
          found.dtype && (found.base != operand->base || found.stride != operand->term_stride);
      if (is_other || !can_be_carried(call, &stage->accesses[k], operand)) return (ixsi_ids){0};
      found = (ixsi_ids){operand->base, operand->term_stride, IXS_U32};
    }
  }
  return found;
}

static ixs_status check_count(const ixsi_call *call, const char *what, int64_t count, int64_t most) {
  if (count <= most) return IXS_OK;
  return IXSI_REFUSE(call, IXS_UNSUPPORTED,
                     "a loop over distinct ids has %" PRId64 " %s, but the limit is %" PRId64, count, what,
                     most);
}

static ixs_status check_loop(const ixsi_call *call, const ixsi_loop *loop) {
  IXSI_TRY(check_count(call, "ids", call->size[loop->head->term_axis].count, INT32_MAX));
  IXSI_TRY(check_count(call, "rows to pick from", call->size[loop->head->segment_axis].count, UINT32_MAX));
  for (uint32_t left = call->op->offsets; left; left &= left - 1) {
    const int bags = call->op->args[__builtin_ctz(left)].info.dims->size;
    IXSI_TRY(check_count(call, "bags", call->size[bags].count, INT32_MAX));
  }
  for (const ixsi_stage *stage = loop->head + 1; stage < loop->end; stage++) {
    const int64_t length = stage->schedule == IXSI_ROWS ? call->size[stage->term_axis].count : 0;
    IXSI_TRY(check_count(call, "elements in a row", width_of(call, stage), IXSI_WIDEST_TURN));
    IXSI_TRY(check_count(call, "terms in a row", length, IXSI_WIDEST_TURN));
  }
  return IXS_OK;
}

ixs_status ixsi_reserve_loop(const ixsi_call *call, const ixsi_stage *head, ixsi_arena *arena) {
  const ixsi_loop loop = open_loop(call, head, arena);
  IXSI_TRY(check_loop(call, &loop));
  /* The widest digits take the most room. With those, the size does not depend on the table. */
  ixsi_arena for_sort = *arena;
  call->arch->backend->reserve_sort(call, &(ixsi_keys){.count = loop.keys.count, .groups = (1 << 30) - 1},
                                    &for_sort);
  call->arch->backend->reserve_turns(call, &loop, arena);
  ixsi_take_turns(arena, &for_sort);
  return IXS_OK;
}

ixs_status ixsi_run_loop(ixsi_call *call, const ixsi_stage *head, ixsi_arena arena) {
  ixsi_loop loop = open_loop(call, head, &arena);
  const ixsi_ids ids = ixsi_elements_of(call, head->accesses[head->access_count - 1].tensor);
  loop.rows = (int64_t *)call->view[head->target].base;
  loop.keys.base = ids.base;
  loop.keys.stride[0] = ids.stride;
  loop.keys.dtype = ids.dtype;
  loop.keys.wraps = call->ctx->wrap_negative && head->key_wraps;
  loop.keys.carried = find_carried(call, &loop);
  ixsi_arena for_sort = arena;
  if (!call->dry_run) IXSI_TRY(call->arch->backend->sort(call, &loop.keys, loop.pairs, &for_sort));
  IXSI_TRY(call->arch->backend->run_turns(call, &loop, &arena));
  call->has_run = true;
  return IXS_OK;
}
