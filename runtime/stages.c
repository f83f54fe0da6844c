/* Lays out the workspace, and runs an op's stages in order. Temporaries come first; stages share the rest. */
#include "backend.h"
#include "dtypes.h"

enum { ALIGNMENT = 256 };

ixsi_address ixsi_take(ixsi_arena *arena, int64_t rows, int64_t columns, int64_t size) {
  const ixsi_address piece = arena->base + (uint64_t)arena->used;
  int64_t bytes = 0;
  arena->overflowed |= __builtin_mul_overflow(rows, columns, &bytes);
  arena->overflowed |= __builtin_mul_overflow(bytes, size, &bytes) || bytes > INT64_MAX / 2 - arena->used;
  if (!arena->overflowed) arena->used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  return piece;
}

static void place_temporaries(ixsi_call *call, ixsi_arena *arena) {
  const int first = call->op->info.arg_count;
  for (int tensor = first; tensor < first + call->op->temporary_count; tensor++) {
    const uint64_t size = (uint64_t)ixsi_dtypes[call->cell->signature->dtypes[tensor]].size;
    ixsi_view *view = &call->view[tensor];
    int64_t shape[IXS_MAX_RANK];
    uint64_t count = 1;
    for (int axis = ixsi_declared_shape(call, tensor, shape) - 1; axis >= 0; axis--) {
      view->stride[axis] = shape[axis] == 1 ? 0 : (int64_t)(count * size);
      count *= (uint64_t)shape[axis];
    }
    view->base = view->low = ixsi_take(arena, (int64_t)count, 1, (int64_t)size);
    view->high = view->base + count * size;
    view->present = true;
  }
}

static const ixsi_program *program_of(const ixsi_call *call, int stage) {
  return &call->cell->programs[call->cell->signature->programs[stage]];
}

ixs_status ixsi_measure_workspace(ixsi_call *call, size_t *size) {
  const ixsi_op *op = call->op;
  if (call->no_workspace && op->temporary_count) {
    return IXSI_REFUSE(call, IXS_UNSUPPORTED, "ctx.no_workspace is set, but %s must be kept in a workspace",
                       ixsi_arg_name(call, op->info.arg_count));
  }
  ixsi_arena temporaries = {0};
  place_temporaries(call, &temporaries);
  int64_t most = 0;
  for (int stage = 0; stage < op->stage_count; stage++) {
    ixsi_arena arena = temporaries;
    call->cell->arch->backend->reserve(call, &op->stages[stage], program_of(call, stage), &arena);
    if (arena.overflowed) return IXSI_REFUSE(call, IXS_INVALID, "the workspace's size overflows 64 bits");
    most = arena.used > most ? arena.used : most;
  }
  *size = most ? (size_t)most + ALIGNMENT : 0; /* The caller's pointer may need rounding up. */
  return IXS_OK;
}

static void describe_groups(ixsi_call *call, const ixsi_stage *stage) {
  ixsi_frame *frame = &call->launch.frame;
  const ixsi_operand *key = &call->launch.operand[stage->access_count - 1];
  frame->groups = (ixsi_groups){
      .count = frame->size[stage->segment_axis],
      .terms = frame->size[stage->term_axis],
      .skips_empty = stage->skips_empty == IXSI_IF_ACCUMULATING
                         ? frame->scalar[call->op->accumulate_slot] != 0
                         : stage->skips_empty == IXSI_ALWAYS,
  };
  if (stage->schedule == IXSI_BY_OFFSETS) {
    frame->groups.offsets = (ixsi_ids){key->base, key->stride[frame->columns], key->dtype};
  } else {
    frame->groups.ids = (ixsi_ids){key->base, key->term_stride, key->dtype};
  }
}

ixs_status ixsi_run_stages(ixsi_call *call, void *workspace) {
  const ixsi_op *op = call->op;
  ixsi_arena temporaries = {.base = ((uintptr_t)workspace + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT};
  place_temporaries(call, &temporaries);
  call->launch.frame.wraps = call->ctx->wrap_negative;
  call->launch.frame.faults = call->ctx->faults;
  for (int number = 0; number < op->stage_count; number++) {
    const ixsi_stage *stage = &op->stages[number];
    const bool is_wanted = stage->schedule == IXSI_AUDIT ? call->ctx->faults != NULL
                                                         : call->view[stage->accesses[0].tensor].present;
    if (!is_wanted || !ixsi_build_loops(call, stage)) continue;
    if (stage->segment_axis >= 0) describe_groups(call, stage);
    ixsi_arena arena = temporaries;
    IXSI_TRY(call->cell->arch->backend->run(call, stage, program_of(call, number), &arena));
  }
  return IXS_OK;
}
