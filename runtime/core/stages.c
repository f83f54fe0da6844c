/* Runs an op's stages in order. In the workspace, temporaries, sorted ids and the gate come first and last
 * the whole call; stages take turns with the rest. */
#include "core/backend.h"
#include "core/dtypes.h"
#include "core/turns.h"
#include "math/integers.h"

#include <inttypes.h>

static bool is_on_route(const ixsi_call *call, const ixsi_stage *stage) {
  return stage->route == IXSI_EITHER || stage->route == (call->uses_atomics ? IXSI_ATOMIC : IXSI_ORDERED);
}

static void place_temporaries(ixsi_call *call, ixsi_arena *arena) {
  const int first = call->op->info.arg_count;
  for (int tensor = first; tensor < first + call->op->temporary_count; tensor++) {
    const uint64_t size = (uint64_t)ixsi_dtype_of(call->cell->signature->dtypes[tensor])->size;
    ixsi_view *view = &call->view[tensor];
    int64_t shape[IXS_MAX_RANK];
    uint64_t count = 1;
    for (int axis = ixsi_declared_shape(call, tensor, shape) - 1; axis >= 0; axis--) {
      view->stride[axis] = shape[axis] == 1 ? 0 : (int64_t)(count * size);
      count *= (uint64_t)shape[axis];
    }
    if (call->op->args[tensor].is_local) count = 0; /* Its pass finds the room. */
    view->base = view->low = ixsi_take(arena, (int64_t)count, 1, (int64_t)size);
    view->high = view->base + count * size;
    view->present = true;
  }
  for (int stage = 0; stage < call->op->stage_count; stage++)
    ixsi_lay_out_copies(call, &call->op->stages[stage]);
}

/* Stages with one key have the same `sort`, and the first of them takes the room. */
static void place_sorts(const ixsi_call *call, ixsi_arena *arena, ixsi_address pairs[IXSI_MAX_SORTS]) {
  int placed = 0;
  for (const ixsi_stage *stage = call->op->stages; stage < call->op->stages + call->op->stage_count;
       stage++) {
    if (stage->schedule != IXSI_BY_SORTING || stage->sort < placed || !is_on_route(call, stage)) continue;
    pairs[placed++] = ixsi_take(arena, ixsi_counts_of(call, stage).terms, 1, sizeof(uint64_t));
  }
}

static ixsi_address place_gate(const ixsi_call *call, ixsi_arena *arena) {
  return ixsi_needs_gate(call) && !call->no_workspace ? ixsi_take(arena, IXSI_GATE_BYTES, 1, 1) : 0;
}

ixs_status ixsi_check_sort(const ixsi_call *call, int ids, int64_t terms, int64_t groups) {
  if (call->no_workspace) {
    return IXSI_REFUSE(call, IXS_UNSUPPORTED, "ctx.no_workspace is set, but sorting %s needs a workspace",
                       ixsi_arg_name(call, ids));
  }
  if (ixsi_fits_pairs(terms, groups)) return IXS_OK;
  return IXSI_REFUSE(call, IXS_UNSUPPORTED,
                     "%s would sort %" PRId64 " ids into %" PRId64 " groups, but both must be below 2^32",
                     ixsi_arg_name(call, ids), terms, groups);
}

ixs_status ixsi_check_pairs(const ixsi_call *call, const ixs_kept_sort *sorted) {
  if (!sorted->pairs && sorted->ids.shape[0])
    return IXSI_REFUSE(call, IXS_INVALID, "a sort's pairs are NULL");
  if ((uintptr_t)sorted->pairs % IXSI_PAIRS_ALIGNMENT == 0) return IXS_OK;
  return IXSI_REFUSE(call, IXS_MISALIGNED, "a sort's pairs are at %p, but need a multiple of %d",
                     (void *)sorted->pairs, IXSI_PAIRS_ALIGNMENT);
}

static ixs_status reserve(const ixsi_call *call, const ixsi_stage *stage, const ixsi_arena *lasting,
                          ixsi_arena *most) {
  const ixsi_backend *backend = call->arch->backend;
  ixsi_arena turns[2] = {*lasting, *lasting};
  if (stage->schedule == IXSI_BY_SORTING) {
    const ixsi_counts counts = ixsi_counts_of(call, stage);
    IXSI_TRY(
        ixsi_check_sort(call, stage->accesses[stage->access_count - 1].tensor, counts.terms, counts.groups));
    backend->reserve_sort(
        call, &(ixsi_keys){.count = (uint32_t)counts.terms, .groups = (uint32_t)counts.groups}, turns);
  }
  if (stage->schedule == IXSI_UNIQUE) {
    IXSI_TRY(ixsi_reserve_loop(call, stage, &turns[1]));
  } else if (!stage->is_in_loop) {
    backend->reserve(call, stage, &turns[1]);
  }
  for (int turn = 0; turn < 2; turn++) ixsi_take_turns(most, &turns[turn]);
  if (most->overflowed) return IXSI_REFUSE(call, IXS_INVALID, "the workspace's size overflows 64 bits");
  return IXS_OK;
}

ixs_status ixsi_measure_workspace(ixsi_call *call, size_t *size) {
  const ixsi_op *op = call->op;
  if (call->no_workspace && op->temporary_count) {
    return IXSI_REFUSE(call, IXS_UNSUPPORTED,
                       "ctx.no_workspace is set, but the formula's temporaries need one");
  }
  if (call->no_workspace && ixsi_needs_gate(call) && !ixsi_can_check_own_order(call)) {
    return IXSI_REFUSE(call, IXS_UNSUPPORTED,
                       "ctx.no_workspace is set, but a check of order before an update needs one");
  }
  ixsi_find_expanded_axes(call);
  call->uses_atomics = call->ctx->allow_atomics && !call->no_workspace && call->cell->atomic_name &&
                       call->arch->backend->prefers_atomics(call);
  ixsi_arena lasting = {0}, most = {0};
  ixsi_address pairs[IXSI_MAX_SORTS];
  place_temporaries(call, &lasting);
  place_sorts(call, &lasting, pairs);
  place_gate(call, &lasting);
  for (int stage = 0; stage < op->stage_count; stage++) {
    if (!is_on_route(call, &op->stages[stage])) continue;
    ixsi_extent saved[IXSI_MAX_SIZES];
    ixsi_fold_sizes(call, &op->stages[stage], saved);
    ixsi_take_part(call, &op->stages[stage], IXSI_ANY_STRETCHES);
    IXSI_TRY(reserve(call, &op->stages[stage], &lasting, &most));
    ixsi_unfold_sizes(call, &op->stages[stage], saved);
  }
  *size = ixsi_workspace_for(&most);
  return IXS_OK;
}

/* A small call may do without what is reserved for it, so that the size has no jumps. */
bool ixsi_uses_workspace(const ixsi_call *call) {
  const ixsi_op *op = call->op;
  if (op->temporary_count) return true;
  for (const ixsi_stage *stage = op->stages; stage < op->stages + op->stage_count; stage++) {
    if (stage->term_axis >= 0 && (stage->split.divisor || !call->arch->backend->works_alone(call, stage)))
      return true;
  }
  return ixsi_needs_gate(call);
}

static bool skips_empty(const ixsi_call *call, const ixsi_stage *stage) {
  if (stage->skips_empty == IXSI_IF_ACCUMULATING) return call->nest.frame.scalar[call->op->accumulate_slot];
  return stage->skips_empty == IXSI_ALWAYS;
}

/* Whether a term of one even group can be read from the start of any other. */
static bool are_terms_continuous(const ixsi_stage *stage, const ixsi_nest *nest) {
  bool result = true;
  for (int k = 0; k < stage->access_count; k++) {
    const ixsi_operand *operand = &nest->operand[k];
    for (int loop = nest->frame.columns; loop < nest->frame.loops; loop++)
      result &= !stage->accesses[k].in_terms || !operand->term_stride || !operand->stride[loop];
  }
  return result;
}

/* 0 if the caller has none for the running stage's key. */
static ixsi_address find_kept_sort(const ixsi_call *call, const ixsi_stage *stage) {
  const ixsi_operand *key = &call->nest.operand[stage->access_count - 1];
  const ixsi_groups *groups = &call->groups;
  if (groups->count != call->size[stage->segment_axis].count) return 0; /* The key has batch axes. */
  for (int number = 0; number < call->kept_sort_count; number++) {
    const ixs_kept_sort *kept = &call->kept_sorts[number];
    const ixs_tensor *ids = &kept->ids;
    const bool is_same_view = (uintptr_t)ids->data == key->base && ids->dtype == key->dtype &&
                              ids->rank == 1 && ids->shape[0] == groups->terms &&
                              ixsi_mul_i64(ids->strides[0], key->size) == key->term_stride;
    if (is_same_view && kept->segments == groups->count && kept->wrap_negative == groups->ids_wrap)
      return (uintptr_t)kept->pairs;
  }
  return 0;
}

static void describe_groups(ixsi_call *call, const ixsi_stage *stage, const ixsi_address *pairs) {
  const ixsi_frame *frame = &call->nest.frame;
  const ixsi_operand *key = &call->nest.operand[stage->access_count - 1];
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  ixsi_groups *groups = &call->groups;
  *groups = (ixsi_groups){.count = counts.groups,
                          .terms = counts.terms,
                          .readable_terms = counts.terms,
                          .skips_empty = skips_empty(call, stage),
                          .ids_wrap = frame->wraps && stage->key_wraps};
  if (stage->schedule == IXSI_EVENLY) {
    groups->length = frame->size[stage->term_axis];
    if (!are_terms_continuous(stage, &call->nest)) groups->readable_terms = 0;
  } else if (stage->schedule == IXSI_BY_OFFSETS) {
    groups->offsets = (ixsi_ids){key->base, key->stride[frame->segment_loop], key->dtype};
  } else if (stage->schedule == IXSI_BY_IDS) {
    groups->ids = (ixsi_ids){key->base, key->term_stride, key->dtype};
  } else {
    const ixsi_address kept = find_kept_sort(call, stage);
    if (kept) call->sorted |= 1U << stage->sort;
    groups->pairs = kept ? kept : pairs[stage->sort];
    groups->ids = ixsi_groups_of(groups->pairs);
  }
}

ixs_status ixsi_sort_terms(ixsi_call *call, const ixsi_stage *stage, ixsi_arena arena) {
  if (stage->schedule != IXSI_BY_SORTING || call->sorted >> stage->sort & 1 || call->dry_run) return IXS_OK;
  const ixsi_keys keys = ixsi_keys_of(call, stage);
  call->sorted |= 1U << stage->sort;
  return call->arch->backend->sort(call, &keys, call->groups.pairs, &arena);
}

static bool is_wanted(const ixsi_call *call, const ixsi_stage *stage) {
  if (stage->schedule == IXSI_AUDIT) return call->ctx->faults && !(call->op->audited & ~call->given);
  /* A map that "skips empty" is the one that clears the output before atomics add to it. */
  if (!is_on_route(call, stage) || (stage->schedule == IXSI_MAP && skips_empty(call, stage))) return false;
  return stage->serves & call->given;
}

static ixs_status run_part(ixsi_call *call, const ixsi_stage *stage, ixsi_part part,
                           const ixsi_address *pairs, ixsi_arena arena) {
  ixsi_take_part(call, stage, part);
  if (!ixsi_build_loops(call, stage)) return IXS_OK;
  if (ixsi_has_groups(stage)) describe_groups(call, stage, pairs);
  IXSI_TRY(call->arch->backend->run(call, stage, &arena));
  call->has_run = true;
  return IXS_OK;
}

static ixs_status run_search(ixsi_call *call, const ixsi_stage *stage) {
  const int offsets = stage->accesses[stage->access_count - 1].tensor;
  const ixs_dtype dtype = call->cell->signature->dtypes[stage->target];
  const ixsi_search search = {.gate = call->gate,
                              .offsets = ixsi_elements_of(call, offsets),
                              .found = {call->view[stage->target].base, ixsi_dtype_of(dtype)->size, dtype},
                              .segments = call->size[call->op->args[offsets].info.dims->size].count,
                              .terms = call->size[stage->axes[0]].count};
  if (!search.terms) return IXS_OK;
  call->has_run = true;
  return call->dry_run ? IXS_OK : call->arch->backend->search(call, &search);
}

static ixs_status run_stage(ixsi_call *call, const ixsi_stage *stage, const ixsi_address *pairs,
                            ixsi_arena arena) {
  if (stage->schedule == IXSI_SEARCH) return run_search(call, stage);
  if (stage->schedule == IXSI_UNIQUE) return ixsi_run_loop(call, stage, arena);
  ixsi_extent saved[IXSI_MAX_SIZES];
  ixsi_fold_sizes(call, stage, saved);
  IXSI_TRY(run_part(call, stage, IXSI_WHOLE_STRETCHES, pairs, arena));
  if (stage->split.divisor) IXSI_TRY(run_part(call, stage, IXSI_LAST_STRETCH, pairs, arena));
  ixsi_unfold_sizes(call, stage, saved);
  return IXS_OK;
}

ixs_status ixsi_run_stages(ixsi_call *call, void *workspace) {
  const ixsi_op *op = call->op;
  ixsi_arena lasting = ixsi_arena_in(workspace);
  ixsi_address pairs[IXSI_MAX_SORTS];
  place_temporaries(call, &lasting);
  place_sorts(call, &lasting, pairs);
  call->nest.frame.wraps = call->ctx->wrap_negative;
  call->nest.frame.faults = call->ctx->faults;
  call->gate = place_gate(call, &lasting);
  call->sorted = 0;
  const bool checks_first = call->gate || call->arch->device == IXS_CPU;
  if (checks_first && !call->dry_run) IXSI_TRY(ixsi_check_order(call));
  for (int number = 0; number < op->stage_count; number++) {
    const ixsi_stage *stage = &op->stages[number];
    if (stage->is_in_loop || !is_wanted(call, stage)) continue;
    IXSI_TRY(run_stage(call, stage, pairs, lasting));
  }
  return checks_first || call->dry_run ? IXS_OK : ixsi_check_order(call);
}
