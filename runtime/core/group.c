/* The sort on its own. It is described as an op with no stages, so that it is checked like one. */
#include "core/backend.h"
#include "math/integers.h"

#include <inttypes.h>

enum { IDS, ORDER, OFFSETS };
enum { N, S };

#define TENSOR(field, declaration, flags, variable, ...)                                                     \
  .name = #field, declaration, IXS_ARG_TENSOR, flags, offsetof(ixs_group_args, field), variable,             \
  .dims = (const ixs_dim[]){{__VA_ARGS__}}, .dim_count = 1, .size = -1

static const ixsi_arg arguments[] = {
    {.info = {TENSOR(ids, "I[N]", 0, 0, N, 0)}},
    {.info = {TENSOR(order, "J[N]", IXS_ARG_OUTPUT, 1, N, 0)}},
    {.info = {TENSOR(offsets, "J[S + 1]", IXS_ARG_OUTPUT, 1, S, 1)}},
};

static const ixs_size sizes[] = {{.name = "N"}, {.name = "S"}};

static const ixsi_op op = {
    .info = {.name = "group", .arg_count = 3, .size_count = 2},
    .args = arguments,
    .sizes = sizes,
};

static const ixsi_op without_offsets = {
    .info = {.name = "sort", .arg_count = OFFSETS, .size_count = 2},
    .args = arguments,
    .sizes = sizes,
};

static ixs_status check_dtypes(const ixsi_call *call) {
  IXSI_TRY(ixsi_check_dtypes_agree(call));
  for (int arg = IDS; arg <= ORDER; arg++) {
    const ixs_dtype dtype = ((const ixs_tensor *)ixsi_field(call, arg))->dtype;
    if (dtype == IXS_I32 || dtype == IXS_I64 || dtype == IXS_U32) continue;
    return IXSI_REFUSE(call, IXS_UNSUPPORTED, "%s is %s, but must be i32, i64 or u32",
                       ixsi_arg_name(call, arg), ixs_dtype_name(dtype));
  }
  return IXS_OK;
}

static ixs_status bind(ixsi_call *call, const ixs_context *ctx, const ixs_group_args *args, ixsi_keys *keys) {
  IXSI_TRY(ixsi_begin(call, &op.info, ctx, args));
  IXSI_TRY(check_dtypes(call));
  IXSI_TRY(ixsi_choose_arch(call));
  IXSI_TRY(ixsi_bind_shapes(call));
  const int64_t count = call->size[N].count, segments = call->size[S].count;
  IXSI_TRY(ixsi_check_sort(call, IDS, count, segments));
  if (args->order.dtype == IXS_I32 && count > INT32_MAX) {
    return IXSI_REFUSE(call, IXS_INVALID, "order is i32, which cannot count %" PRId64 " ids", count);
  }
  *keys = (ixsi_keys){.dtype = args->ids.dtype,
                      .wraps = call->ctx->wrap_negative,
                      .loops = 1,
                      .count = (uint32_t)count,
                      .segments = (uint32_t)segments,
                      .groups = (uint32_t)segments};
  return IXS_OK;
}

static size_t measure(const ixsi_call *call, const ixsi_keys *keys) {
  ixsi_arena arena = {0};
  ixsi_take(&arena, keys->count, 1, sizeof(uint64_t));
  call->arch->backend->reserve_sort(call, keys, &arena);
  return ixsi_workspace_for(&arena);
}

ixs_status ixs_group_workspace_size(const ixs_context *ctx, const ixs_group_args *args, size_t *size) {
  ixsi_call call;
  ixsi_keys keys;
  IXSI_TRY(bind(&call, ctx, args, &keys));
  if (!size) return IXSI_REFUSE(&call, IXS_INVALID, "size is NULL");
  *size = measure(&call, &keys);
  return IXS_OK;
}

/* The pairs stand in the place of `order`. The offsets only tell the count of segments. */
static ixs_status bind_sort(ixsi_call *call, const ixs_context *ctx, const ixs_kept_sort *sorted,
                            ixs_group_args *args, ixsi_keys *keys) {
  if (!sorted) return ixsi_fail(IXS_INVALID, without_offsets.info.name, "sorted is NULL"), IXS_INVALID;
  *args = (ixs_group_args){
      .ids = sorted->ids,
      .order = ixs_vector(sorted->pairs, IXS_I64, sorted->ids.shape[0]),
      .offsets = ixs_vector(NULL, IXS_I64, ixsi_add_i64(sorted->segments, 1)),
  };
  return bind(call, ctx, args, keys);
}

ixs_status ixs_kept_sort_workspace_size(const ixs_context *ctx, const ixs_kept_sort *sorted, size_t *size) {
  ixsi_call call;
  ixs_group_args args;
  ixsi_keys keys;
  IXSI_TRY(bind_sort(&call, ctx, sorted, &args, &keys));
  return ixs_group_workspace_size(ctx, &args, size);
}

ixs_status ixs_kept_sort_fill(const ixs_context *ctx, const ixs_kept_sort *sorted) {
  ixsi_call call;
  ixs_group_args args;
  ixsi_keys keys;
  void *workspace = NULL;
  IXSI_TRY(bind_sort(&call, ctx, sorted, &args, &keys));
  IXSI_TRY(ixsi_check_pairs(&call, sorted));
  call.op = &without_offsets;
  IXSI_TRY(ixsi_bind_views(&call));
  IXSI_TRY(ixsi_check_overlap(&call));
  IXSI_TRY(ixsi_get_workspace(&call, measure(&call, &keys), &workspace));
  ixsi_arena arena = ixsi_arena_in(workspace);
  keys.base = call.view[IDS].base;
  keys.stride[0] = call.view[IDS].stride[0];
  keys.wraps = sorted->wrap_negative;
  const ixs_status status = call.arch->backend->sort(&call, &keys, (uintptr_t)sorted->pairs, &arena);
  ixsi_put_workspace(&call, workspace);
  return status;
}

ixs_status ixs_group(const ixs_context *ctx, const ixs_group_args *args) {
  ixsi_call call;
  ixsi_grouping grouping;
  IXSI_TRY(bind(&call, ctx, args, &grouping.keys));
  IXSI_TRY(ixsi_bind_views(&call));
  IXSI_TRY(ixsi_check_overlap(&call));
  void *workspace = NULL;
  IXSI_TRY(ixsi_get_workspace(&call, measure(&call, &grouping.keys), &workspace));

  const ixsi_view *view = call.view;
  ixsi_arena arena = ixsi_arena_in(workspace);
  grouping.keys.base = view[IDS].base;
  grouping.keys.stride[0] = view[IDS].stride[0];
  grouping.pairs = ixsi_take(&arena, grouping.keys.count, 1, sizeof(uint64_t));
  grouping.order = (ixsi_ids){view[ORDER].base, view[ORDER].stride[0], args->order.dtype};
  grouping.offsets = (ixsi_ids){view[OFFSETS].base, view[OFFSETS].stride[0], args->offsets.dtype};
  grouping.faults = call.ctx->faults;
  const ixsi_backend *backend = call.arch->backend;
  ixs_status status = backend->sort(&call, &grouping.keys, grouping.pairs, &arena);
  if (status == IXS_OK) status = backend->write_grouping(&call, &grouping);
  ixsi_put_workspace(&call, workspace);
  return status;
}
