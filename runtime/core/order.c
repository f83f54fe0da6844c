/* Which arguments of a call must be in order, and their check.
 *
 * Offsets always must. Ids that are declared sorted need not: their stage sorts them if it has to. Only where
 * that is ruled out are they held to the rule for offsets.
 */
#include "core/backend.h"

bool ixsi_may_sort(const ixsi_call *call, const ixsi_stage *stage) {
  if (stage->schedule != IXSI_BY_IDS || call->no_workspace) return false;
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  return ixsi_fits_pairs(counts.terms, counts.groups);
}

/* These three give a bit for each argument. */
static uint32_t key_of(const ixsi_stage *stage) {
  const bool has_order = stage->schedule == IXSI_BY_IDS || stage->schedule == IXSI_BY_OFFSETS;
  return has_order ? 1U << stage->accesses[stage->access_count - 1].tensor : 0;
}

static uint32_t unsortable_ids(const ixsi_call *call) {
  uint32_t args = 0;
  for (const ixsi_stage *stage = call->op->stages; stage < call->op->stages + call->op->stage_count;
       stage++) {
    if (stage->schedule == IXSI_BY_IDS && !ixsi_may_sort(call, stage)) args |= key_of(stage);
  }
  return args;
}

static uint32_t ordered_args(const ixsi_call *call) {
  return call->op->offsets | unsortable_ids(call);
}

/* Whether this call's result depends on what the output held. */
bool ixsi_is_updated(const ixsi_call *call, int arg) {
  const uint32_t flags = call->op->args[arg].info.flags;
  return (flags & IXS_ARG_UPDATED) ||
         ((flags & IXS_ARG_ACCUMULABLE) && call->nest.frame.scalar[call->op->accumulate_slot]);
}

/* Whether a GPU's kernels must wait for the check. If they only overwrite, it can follow them, and needs no
 * memory. A plan asks this too, and does not know whether its runs will accumulate. */
bool ixsi_needs_gate(const ixsi_call *call) {
  const uint32_t ordered = call->arch->device == IXS_CUDA ? ordered_args(call) : 0;
  for (const ixsi_arg *arg = call->op->args; ordered && arg < call->op->args + call->op->info.arg_count;
       arg++) {
    if (arg->info.flags & (IXS_ARG_UPDATED | IXS_ARG_ACCUMULABLE) || arg->may_overwrite & ordered)
      return true;
  }
  return false;
}

/* With no memory for a gate, a lone reduction can check its own key. */
bool ixsi_can_check_own_order(const ixsi_call *call) {
  int lines = 0;
  uint32_t keys = 0;
  for (const ixsi_stage *stage = call->op->stages; stage < call->op->stages + call->op->stage_count;
       stage++) {
    lines += stage->schedule != IXSI_AUDIT;
    keys |= key_of(stage);
  }
  return lines == 1 && keys == ordered_args(call);
}

static ixsi_sequence sequence_in(const ixsi_call *call, int arg) {
  const bool are_offsets = call->op->offsets >> arg & 1;
  return (ixsi_sequence){ixsi_elements_of(call, arg),
                         call->size[call->op->args[arg].info.dims->size].count + are_offsets,
                         call->ctx->wrap_negative && (unsortable_ids(call) >> arg & 1)};
}

ixs_status ixsi_check_order(const ixsi_call *call) {
  const uint32_t all = ordered_args(call);
  for (uint32_t left = all; left; left &= left - 1) {
    const int arg = __builtin_ctz(left);
    const ixsi_sequence sequence = sequence_in(call, arg);
    IXSI_TRY(call->arch->backend->require_order(call, arg, &sequence, left == all));
  }
  return IXS_OK;
}
