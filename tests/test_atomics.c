/* ctx.allow_atomics. The values are whole numbers, so that every order of addition gives the same bits. */
#include "each_arch.h"
#include "naive.h"

#include <string.h>

enum { COUNT = 20011, SLOTS = 1000 };

/* Atomics must be chosen on the GPU, or these tests would pass without reaching them. */
static void run_with_atomics(ixs_context ctx, const char *name, const void *args) {
  const ixs_op *op = ixs_op_find(name);
  ixs_plan ordered, plan;
  MUST(ixs_op_plan(op, &ctx, args, &ordered));
  cr_assert(ixs_plan_precision(&ordered)->deterministic && ixs_plan_precision(&ordered)->bit_stable);
  ctx.allow_atomics = true;
  MUST(ixs_op_plan(op, &ctx, args, &plan));
  const bool is_ordered = ctx.device == IXS_CPU;
  cr_assert(ixs_plan_precision(&plan)->deterministic == is_ordered, "%s", ixs_plan_sku(&plan)->name);
  cr_assert(ixs_plan_precision(&plan)->bit_stable == is_ordered);
  cr_assert((strcmp(ixs_plan_sku(&plan)->name, ixs_plan_sku(&ordered)->name) == 0) == is_ordered);
  cr_assert((strcmp(ixs_plan_sku(&plan)->schedule, ixs_plan_sku(&ordered)->schedule) == 0) == is_ordered);
  give_workspace(&ctx, ixs_plan_workspace_size(&plan));
  MUST(ixs_op_run(op, &plan, &ctx, args));
}

/* Terms [before, COUNT, after] that go to outputs [before, SLOTS, after]. */
typedef struct {
  int64_t before, after;
  bool id_per_element; /* Or one for each of the COUNT. */
  bool adds;
  float alpha;
  int64_t padding; /* An id that never comes up, if there is no padding. */
} rule;

typedef struct {
  ixs_tensor terms, ids, out;
  float *wanted;
  ixs_faults faults;
} scatter;

enum { NO_PADDING = 99 * SLOTS };

/* Ids run from below what wraps to above the last slot, and no id names slot 1. */
static scatter make_scatter(ixs_context *ctx, rng *random, rule r) {
  const int64_t terms = r.before * COUNT * r.after, outputs = r.before * SLOTS * r.after;
  const int64_t id_count = r.id_per_element ? terms : COUNT;
  int64_t *ids = random_ids(random, id_count, -SLOTS - 20, SLOTS + 20);
  for (int64_t n = 0; n < id_count; n++) ids[n] += naive_position(ids[n], SLOTS, true) == 1;
  float *values = random_wholes(random, terms), *old = random_wholes(random, outputs);
  const scatter s = {.terms = SHAPED(upload(ixs_vector(values, IXS_F32, terms)), r.before, COUNT, r.after),
                     .ids = upload(ixs_vector(ids, IXS_I64, id_count)),
                     .out = SHAPED(upload(ixs_vector(old, IXS_F32, outputs)), r.before, SLOTS, r.after),
                     .wanted = r.adds ? old : HOST(float, outputs),
                     .faults = naive_faults(ids, id_count, SLOTS, ctx->wrap_negative)};
  for (int64_t i = 0; i < terms; i++) {
    const int64_t id = ids[r.id_per_element ? i : i / r.after % COUNT];
    const int64_t slot = naive_position(id, SLOTS, ctx->wrap_negative);
    if (slot >= 0 && id != r.padding)
      s.wanted[(i / r.after / COUNT * SLOTS + slot) * r.after + i % r.after] += r.alpha * values[i];
  }
  describe_case("[%ld, N, %ld], adds %d, wraps %d", (long)r.before, (long)r.after, r.adds,
                ctx->wrap_negative);
  give_faults(ctx);
  return s;
}

static void check(const ixs_context *ctx, const scatter *s) {
  EXPECT_BYTES(s->out, s->wanted);
  expect_faults(ctx, s->faults, __FILE__, __LINE__);
}

ON_EACH_ARCH(atomics, unsorted_segment_sum) {
  rng random = {1};
  for (int c = 0; c < 8; c++) {
    const int64_t width = 1 + c / 2;
    ctx->wrap_negative = c % 2;
    const scatter s = make_scatter(ctx, &random, (rule){1, width, false, false, 1, NO_PADDING});
    run_with_atomics(
        *ctx, "unsorted_segment_sum",
        ARGS(unsorted_segment_sum, SHAPED(s.terms, COUNT, width), s.ids, SHAPED(s.out, SLOTS, width)));
    check(ctx, &s);
  }
}

ON_EACH_ARCH(atomics, scatter_add) {
  rng random = {2};
  for (int c = 0; c < 8; c++) {
    const rule r = {c & 2 ? 3 : 1, c & 4 ? 2 : 1, true, true, 1, NO_PADDING};
    ctx->wrap_negative = c % 2;
    const scatter s = make_scatter(ctx, &random, r);
    run_with_atomics(*ctx, "scatter_add",
                     ARGS(scatter_add, .src = s.terms, .axis = 1,
                          .indices = SHAPED(s.ids, r.before, COUNT, r.after), .out = s.out));
    check(ctx, &s);
  }
}

ON_EACH_ARCH(atomics, index_add) {
  rng random = {3};
  for (int c = 0; c < 8; c++) {
    ctx->wrap_negative = c % 2;
    const scatter s =
        make_scatter(ctx, &random, (rule){c & 2 ? 2 : 1, c & 4 ? 2 : 1, false, true, -3, NO_PADDING});
    run_with_atomics(
        *ctx, "index_add",
        ARGS(index_add, .src = s.terms, .axis = 1, .indices = s.ids, .alpha = IXS_SOME(-3), .out = s.out));
    check(ctx, &s);
  }
}

/* An id that wraps to the padding row is not padding. */
ON_EACH_ARCH(atomics, embedding_backward_with_padding) {
  enum { WIDTH = 4, PADDING = 7 };
  rng random = {4};
  for (int c = 0; c < 4; c++) {
    const bool adds = c / 2;
    ctx->wrap_negative = c % 2;
    const scatter s = make_scatter(ctx, &random, (rule){1, WIDTH, false, adds, 1, PADDING});
    run_with_atomics(*ctx, "embedding_backward",
                     ARGS(embedding_backward, .grad_out = SHAPED(s.terms, COUNT, WIDTH), .indices = s.ids,
                          .padding_idx = IXS_SOME(PADDING), .grad_weight = SHAPED(s.out, SLOTS, WIDTH),
                          .accumulate = adds));
    check(ctx, &s);
  }
}

ON_EACH_ARCH(atomics, in_one_call_and_with_no_terms) {
  const ixs_tensor out = new_vector(IXS_F32, 3), input = F32(1, 2, 4, 8), ids = I64(2, 0, 3, 2);
  ctx->allow_atomics = true;
  RUN(ctx, unsorted_segment_sum, input, ids, out);
  EXPECT(out, 2, 0, 9);
  RUN(ctx, unsorted_segment_sum, sliced(input, 0, 0, 0, 1), sliced(ids, 0, 0, 0, 1), out);
  EXPECT(out, 0, 0, 0);
}

static bool is_deterministic(const ixs_context *ctx, const char *name, ixs_dtype dtype, int64_t width) {
  enum { ROWS = 1 << 20, SEGMENTS = 1 << 16 };
  ixs_plan plan;
  /* The segment reductions all take the same arguments. */
  MUST(ixs_op_plan(ixs_op_find(name), ctx,
                   ARGS(segment_sum, ixs_matrix(NULL, dtype, ROWS, width), ixs_vector(NULL, IXS_I64, ROWS),
                        ixs_matrix(NULL, dtype, SEGMENTS, width)),
                   &plan));
  return ixs_plan_precision(&plan)->deterministic;
}

ON_EACH_ARCH(atomics, are_only_a_preference) {
  ctx->allow_atomics = true;
  cr_expect(is_deterministic(ctx, "unsorted_segment_sum", IXS_F32, 1) == (ctx->device == IXS_CPU));
  cr_expect(is_deterministic(ctx, "unsorted_segment_sum", IXS_F32, 512));
  cr_expect(is_deterministic(ctx, "unsorted_segment_sum", IXS_F16, 1));
  cr_expect(is_deterministic(ctx, "unsorted_segment_sum", IXS_I32, 1));
  cr_expect(is_deterministic(ctx, "unsorted_segment_max", IXS_F32, 1));
  cr_expect(is_deterministic(ctx, "segment_sum", IXS_F32, 1));
}
