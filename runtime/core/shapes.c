/* Finds the value of each size from the arguments, and checks every shape against its declaration. */
#include "core/call.h"
#include "core/dtypes.h"

#include <inttypes.h>

enum { NO_SOURCE = -1, BY_RULE = -2 };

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
  IXSI_TRY(ixsi_check_rank(call, arg));
  if (!can_be_counted(tensor->rank, tensor->shape)) {
    return IXSI_REFUSE(call, IXS_INVALID, "%s has shape %s, which is negative or overflows 64 bits",
                       ixsi_arg_name(call, arg), ixsi_shape_text(tensor->rank, tensor->shape).text);
  }
  if (!ixsi_is_packed(tensor->dtype)) return IXS_OK;
  const ixsi_dtype *dtype = ixsi_dtype_of(tensor->dtype);
  if (tensor->rank && !(tensor->shape[tensor->rank - 1] % dtype->block)) return IXS_OK;
  return IXSI_REFUSE(call, IXS_INVALID, "%s has shape %s, but %s needs a last axis that is a multiple of %d",
                     ixsi_arg_name(call, arg), ixsi_shape_text(tensor->rank, tensor->shape).text, dtype->name,
                     dtype->block);
}

/* Names what the expected shape of `arg` came from, as in "D = [4] from weight". */
static ixsi_text origins(const ixsi_call *call, int arg) {
  const ixs_arg *declared = &call->op->args[arg].info;
  ixsi_text text = {""};
  for (int dim = 0; dim < declared->dim_count; dim++) {
    const int size = declared->dims[dim].size;
    if (size < 0 || call->size[size].source == arg || call->size[size].source == NO_SOURCE) continue;
    const ixsi_extent *extent = &call->size[size];
    ixsi_append(&text, "%s %s = %s", text.text[0] ? "," : " with", call->op->sizes[size].name,
                ixsi_shape_text(extent->rank, extent->shape).text);
    if (extent->source >= 0) ixsi_append(&text, " from %s", ixsi_arg_name(call, extent->source));
  }
  return text;
}

ixs_status ixsi_refuse_shape(const ixsi_call *call, int arg) {
  const ixs_tensor *tensor = ixsi_field(call, arg);
  return IXSI_REFUSE(call, IXS_INVALID, "%s has shape %s of rank %d, but must be %s%s",
                     ixsi_arg_name(call, arg), ixsi_shape_text(tensor->rank, tensor->shape).text,
                     tensor->rank, call->op->args[arg].info.declaration, origins(call, arg).text);
}

ixs_status ixsi_bind_size_argument(ixsi_call *call, int arg) {
  const int64_t value = *(const int64_t *)ixsi_field(call, arg);
  ixsi_extent *extent = &call->size[call->op->args[arg].info.size];
  if (value < 0 || (value && extent->source >= 0 && value != extent->count)) {
    return IXSI_REFUSE(call, IXS_INVALID, "%s is %" PRId64 ", but must be %s, and not negative",
                       ixsi_arg_name(call, arg), value, call->op->args[arg].info.declaration);
  }
  if (value) *extent = (ixsi_extent){.rank = 1, .source = arg, .count = value, .shape = {value}};
  return IXS_OK;
}

/* Gives each size that is still open this tensor's value for it, and compares the others. */
static ixs_status match_sizes(ixsi_call *call, int arg, const ixs_tensor *tensor) {
  const ixs_arg *declared = &call->op->args[arg].info;
  if (ixsi_declared_rank(call, arg) != tensor->rank) return ixsi_refuse_shape(call, arg);
  const int64_t *given = tensor->shape;
  for (const ixs_dim *dim = declared->dims; dim < declared->dims + declared->dim_count; dim++) {
    if (dim->size < 0) {
      if (*given++ != dim->extra) return ixsi_refuse_shape(call, arg);
      continue;
    }
    ixsi_extent *extent = &call->size[dim->size];
    const bool is_open = extent->source < 0;
    if (is_open) extent->count = 1;
    for (int axis = 0; axis < extent->rank; axis++) {
      const int64_t length = *given++ - dim->extra;
      if (length < 0 || (!is_open && length != extent->shape[axis])) return ixsi_refuse_shape(call, arg);
      extent->shape[axis] = length;
      if (is_open) extent->count *= length;
    }
    if (is_open) extent->source = arg;
  }
  return IXS_OK;
}

/* Returns the rank, or -1 if that is too large. The length of a size that is not known stays -1. */
int ixsi_declared_shape(const ixsi_call *call, int tensor, int64_t shape[IXS_MAX_RANK]) {
  const ixs_arg *declared = &call->op->args[tensor].info;
  int rank = 0;
  for (const ixs_dim *dim = declared->dims; dim < declared->dims + declared->dim_count; dim++) {
    for (int axis = 0; axis < ixsi_rank_of(call, dim); axis++) {
      const int64_t length = dim->size < 0 ? 0 : call->size[dim->size].shape[axis];
      if (rank == IXS_MAX_RANK) return -1;
      shape[rank++] = length < 0 ? -1 : (int64_t)((uint64_t)length + (uint64_t)dim->extra);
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
    if (back > rank || (length != 1 && length != shape[rank - back])) return ixsi_refuse_shape(call, arg);
  }
  return IXS_OK;
}

static ixs_status check_stage(const ixsi_call *call, const ixsi_stage *stage) {
  int rank = 0;
  for (int axis = 0; axis < stage->axis_count && stage->schedule == IXSI_AUDIT; axis++)
    rank += call->size[stage->axes[axis]].rank;
  if (rank > IXS_MAX_RANK && call->ctx->faults) {
    return IXSI_REFUSE(call, IXS_UNSUPPORTED, "ctx.faults is set, and an index has over %d axes",
                       IXS_MAX_RANK);
  }
  if (stage->term_axis < 0) return IXS_OK;
  const ixsi_extent *terms = &call->size[stage->term_axis];
  double count = (double)terms->count; /* Even groups have their terms numbered through. */
  for (uint32_t left = stage->schedule == IXSI_EVENLY ? stage->batch_axes : 0; left; left &= left - 1)
    count *= (double)call->size[__builtin_ctz(left)].count;
  if (count <= (double)MAX_TERMS) return IXS_OK;
  return IXSI_REFUSE(call, IXS_INVALID, "%s gives a reduction %.0f terms, but the limit is 2^42",
                     ixsi_arg_name(call, terms->source >= 0 ? terms->source : stage->target), count);
}

/* A tensor may have given the size a value already, which must then agree. */
static ixs_status derive_size(ixsi_call *call, int size) {
  const ixs_size *declared = &call->op->sizes[size];
  const ixsi_extent given = call->size[size];
  int64_t value = 0;
  if (!ixsi_apply_rule(call, &declared->rule, &value))
    return IXSI_REFUSE(call, IXS_INVALID, "the size %s overflows 64 bits", declared->name);
  value = ixsi_clamp(value, 0, INT64_MAX);
  call->size[size] = (ixsi_extent){.rank = 1, .source = BY_RULE, .count = value, .shape = {value}};
  return given.source < 0 || given.count == value ? IXS_OK : ixsi_refuse_shape(call, given.source);
}

void ixsi_open_sizes(ixsi_call *call) {
  for (int size = 0; size < call->op->info.size_count; size++) {
    ixsi_extent *extent = &call->size[size];
    extent->rank = call->op->sizes[size].variadic ? -1 : 1;
    extent->source = NO_SOURCE;
    extent->count = extent->shape[0] = 0;
  }
}

static ixs_status check_needs(const ixsi_call *call) {
  for (uint32_t left = call->given; left; left &= left - 1) {
    const ixs_arg *output = &call->op->args[__builtin_ctz(left)].info;
    const uint32_t missing = output->needs & ~call->given;
    if (!missing) continue;
    return IXSI_REFUSE(call, IXS_INVALID, "%s needs %s, which is left out", output->name,
                       ixsi_arg_name(call, __builtin_ctz(missing)));
  }
  return IXS_OK;
}

/* A size that stays open is one that no output of this call needs. */
static ixs_status fix_sizes(ixsi_call *call) {
  const ixsi_op *op = call->op;
  uint32_t given = 0;
  ixsi_open_sizes(call);
  for (int arg = 0; arg < op->info.arg_count; arg++) {
    const ixs_tensor *tensor = ixsi_given(call, arg);
    if (tensor) IXSI_TRY(check_sane(call, arg, tensor));
    if (tensor) given |= 1U << arg;
    if (op->args[arg].info.kind == IXS_ARG_SIZE) IXSI_TRY(ixsi_bind_size_argument(call, arg));
  }
  call->given = given;
  IXSI_TRY(check_needs(call));
  const int misfit = ixsi_solve_ranks(call, given);
  if (misfit >= 0) {
    return given >> misfit & 1 ? ixsi_refuse_shape(call, misfit) : ixsi_refuse_position(call, misfit, given);
  }
  for (int arg = 0; arg < op->info.arg_count; arg++) {
    const ixs_tensor *tensor = ixsi_given(call, arg);
    if (tensor && !(op->args[arg].info.flags & IXS_ARG_BROADCAST)) IXSI_TRY(match_sizes(call, arg, tensor));
  }
  for (int size = 0; size < op->info.size_count; size++) {
    if (call->size[size].source < 0 && op->sizes[size].variadic) call->size[size].rank = 1;
    if (op->sizes[size].rule.step_count) IXSI_TRY(derive_size(call, size));
  }
  return IXS_OK;
}

ixs_status ixsi_bind_shapes(ixsi_call *call) {
  const ixsi_op *op = call->op;
  IXSI_TRY(fix_sizes(call));
  for (int arg = 0; arg < op->info.arg_count + op->temporary_count; arg++) {
    if (arg >= op->info.arg_count) {
      IXSI_TRY(check_derived_shape(call, arg, NULL));
    } else if (op->args[arg].info.flags & (IXS_ARG_BROADCAST | IXS_ARG_OPTIONAL) && op->args[arg].info.dims) {
      IXSI_TRY(check_derived_shape(call, arg, ixsi_given(call, arg)));
    }
  }
  for (int stage = 0; stage < op->stage_count; stage++) IXSI_TRY(check_stage(call, &op->stages[stage]));
  for (int size = 0; size < op->info.size_count; size++) call->nest.frame.size[size] = call->size[size].count;
  return IXS_OK;
}
