/* Finds the value of each size from the arguments, and checks every shape against its declaration. */
#include "core/call.h"

#include <inttypes.h>

static const int64_t MAX_TERMS = (int64_t)1 << (7 * IXSI_LEVELS);

/* Empty axes count as 1, so that no product of some of the axes overflows either. */
static bool can_be_counted(int rank, const int64_t *shape) {
  int64_t count = 1;
  for (int axis = 0; axis < rank; axis++) {
    if (shape[axis] < 0 || __builtin_mul_overflow(count, shape[axis] ? shape[axis] : 1, &count)) return false;
  }
  return true;
}

static ixs_status check_sane(const ixsi_call *call, int arg, const ixs_tensor *tensor) {
  if (tensor->rank < 0 || tensor->rank > IXS_MAX_RANK) {
    return IXSI_REFUSE(call, IXS_INVALID, "%s has rank %d, but a rank is 0 to %d", ixsi_arg_name(call, arg),
                       tensor->rank, IXS_MAX_RANK);
  }
  if (can_be_counted(tensor->rank, tensor->shape)) return IXS_OK;
  return IXSI_REFUSE(call, IXS_INVALID, "%s has shape %s, which is negative or overflows 64 bits",
                     ixsi_arg_name(call, arg), ixsi_shape_text(tensor->rank, tensor->shape).text);
}

static int declared_rank(const ixsi_call *call, int tensor, int dims) {
  int rank = 0;
  for (int dim = 0; dim < dims; dim++) rank += ixsi_rank_of(call, &call->op->args[tensor].dims[dim]);
  return rank;
}

/* Names what the expected shape of `arg` came from, as in "D = [4] from weight". */
static ixsi_text origins(const ixsi_call *call, int arg) {
  const ixsi_arg *declared = &call->op->args[arg];
  ixsi_text text = {""};
  for (int dim = 0; dim < declared->dim_count; dim++) {
    const int size = declared->dims[dim].size;
    if (size < 0 || call->size[size].source < 0 || call->size[size].source == arg) continue;
    const ixsi_extent *extent = &call->size[size];
    ixsi_append(&text, "%s %s = %s from %s", text.text[0] ? "," : " with", call->op->sizes[size].name,
                ixsi_shape_text(extent->rank, extent->shape).text, ixsi_arg_name(call, extent->source));
  }
  return text;
}

static ixs_status refuse_shape(const ixsi_call *call, int arg) {
  const ixs_tensor *tensor = ixsi_field(call, arg);
  return IXSI_REFUSE(call, IXS_INVALID, "%s has shape %s of rank %d, but must be %s%s",
                     ixsi_arg_name(call, arg), ixsi_shape_text(tensor->rank, tensor->shape).text,
                     tensor->rank, call->op->args[arg].info.declaration, origins(call, arg).text);
}

static ixs_status apply_rank_rule(ixsi_call *call, const ixsi_rank_rule *rule) {
  const ixs_tensor *tensor = ixsi_field(call, rule->tensor);
  const int known = declared_rank(call, rule->tensor, rule->dims);
  int64_t total = tensor->rank;
  if (rule->position >= 0) {
    const int64_t given = *(const int64_t *)ixsi_field(call, rule->position);
    total = given < 0 ? given + tensor->rank : given;
    if (total < known || total >= tensor->rank || (rule->size < 0 && total != known)) {
      return IXSI_REFUSE(
          call, IXS_INVALID, "%s is %" PRId64 ", but must be the %s in %s, which is %s of rank %d",
          ixsi_arg_name(call, rule->position), given, call->op->args[rule->position].info.declaration,
          ixsi_arg_name(call, rule->tensor), call->op->args[rule->tensor].info.declaration, tensor->rank);
    }
  }
  if (total < known) return refuse_shape(call, rule->tensor);
  if (rule->size >= 0) call->size[rule->size].rank = (int32_t)(total - known);
  return IXS_OK;
}

static ixs_status bind_size_argument(ixsi_call *call, int arg) {
  const int64_t value = *(const int64_t *)ixsi_field(call, arg);
  ixsi_extent *extent = &call->size[call->op->args[arg].slot];
  if (value < 0 || (value && extent->source >= 0 && value != extent->count)) {
    return IXSI_REFUSE(call, IXS_INVALID, "%s is %" PRId64 ", but must be %s, and not negative",
                       ixsi_arg_name(call, arg), value, call->op->args[arg].info.declaration);
  }
  if (value) *extent = (ixsi_extent){.rank = 1, .source = arg, .count = value, .shape = {value}};
  return IXS_OK;
}

/* Gives each size that is still open this tensor's value for it, and compares the others. */
static ixs_status match_sizes(ixsi_call *call, int arg, const ixs_tensor *tensor) {
  const ixsi_arg *declared = &call->op->args[arg];
  if (declared_rank(call, arg, declared->dim_count) != tensor->rank) return refuse_shape(call, arg);
  const int64_t *given = tensor->shape;
  for (const ixsi_dim *dim = declared->dims; dim < declared->dims + declared->dim_count; dim++) {
    if (dim->size < 0) {
      if (*given++ != dim->extra) return refuse_shape(call, arg);
      continue;
    }
    ixsi_extent *extent = &call->size[dim->size];
    const bool is_open = extent->source < 0;
    if (is_open) extent->count = 1;
    for (int axis = 0; axis < extent->rank; axis++) {
      const int64_t length = *given++ - dim->extra;
      if (length < 0 || (!is_open && length != extent->shape[axis])) return refuse_shape(call, arg);
      extent->shape[axis] = length;
      if (is_open) extent->count *= length;
    }
    if (is_open) extent->source = arg;
  }
  return IXS_OK;
}

int ixsi_declared_shape(const ixsi_call *call, int tensor, int64_t shape[IXS_MAX_RANK]) {
  const ixsi_arg *declared = &call->op->args[tensor];
  int rank = 0;
  for (const ixsi_dim *dim = declared->dims; dim < declared->dims + declared->dim_count; dim++) {
    for (int axis = 0; axis < ixsi_rank_of(call, dim); axis++) {
      const uint64_t length = dim->size < 0 ? 0 : (uint64_t)call->size[dim->size].shape[axis];
      if (rank == IXS_MAX_RANK) return -1;
      shape[rank++] = (int64_t)(length + (uint64_t)dim->extra);
    }
  }
  return rank;
}

/* For broadcast inputs and temporaries, whose full shape no caller's tensor vouches for. */
static ixs_status check_derived_shape(const ixsi_call *call, int arg, const ixs_tensor *tensor) {
  int64_t shape[IXS_MAX_RANK];
  const int rank = ixsi_declared_shape(call, arg, shape);
  if (rank < 0 || !can_be_counted(rank, shape)) {
    return IXSI_REFUSE(call, IXS_INVALID, "%s would have over %d axes or 2^63 elements%s",
                       ixsi_arg_name(call, arg), IXS_MAX_RANK, origins(call, arg).text);
  }
  for (int back = 1; tensor && back <= tensor->rank; back++) {
    const int64_t length = tensor->shape[tensor->rank - back];
    if (back > rank || (length != 1 && length != shape[rank - back])) return refuse_shape(call, arg);
  }
  return IXS_OK;
}

static ixs_status check_stage(const ixsi_call *call, const ixsi_stage *stage) {
  int rank = 0;
  for (int axis = 0; axis < stage->axis_count; axis++) rank += call->size[stage->axes[axis]].rank;
  if (rank > IXS_MAX_RANK && stage->schedule == IXSI_AUDIT && call->ctx->faults) {
    return IXSI_REFUSE(call, IXS_UNSUPPORTED, "ctx.faults is set, and an index has over %d axes",
                       IXS_MAX_RANK);
  }
  if (stage->term_axis < 0 || call->size[stage->term_axis].count <= MAX_TERMS) return IXS_OK;
  return IXSI_REFUSE(call, IXS_INVALID, "%s gives a reduction %" PRId64 " terms, but the limit is 2^42",
                     ixsi_arg_name(call, call->size[stage->term_axis].source),
                     call->size[stage->term_axis].count);
}

static ixs_status fix_sizes(ixsi_call *call) {
  const ixsi_op *op = call->op;
  for (int size = 0; size < op->size_count; size++) {
    ixsi_extent *extent = &call->size[size];
    extent->rank = !op->sizes[size].variadic;
    extent->source = -1;
    extent->count = extent->shape[0] = 0;
  }
  for (int arg = 0; arg < op->info.arg_count; arg++) {
    const ixs_tensor *tensor = ixsi_given(call, arg);
    if (tensor) IXSI_TRY(check_sane(call, arg, tensor));
    if (op->args[arg].info.kind == IXS_ARG_SIZE) IXSI_TRY(bind_size_argument(call, arg));
  }
  for (int rule = 0; rule < op->rank_rule_count; rule++)
    IXSI_TRY(apply_rank_rule(call, &op->rank_rules[rule]));
  for (int arg = 0; arg < op->info.arg_count; arg++) {
    const ixs_tensor *tensor = ixsi_given(call, arg);
    if (tensor && !(op->args[arg].info.flags & IXS_ARG_BROADCAST)) IXSI_TRY(match_sizes(call, arg, tensor));
  }
  return IXS_OK;
}

ixs_status ixsi_bind_shapes(ixsi_call *call) {
  const ixsi_op *op = call->op;
  IXSI_TRY(fix_sizes(call));
  for (int arg = 0; arg < op->info.arg_count + op->temporary_count; arg++) {
    if (arg >= op->info.arg_count) {
      IXSI_TRY(check_derived_shape(call, arg, NULL));
    } else if (op->args[arg].info.flags & (IXS_ARG_BROADCAST | IXS_ARG_OPTIONAL) && op->args[arg].dims) {
      IXSI_TRY(check_derived_shape(call, arg, ixsi_given(call, arg)));
    }
  }
  for (int stage = 0; stage < op->stage_count; stage++) IXSI_TRY(check_stage(call, &op->stages[stage]));
  for (int size = 0; size < op->size_count; size++) call->launch.frame.size[size] = call->size[size].count;
  return IXS_OK;
}
