/* The GPU as a device. */
#include "core/backend.h"
#include "cuda/map/map.h"
#include "cuda/reduce/choice.h"
#include "cuda/reduce/rows.h"
#include "cuda/reduce/segments.h"
#include "cuda/search.h"
#include "cuda/sort/check_order.h"
#include "cuda/sort/sort.h"
#include "cuda/windows/windows.h"

#include <cuda_runtime_api.h>

static ixs_status identify(const char *who, ixsi_gpu *gpu) {
  const char *what = "query the GPU";
  int device = 0, major = 0, minor = 0;
  IXSI_TRY(ixsi_cuda_check(who, what, cudaGetDevice(&device)));
  const struct {
    int *value;
    enum cudaDeviceAttr attribute;
  } questions[] = {{&major, cudaDevAttrComputeCapabilityMajor},
                   {&minor, cudaDevAttrComputeCapabilityMinor},
                   {&gpu->multiprocessors, cudaDevAttrMultiProcessorCount},
                   {&gpu->l2_bytes, cudaDevAttrL2CacheSize}};
  for (size_t k = 0; k < sizeof questions / sizeof *questions; k++)
    IXSI_TRY(ixsi_cuda_check(who, what,
                             cudaDeviceGetAttribute(questions[k].value, questions[k].attribute, device)));
  gpu->sm = 10 * major + minor;
  return IXS_OK;
}

static void reserve(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  if (ixsi_has_groups(stage)) ixsi_cuda_reserve_segments(call, stage, arena);
  if (stage->schedule == IXSI_ROWS) ixsi_cuda_take_row_pieces(call, stage, arena);
}

static bool works_alone(const ixsi_call *call, const ixsi_stage *stage) {
  return stage->schedule == IXSI_ROWS ? call->size[stage->term_axis].count <= IXSI_WHOLE_ROW
                                      : ixsi_cuda_is_small(call, stage);
}

static ixs_status run(ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  ixsi_job job = {.call = call,
                  .stage = stage,
                  .program = ixsi_cuda_program_of(call, stage),
                  .tuning = call->arch->tuning,
                  .nest = &call->nest,
                  .grid = {.gate = call->gate}};
  if (ixsi_has_groups(stage)) return ixsi_cuda_segments(call, &job, arena);
  return stage->schedule == IXSI_ROWS ? ixsi_cuda_rows(&job, arena) : ixsi_cuda_map(&job);
}

static ixs_status search(const ixsi_call *call, const ixsi_search *own) {
  const int64_t in_block = (int64_t)ixsi_search_kernel.threads * ixsi_search_kernel.units;
  return ixsi_launch_kernel(call, &ixsi_search_kernel, ixsi_ceil_div(own->terms, in_block), 0, own);
}

static ixs_status borrow(const ixsi_call *call, size_t size, void **memory) {
  return ixsi_cuda_check(call->op->info.name, "borrow a workspace",
                         cudaMallocAsync(memory, size, call->ctx->stream));
}

static void give_back(const ixsi_call *call, void *memory) {
  (void)cudaFreeAsync(memory, call->ctx->stream);
}

static ixs_status take_faults(const char *who, const ixs_context *ctx, ixs_faults *copy) {
  const char *what = "read ctx.faults";
  IXSI_TRY(ixsi_cuda_check(who, what,
                           cudaMemcpyAsync(copy, ctx->faults, sizeof *copy, cudaMemcpyDefault, ctx->stream)));
  IXSI_TRY(ixsi_cuda_check(who, what, cudaMemsetAsync(ctx->faults, 0, sizeof *copy, ctx->stream)));
  return ixsi_cuda_check(who, what, cudaStreamSynchronize(ctx->stream));
}

const ixsi_backend ixsi_cuda_backend = {
    .identify = identify,
    .reserve = reserve,
    .run = run,
    .works_alone = works_alone,
    .prefers_atomics = ixsi_cuda_prefers_atomics,
    .reserve_sort = ixsi_cuda_reserve_sort,
    .sort = ixsi_cuda_sort,
    .write_grouping = ixsi_cuda_write_grouping,
    .search = search,
    .reserve_turns = ixsi_cuda_reserve_turns,
    .run_turns = ixsi_cuda_run_turns,
    .require_order = ixsi_cuda_require_order,
    .borrow = borrow,
    .give_back = give_back,
    .take_faults = take_faults,
};
