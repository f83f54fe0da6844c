/* The ways in: one call, one cell, and plans. */
#include "core/backend.h"
#include "core/fast_path.h"
#include "core/variants.h"

#include <string.h>

static const uint64_t PLAN_MARK = 0x6e616c7020737869; /* "ixs plan" */

typedef struct __attribute__((may_alias)) plan_contents {
  uint64_t mark;
  const ixsi_op *op;
  const ixsi_cell *cell;
  size_t workspace_size;
  bool no_workspace, uses_atomics;
  ixsi_gpu gpu;
  ixs_variants forced, excluded;
  ixsi_expanded expanded;
  ixsi_broadcasts broadcasts;
  ixs_sku sku;
  ixs_precision precision;
  ixsi_extent size[IXSI_MAX_SIZES];
  ixsi_fast_path fast_path;
} plan_contents;

_Static_assert(sizeof(plan_contents) <= sizeof(ixs_plan), "a plan must fit the public struct");

static const plan_contents *open_plan(const ixs_plan *plan) {
  return plan && plan->opaque[0] == PLAN_MARK ? (const plan_contents *)plan : NULL;
}

/* Leaves the rest of the call unset: it is large, and each step fills what it owns. */
ixs_status ixsi_begin(ixsi_call *call, const ixs_op *op, const ixs_context *ctx, const void *args) {
  static const ixs_context defaults;
  call->op = (const ixsi_op *)op;
  call->ctx = ctx ? ctx : &defaults;
  call->args = args;
  call->no_workspace = call->ctx->no_workspace;
  call->has_run = false;
  call->forced = call->excluded = 0;
  call->dry_run = NULL;
  call->gate = 0;
  call->kept_sort_count = 0;
  if (!op) return ixsi_fail(IXS_INVALID, "indexsmith", "op is NULL"), IXS_INVALID;
  if (!args) return IXSI_REFUSE(call, IXS_INVALID, "args is NULL");
  if (call->ctx->threads < 0) {
    return IXSI_REFUSE(call, IXS_INVALID, "ctx.threads is %d, but must be 0 or more", call->ctx->threads);
  }
  return IXS_OK;
}

static ixs_status bind_data(ixsi_call *call) {
  IXSI_TRY(ixsi_bind_scalars(call));
  IXSI_TRY(ixsi_bind_views(call));
  IXSI_TRY(ixsi_check_overlap(call));
  return ixsi_check_term_axes(call);
}

static ixs_status check_and_run(ixsi_call *call) {
  size_t needed = 0;
  void *workspace = NULL;
  IXSI_TRY(ixsi_bind_shapes(call));
  IXSI_TRY(ixsi_measure_workspace(call, &needed));
  IXSI_TRY(bind_data(call));
  if (needed && !call->ctx->workspace && !ixsi_uses_workspace(call)) needed = 0;
  IXSI_TRY(ixsi_get_workspace(call, needed, &workspace));
  const ixs_status status = ixsi_run_stages(call, workspace);
  ixsi_put_workspace(call, workspace);
  return status;
}

ixs_status ixs_op_call(const ixs_op *op, const ixs_context *ctx, const void *args) {
  ixsi_call call;
  IXSI_TRY(ixsi_begin(&call, op, ctx, args));
  IXSI_TRY(ixsi_choose_cell(&call));
  return check_and_run(&call);
}

ixs_status ixsi_call_cell(const ixsi_op *op, int cell, const ixs_context *ctx, const void *args) {
  ixsi_call call;
  IXSI_TRY(ixsi_begin(&call, &op->info, ctx, args));
  call.cell = &op->cells[cell];
  call.arch = call.cell->arch;
  IXSI_TRY(ixsi_check_hardware(&call));
  IXSI_TRY(ixsi_check_cell(&call));
  return check_and_run(&call);
}

ixs_status ixsi_dry_run_cell(const ixsi_op *op, int cell, const ixs_context *ctx, const void *args,
                             ixs_variants forced, ixs_variants *launched) {
  static const ixsi_gpu typical = {.multiprocessors = 128, .l2_bytes = 48 << 20};
  ixsi_call call;
  size_t needed = 0;
  IXSI_TRY(ixsi_begin(&call, &op->info, ctx, args));
  call.cell = &op->cells[cell];
  call.arch = call.cell->arch;
  call.gpu = typical;
  IXSI_TRY(ixsi_restrict_variants(&call, forced, 0));
  IXSI_TRY(ixsi_check_cell(&call));
  IXSI_TRY(ixsi_bind_shapes(&call));
  IXSI_TRY(ixsi_measure_workspace(&call, &needed));
  IXSI_TRY(bind_data(&call));
  return ixsi_dry_run(&call, launched);
}

ixs_status ixs_op_plan(const ixs_op *op, const ixs_context *ctx, const void *args, ixs_plan *plan) {
  return ixs_op_plan_with(op, ctx, args, 0, 0, plan);
}

ixs_status ixs_op_plan_with(const ixs_op *op, const ixs_context *ctx, const void *args, ixs_variants forced,
                            ixs_variants excluded, ixs_plan *plan) {
  ixsi_call call;
  if (plan) plan->opaque[0] = 0;
  IXSI_TRY(ixsi_begin(&call, op, ctx, args));
  if (!plan) return IXSI_REFUSE(&call, IXS_INVALID, "plan is NULL");
  plan_contents *contents = (plan_contents *)plan;
  IXSI_TRY(ixsi_restrict_variants(&call, forced, excluded));
  IXSI_TRY(ixsi_choose_cell(&call));
  IXSI_TRY(ixsi_bind_shapes(&call));
  IXSI_TRY(ixsi_measure_workspace(&call, &contents->workspace_size));
  contents->op = call.op;
  contents->cell = call.cell;
  contents->no_workspace = call.no_workspace;
  contents->uses_atomics = call.uses_atomics;
  contents->gpu = call.gpu;
  contents->forced = call.forced;
  contents->excluded = call.excluded;
  contents->expanded = call.expanded;
  contents->broadcasts = ixsi_find_broadcasts(&call);
  contents->sku = call.cell->sku;
  contents->precision = call.cell->signature->precision;
  if (call.uses_atomics) {
    contents->sku.schedule = "scatter_atomic";
    contents->sku.name = call.cell->atomic_name;
    contents->precision.deterministic = contents->precision.bit_stable = false;
  }
  memcpy(contents->size, call.size, (size_t)call.op->info.size_count * sizeof *call.size);
  ixsi_find_fast_path(&call, &contents->fast_path);
  contents->mark = PLAN_MARK;
  return IXS_OK;
}

static ixs_status check_sizes(const ixsi_call *call, const plan_contents *plan) {
  for (int size = 0; size < call->op->info.size_count; size++) {
    const ixsi_extent *given = &call->size[size], *planned = &plan->size[size];
    bool same = given->rank == planned->rank;
    for (int axis = 0; same && axis < given->rank; axis++) same = given->shape[axis] == planned->shape[axis];
    if (same) continue;
    return IXSI_REFUSE(call, IXS_INVALID, "%s has %s = %s, but the plan was made for %s",
                       ixsi_arg_name(call, given->source < 0 ? planned->source : given->source),
                       call->op->sizes[size].name, ixsi_shape_text(given->rank, given->shape).text,
                       ixsi_shape_text(planned->rank, planned->shape).text);
  }
  return IXS_OK;
}

static inline ixs_status adopt_plan(ixsi_call *call, const plan_contents *plan) {
  if (!plan || plan->op != call->op) {
    return IXSI_REFUSE(call, IXS_INVALID, "plan was not filled by ixs_%s_plan", call->op->info.name);
  }
  call->cell = plan->cell;
  call->arch = plan->cell->arch;
  call->no_workspace = plan->no_workspace;
  call->uses_atomics = plan->uses_atomics;
  call->gpu = plan->gpu;
  call->forced = plan->forced;
  call->excluded = plan->excluded;
  return IXS_OK;
}

static ixs_status bind_to_plan(ixsi_call *call, const plan_contents *plan) {
  IXSI_TRY(ixsi_check_cell(call));
  IXSI_TRY(ixsi_bind_shapes(call));
  IXSI_TRY(check_sizes(call, plan));
  IXSI_TRY(ixsi_check_broadcasts(call, &plan->broadcasts));
  IXSI_TRY(bind_data(call));
  call->expanded = plan->expanded;
  return ixsi_check_expanded_axes(call);
}

ixs_status ixs_op_can_implement(const ixs_op *op, const ixs_plan *plan, const ixs_context *ctx,
                                const void *args) {
  ixsi_call call;
  IXSI_TRY(ixsi_begin(&call, op, ctx, args));
  IXSI_TRY(adopt_plan(&call, open_plan(plan)));
  IXSI_TRY(bind_to_plan(&call, open_plan(plan)));
  IXSI_TRY(ixsi_check_hardware(&call));
  return call.ctx->workspace ? ixsi_check_workspace(&call, ixs_plan_workspace_size(plan)) : IXS_OK;
}

static inline ixs_status run_plan(ixsi_call *call, const plan_contents *contents) {
  IXSI_TRY(adopt_plan(call, contents));
  const ixsi_fast_path *fast_path = &contents->fast_path;
  ixsi_address base[IXSI_MAX_OPERANDS];
  if (ixsi_fits_fast_path(call, fast_path, base)) {
    if (fast_path->is_direct) return call->arch->backend->run_direct_call(&fast_path->direct_call, base);
    memcpy(call->size, contents->size, (size_t)call->op->info.size_count * sizeof *call->size);
    return ixsi_run_fast_path(call, fast_path, base);
  }
  IXSI_TRY(bind_to_plan(call, contents));
  IXSI_TRY(ixsi_check_workspace(call, contents->workspace_size));
  return ixsi_run_stages(call, call->ctx->workspace);
}

ixs_status ixs_op_run(const ixs_op *op, const ixs_plan *plan, const ixs_context *ctx, const void *args) {
  ixsi_call call;
  IXSI_TRY(ixsi_begin(&call, op, ctx, args));
  return run_plan(&call, open_plan(plan));
}

ixs_status ixs_op_run_with(const ixs_op *op, const ixs_plan *plan, const ixs_context *ctx, const void *args,
                           const ixs_kept_sort *sorts, int count) {
  ixsi_call call;
  IXSI_TRY(ixsi_begin(&call, op, ctx, args));
  if (count < 0 || (count && !sorts))
    return IXSI_REFUSE(&call, IXS_INVALID, "sorts is NULL, or count is negative");
  for (int number = 0; number < count; number++) IXSI_TRY(ixsi_check_pairs(&call, &sorts[number]));
  call.kept_sorts = sorts;
  call.kept_sort_count = count;
  if (plan) return run_plan(&call, open_plan(plan));
  IXSI_TRY(ixsi_choose_cell(&call));
  return check_and_run(&call);
}

ixs_status ixs_op_variants(const ixs_op *op, const ixs_plan *plan, const ixs_context *ctx, const void *args,
                           ixs_variants *launched) {
  ixsi_call call;
  IXSI_TRY(ixsi_begin(&call, op, ctx, args));
  if (!launched) return IXSI_REFUSE(&call, IXS_INVALID, "launched is NULL");
  IXSI_TRY(adopt_plan(&call, open_plan(plan)));
  IXSI_TRY(bind_to_plan(&call, open_plan(plan)));
  ixs_variants of_stage[call.op->stage_count];
  IXSI_TRY(ixsi_dry_run(&call, of_stage));
  *launched = 0;
  for (int stage = 0; stage < call.op->stage_count; stage++) *launched |= of_stage[stage];
  return IXS_OK;
}

size_t ixs_plan_workspace_size(const ixs_plan *plan) {
  const plan_contents *contents = open_plan(plan);
  return contents ? contents->workspace_size : 0;
}

const ixs_sku *ixs_plan_sku(const ixs_plan *plan) {
  const plan_contents *contents = open_plan(plan);
  return contents ? &contents->sku : NULL;
}

const ixs_precision *ixs_plan_precision(const ixs_plan *plan) {
  const plan_contents *contents = open_plan(plan);
  return contents ? &contents->precision : NULL;
}

const ixs_arg *ixs_op_arg(const ixs_op *op, int number) {
  return op && number >= 0 && number < op->arg_count ? &((const ixsi_op *)op)->args[number].info : NULL;
}

const ixs_size *ixs_op_size(const ixs_op *op, int number) {
  return op && number >= 0 && number < op->size_count ? &((const ixsi_op *)op)->sizes[number] : NULL;
}

const ixs_cell *ixs_op_cell(const ixs_op *op, int number) {
  return op && number >= 0 && number < op->cell_count ? &((const ixsi_op *)op)->cells[number].info : NULL;
}
