/* Ids that are declared sorted but are not, and offsets that decrease. */
#include "each_arch.h"
#include "naive.h"

#include "driver/device.h"

#include <math.h>

/* A GPU cannot refuse a call for what its memory holds, and notes a fault in its place. */
#define OUT_OF_ORDER(ctx, on_cpu, on_gpu, call)                                                              \
  do {                                                                                                       \
    if ((ctx)->device == IXS_CPU) {                                                                          \
      REFUSED(IXS_INVALID, on_cpu, call);                                                                    \
    } else {                                                                                                 \
      MUST(call);                                                                                            \
      REFUSED(IXS_BAD_INDEX, on_gpu, ixs_faults_check(ctx));                                                 \
    }                                                                                                        \
  } while (0)

static void expect_untouched_or_nan(const ixs_context *ctx, ixs_tensor out) {
  if (ctx->device == IXS_CPU) {
    EXPECT_POISON(out);
    return;
  }
  const int64_t count = out.shape[0] * (out.rank > 1 ? out.shape[1] : 1);
  float *wanted = HOST(float, count);
  for (int64_t at = 0; at < count; at++) wanted[at] = NAN;
  EXPECT_BYTES(out, wanted);
}

/* ---- Ids ---- */

ON_EACH_ARCH(order, any_ids_give_the_sums) {
  const ixs_tensor out = new_vector(IXS_F32, 2);
  RUN(ctx, segment_sum, F32(1, 2, 4), I64(1, 0, 1), out);
  EXPECT(out, 2, 5);
  RUN(ctx, segment_sum, F32(1, 2, 4, 8, 16), I64(0, 1, -1, -1, -1), out);
  EXPECT(out, 1, 2);
  ctx->wrap_negative = true;
  RUN(ctx, segment_sum, F32(1, 2, 4), I64(-1, 0, 1), out);
  EXPECT(out, 2, 5);
}

ON_EACH_ARCH(order, any_ids_give_the_softmax) {
  const ixs_tensor out = new_vector(IXS_F32, 4);
  RUN(ctx, segment_softmax, F32(1, 2, 3, 4), I64(1, 0, 1, 0), 2, out);
  const float *got = download(out);
  for (int n = 0; n < 4; n++) cr_expect(fabs(got[n] - 1 / (1 + exp(n < 2 ? 2 : -2))) < 1e-6, "%g", got[n]);
}

ON_EACH_ARCH(order, threads_count_shuffled_ids) {
  enum { COUNT = 20000, WIDTH = 16, SEGMENTS = 100 };
  rng random = {1};
  const int64_t *ids = random_ids(&random, COUNT, 0, SEGMENTS);
  float *ones = HOST(float, COUNT *WIDTH), *counts = HOST(float, SEGMENTS *WIDTH);
  for (int at = 0; at < COUNT * WIDTH; at++) counts[ids[at / WIDTH] * WIDTH + at % WIDTH] += ones[at] = 1;
  const ixs_tensor out = new_matrix(IXS_F32, SEGMENTS, WIDTH);
  ctx->threads = 2;
  RUN(ctx, segment_sum, upload(ixs_matrix(ones, IXS_F32, COUNT, WIDTH)),
      upload(ixs_vector(ids, IXS_I64, COUNT)), out);
  EXPECT_BYTES(out, counts);
}

enum { SORTED, SHUFFLED, SAWTOOTH, LAST_IS_PADDING, TWO_HALVES, ONE_SWAP, PATTERN_COUNT };

static int32_t *ids_in_pattern(rng *random, int pattern, int64_t count, int64_t segments) {
  const int64_t period = pattern == SAWTOOTH ? 1024 : pattern == TWO_HALVES ? 4096 * (count / 8192) : count;
  int32_t *ids = HOST(int32_t, count);
  for (int64_t n = 0; n < count; n++)
    ids[n] = (int32_t)(pattern == SHUFFLED ? rng_below(random, segments) : n % period * segments / period);
  if (pattern == LAST_IS_PADDING) ids[count - 1] = -1;
  if (pattern == ONE_SWAP) ids[count / 2 / 128 * 128] = 0;
  return ids;
}

/* One plan, workspace and, on a GPU, graph serve every pattern, so each run meets what the last one left. */
static void expect_sums_of_patterns(ixs_context ctx, int64_t count, int64_t segments, int64_t width) {
  rng random = {2};
  const float *rows = random_reals(&random, count * width);
  const ixs_segment_sum_args args = {upload(ixs_matrix(rows, IXS_F32, count, width)),
                                     new_vector(IXS_I32, count), new_matrix(IXS_F32, segments, width)};
  ixs_plan plan;
  MUST(ixs_segment_sum_plan(&ctx, &args, &plan));
  give_workspace(&ctx, ixs_plan_workspace_size(&plan));
  void *graph = NULL;
  if (ctx.device == IXS_CUDA) {
    device_begin_graph();
    MUST(ixs_segment_sum_run(&plan, &ctx, &args));
    graph = device_end_graph();
  }
  int64_t *wide = HOST(int64_t, count);
  for (int turn = 0; turn <= PATTERN_COUNT; turn++) {
    const int32_t *ids = ids_in_pattern(&random, turn % PATTERN_COUNT, count, segments);
    for (int64_t n = 0; n < count; n++) wide[n] = ids[n];
    describe_case("%ld rows of %ld in %ld segments, turn %d", (long)count, (long)width, (long)segments, turn);
    copy_bytes(args.ids.data, ids, (size_t)count * sizeof *ids);
    fill_bytes(args.out.data, POISON, (size_t)(segments * width) * sizeof *rows);
    if (graph) {
      device_launch_graph(graph);
    } else {
      MUST(ixs_segment_sum_run(&plan, &ctx, &args));
    }
    EXPECT_BYTES(args.out, naive_reduce(SUM, rows, width, naive_group(wide, count, segments, false)));
  }
  if (graph) device_free_graph(graph);
  arrays_release();
}

ON_EACH_ARCH(order, patterns) {
  expect_sums_of_patterns(*ctx, 40000, 3, 5);
  expect_sums_of_patterns(*ctx, 40000, 5000, 1);
  expect_sums_of_patterns(*ctx, 9000, 100000, 2);
}

/* These take one to three passes of a sort with many tiles, and each way to find a segment's terms. */
ON_GPU(order, patterns_of_many_ids) {
  expect_sums_of_patterns(*ctx, 5000001, 7, 1);
  expect_sums_of_patterns(*ctx, 4500000, 200000, 6);
  expect_sums_of_patterns(*ctx, 600000, 4000000, 1);
  expect_sums_of_patterns(*ctx, 200000, 1500000, 32);
  expect_sums_of_patterns(*ctx, 20000, 3000000, 8);
}

ON_EACH_ARCH(order, ids_need_a_workspace_to_be_sorted) {
  const ixs_tensor out = new_vector(IXS_F32, 2);
  give_faults(ctx);
  ctx->no_workspace = true;
  OUT_OF_ORDER(ctx, "ids must not decrease with ctx.no_workspace, but ids[1] is 0 after 1",
               "position 1: value 0 after 1", CALL(ctx, segment_sum, F32(1, 2, 4), I64(1, 0, 1), out));
  expect_untouched_or_nan(ctx, out);
  ctx->wrap_negative = true;
  OUT_OF_ORDER(ctx, "ids must not wrap", "position 0: value -1",
               CALL(ctx, segment_sum, F32(1, 2, 4), I64(-1, 0, 1), out));
}

/* ---- Offsets ---- */

ON_EACH_ARCH(order, offsets_must_not_decrease) {
  const ixs_tensor table = column_of(F32(1, 2, 4)), indices = I64(0, 1, 2), out = new_matrix(IXS_F32, 2, 1);
  give_faults(ctx);
  OUT_OF_ORDER(
      ctx, "offsets must not decrease, but offsets[2] is 1 after 3", "position 2: value 1 after 3",
      CALL(ctx, embedding_bag_sum, .weight = table, .indices = indices, .offsets = I64(0, 3, 1), .out = out));
  expect_untouched_or_nan(ctx, out);
  RUN(ctx, embedding_bag_sum, .weight = table, .indices = indices, .offsets = I64(-4, 1, 9), .out = out);
  EXPECT(out, 1, 6);
  MUST(ixs_faults_check(ctx));
}

ON_EACH_ARCH(order, offsets_that_decrease_add_nothing) {
  const ixs_tensor total = column_of(F32(5, 6, 7));
  give_faults(ctx);
  OUT_OF_ORDER(ctx, "offsets[2] is 1 after 3", "position 2",
               CALL(ctx, embedding_bag_sum_backward, .grad_out = column_of(F32(1, 2)),
                    .indices = I64(0, 1, 2), .offsets = I64(0, 3, 1), .grad_weight = total,
                    .accumulate = true));
  EXPECT(total, 5, 6, 7);
}

ON_EACH_ARCH(order, many_offsets_that_decrease) {
  enum { COUNT = 400000, SEGMENTS = 100000 };
  rng random = {3};
  const ixs_tensor input = upload(ixs_vector(random_reals(&random, COUNT), IXS_F32, COUNT));
  give_faults(ctx);
  for (int round = 0; round < 6; round++) {
    /* Random ones; lengths; and sound ones but for the last. */
    int64_t *offsets = random_ids(&random, SEGMENTS + 1, 0, round < 2 ? COUNT : 9);
    for (int64_t s = 0; round >= 4 && s <= SEGMENTS; s++) offsets[s] = 4 * s - 5 * (s == SEGMENTS);
    const ixs_tensor out = new_vector(IXS_F32, SEGMENTS);
    ctx->no_workspace = round % 2;
    OUT_OF_ORDER(ctx, round < 4 ? "must not decrease" : "offsets[100000] is 399995 after 399996",
                 round < 4 ? "decrease" : "position 100000: value 399995 after 399996",
                 CALL(ctx, csr_sum, input, upload(ixs_vector(offsets, IXS_I64, SEGMENTS + 1)), out));
    expect_untouched_or_nan(ctx, out);
  }
}
