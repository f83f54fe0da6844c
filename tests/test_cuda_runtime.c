/* Living with the caller's own use of CUDA: graphs, and errors that are pending. */
#include "each_arch.h"
#include "naive.h"

#include "driver/device.h"

#if IXSI_HAS_CUDA
#include <cuda_runtime_api.h>

/* Each test is a new process, so the first capture is also the library's first launch. */
static void replay_backward(ixs_context ctx, int64_t count, bool is_planned) {
  enum { ROWS = 50000, WIDTH = 4 };
  static const int64_t distinct[] = {ROWS + 10, 1, 300};
  rng random = {1};
  const float *grads = random_reals(&random, count * WIDTH);
  const ixs_embedding_backward_args args = {.grad_out = upload(ixs_matrix(grads, IXS_F32, count, WIDTH)),
                                            .indices = new_vector(IXS_I64, count),
                                            .grad_weight = new_matrix(IXS_F32, ROWS, WIDTH)};
  ixs_plan plan;
  give_faults(&ctx);
  if (is_planned) {
    MUST(ixs_embedding_backward_plan(&ctx, &args, &plan));
    give_workspace(&ctx, ixs_plan_workspace_size(&plan));
  }
  device_begin_graph();
  MUST(is_planned ? ixs_embedding_backward_run(&plan, &ctx, &args) : ixs_embedding_backward(&ctx, &args));
  void *graph = device_end_graph();
  EXPECT_POISON(args.grad_weight);

  for (int i = 0; i < COUNT_OF(distinct); i++) {
    const int64_t *ids = random_ids(&random, count, 0, distinct[i]);
    describe_case("%ld ids below %ld", (long)count, (long)distinct[i]);
    copy_bytes(args.indices.data, ids, (size_t)count * sizeof *ids);
    device_launch_graph(graph);
    EXPECT_BYTES(args.grad_weight, naive_reduce(SUM, grads, WIDTH, naive_group(ids, count, ROWS, false)));
    expect_faults(&ctx, naive_faults(ids, count, ROWS, false), __FILE__, __LINE__);
  }
  device_free_graph(graph);
  arrays_release();
}

static const int64_t COUNTS[] = {3072, 3073, 1000000};

ON_GPU(graphs, hold_one_call) {
  for (int i = 0; i < COUNT_OF(COUNTS); i++) replay_backward(*ctx, COUNTS[i], false);
}

ON_GPU(graphs, hold_a_planned_run) {
  for (int i = 0; i < COUNT_OF(COUNTS); i++) replay_backward(*ctx, COUNTS[i], true);
}

ON_GPU(graphs, hold_a_chain_of_calls) {
  const ixs_tensor rows = column_of(F32(1, 2, 4, 8)), ids = I64(1, 0, 1, 1);
  const ixs_tensor order = new_vector(IXS_I64, 4), offsets = new_vector(IXS_I64, 3);
  const ixs_tensor sums = new_matrix(IXS_F32, 2, 1), out = new_matrix(IXS_F32, 4, 1);
  device_begin_graph();
  RUN(ctx, group, ids, order, offsets);
  RUN(ctx, embedding_bag_sum, .weight = rows, .indices = order, .offsets = offsets, .out = sums);
  RUN(ctx, embedding, .weight = sums, .indices = ids, .out = out);
  void *graph = device_end_graph();
  device_launch_graph(graph);
  EXPECT(out, 13, 2, 13, 13);
  copy_bytes(ids.data, (const int64_t[]){0, 0, 5, 1}, sizeof(int64_t[4]));
  device_launch_graph(graph);
  EXPECT(out, 3, 3, 0, 8);
  device_free_graph(graph);
}

/* The host can then watch the record, with no wait. */
ON_GPU(faults, may_lie_in_pinned_memory) {
  cr_assert(cudaMallocHost((void **)&ctx->faults, sizeof *ctx->faults) == cudaSuccess);
  *ctx->faults = (ixs_faults){0};
  const ixs_tensor out = new_matrix(IXS_F32, 3, 1);
  RUN(ctx, embedding, .weight = column_of(F32(1, 2)), .indices = I64(0, 7, -1), .out = out);
  EXPECT(out, 1, 0, 0);
  cr_expect(ctx->faults->too_large == 1 && ctx->faults->negative == 1);
  REFUSED(IXS_BAD_INDEX, "position 1: value 7, bound 2", ixs_faults_check(ctx));
  MUST(ixs_faults_check(ctx));
  cr_assert(cudaFreeHost(ctx->faults) == cudaSuccess);
}

ON_GPU(pending_errors, are_neither_reported_nor_cleared) {
  const ixs_unsorted_segment_sum_args args = {F32(1, 2, 4), I64(1, 0, 1), new_vector(IXS_F32, 2)};
  const cudaError_t pending = cudaSetDevice(1 << 20);
  cr_assert(pending != cudaSuccess && cudaPeekAtLastError() == pending);
  MUST(ixs_unsorted_segment_sum(ctx, &args));
  cr_expect(cudaGetLastError() == pending);
  EXPECT(args.out, 2, 5);
}

#else
Test(graphs, need_cuda) {
  cr_skip_test("this build is CPU-only");
}
#endif
