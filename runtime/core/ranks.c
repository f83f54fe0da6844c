/* Finds how many axes each `A...` has, from the ranks of the tensors and the values of the positions. */
#include "call.h"

#include <inttypes.h>

typedef struct solver {
  ixsi_call *call;
  uint32_t given; /* A bit for each tensor whose rank is known. */
  int open;       /* The count of sizes whose rank is not known yet. */
} solver;

/* Consecutive dims have `known` axes, besides those of `open` dims, the last of which is of `size`. */
typedef struct axis_count {
  int known, open, size;
} axis_count;

static inline axis_count count_axes(const ixsi_call *call, const ixs_dim *dims, int dim_count) {
  axis_count count = {0, 0, -1};
  for (int dim = 0; dim < dim_count; dim++) {
    const int rank = ixsi_rank_of(call, &dims[dim]);
    if (rank >= 0) {
      count.known += rank;
    } else {
      count.open++;
      count.size = dims[dim].size;
    }
  }
  return count;
}

int ixsi_declared_rank(const ixsi_call *call, int tensor) {
  const ixs_arg *info = &call->op->args[tensor].info;
  const axis_count count = count_axes(call, info->dims, info->dim_count);
  return count.open ? -1 : count.known;
}

/* If just one dim is open, it gets what the others leave of `total`. False if that cannot be a rank. */
static inline bool close_dim(solver *s, axis_count count, int64_t total) {
  if (count.open != 1) return true;
  if (total < count.known || total - count.known > IXS_MAX_RANK) return false;
  s->call->size[count.size].rank = (int32_t)(total - count.known);
  s->open--;
  return true;
}

static bool use_tensor(solver *s, int arg) {
  const ixs_arg *info = &s->call->op->args[arg].info;
  if (!(s->given >> arg & 1) || (info->flags & IXS_ARG_BROADCAST)) return true;
  const ixs_tensor *tensor = ixsi_field(s->call, arg);
  return close_dim(s, count_axes(s->call, info->dims, info->dim_count), tensor->rank);
}

static bool require_axes(solver *s, const ixs_dim *dims, int dim_count, int64_t total) {
  const axis_count count = count_axes(s->call, dims, dim_count);
  return count.open ? close_dim(s, count, total) : count.known == total;
}

/* A position counts the axes before its dim. A negative one counts those after it, so it tells of the axes
 * before only if the rank of its tensor is known. */
static bool use_position(solver *s, int arg) {
  const ixsi_anchor anchor = s->call->op->args[arg].anchor;
  const ixs_arg *info = &s->call->op->args[anchor.tensor].info;
  const int64_t position = *(const int64_t *)ixsi_field(s->call, arg);
  int64_t before = position;
  if (s->given >> anchor.tensor & 1) {
    const ixs_tensor *tensor = ixsi_field(s->call, anchor.tensor);
    if (position < 0) before += tensor->rank;
    if (before < 0 || before >= tensor->rank) return false;
  }
  if (before >= 0 && !require_axes(s, info->dims, anchor.dim, before)) return false;
  const int next = anchor.dim + 1;
  return position >= 0 || !s->open ||
         require_axes(s, info->dims + next, info->dim_count - next, -1 - position);
}

/* Gives one open size the least rank that holds each broadcast input. False if none has just one open. */
static bool use_broadcast_inputs(solver *s) {
  int size = -1, rank = 0;
  for (int arg = 0; arg < s->call->op->info.arg_count; arg++) {
    const ixs_arg *info = &s->call->op->args[arg].info;
    if (!(s->given >> arg & 1) || !(info->flags & IXS_ARG_BROADCAST)) continue;
    const axis_count count = count_axes(s->call, info->dims, info->dim_count);
    if (count.open != 1 || (size >= 0 && count.size != size)) continue;
    const ixs_tensor *tensor = ixsi_field(s->call, arg);
    size = count.size;
    if (tensor->rank - count.known > rank) rank = tensor->rank - count.known;
  }
  return size >= 0 && close_dim(s, (axis_count){0, 1, size}, rank);
}

int ixsi_solve_ranks(ixsi_call *call, uint32_t given) {
  const ixsi_op *op = call->op;
  solver s = {call, given, 0};
  for (int size = 0; size < op->info.size_count; size++) s.open += call->size[size].rank < 0;
  for (;;) {
    const int was_open = s.open;
    for (int arg = 0; s.open && arg < op->info.arg_count; arg++) {
      if (!use_tensor(&s, arg)) return arg;
    }
    for (int arg = 0; arg < op->info.arg_count; arg++) {
      if (op->args[arg].info.kind == IXS_ARG_POSITION && !use_position(&s, arg)) return arg;
    }
    if (s.open == was_open && (!s.open || !use_broadcast_inputs(&s))) return -1;
  }
}

ixs_status ixsi_check_rank(const ixsi_call *call, int arg) {
  const ixs_tensor *tensor = ixsi_field(call, arg);
  if (tensor->rank >= 0 && tensor->rank <= IXS_MAX_RANK) return IXS_OK;
  return IXSI_REFUSE(call, IXS_INVALID, "%s has rank %d, but a rank is 0 to %d", ixsi_arg_name(call, arg),
                     tensor->rank, IXS_MAX_RANK);
}

ixs_status ixsi_refuse_position(const ixsi_call *call, int arg, uint32_t given) {
  const ixsi_arg *declared = &call->op->args[arg];
  const int anchor = declared->anchor.tensor;
  const int64_t position = *(const int64_t *)ixsi_field(call, arg);
  if (!(given >> anchor & 1)) {
    return IXSI_REFUSE(call, IXS_INVALID, "%s is %" PRId64 ", which is no axis of these tensors",
                       declared->info.name, position);
  }
  const ixs_tensor *tensor = ixsi_field(call, anchor);
  return IXSI_REFUSE(call, IXS_INVALID, "%s is %" PRId64 ", but must be the %s in %s, which is %s of rank %d",
                     declared->info.name, position, declared->info.declaration, ixsi_arg_name(call, anchor),
                     call->op->args[anchor].info.declaration, tensor->rank);
}
