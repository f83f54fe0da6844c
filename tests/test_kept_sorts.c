/* ixs_kept_sort_fill, and reductions that are given its result. */
#include "each_arch.h"
#include "naive.h"

enum { TERMS = 9000, SEGMENTS = 700, WIDTH = 5 };

static ixs_kept_sort sorted_ids(ixs_context *ctx, const int64_t *ids) {
  const ixs_kept_sort sorted = {.ids = upload(ixs_vector((void *)ids, IXS_I64, TERMS)),
                                .segments = SEGMENTS,
                                .pairs = new_vector(IXS_I64, TERMS).data};
  ixs_context own = *ctx;
  size_t size = 0;
  MUST(ixs_kept_sort_workspace_size(&own, &sorted, &size));
  give_workspace(&own, size);
  MUST(ixs_kept_sort_fill(&own, &sorted));
  return sorted;
}

ON_EACH_ARCH(kept_sorts, pairs_rise_by_id_and_then_position) {
  rng random = {1};
  const int64_t *ids = random_ids(&random, TERMS, -3, SEGMENTS + 3);
  const grouping groups = naive_group(ids, TERMS, SEGMENTS, false);
  int64_t *wanted = HOST(int64_t, TERMS);
  for (int n = 0; n < TERMS; n++) {
    const int64_t id = ids[groups.order[n]];
    wanted[n] = (id < 0 || id > SEGMENTS ? SEGMENTS : id) << 32 | groups.order[n];
  }
  EXPECT_BYTES(ixs_vector(sorted_ids(ctx, ids).pairs, IXS_I64, TERMS), wanted);
}

/* The sort is of other ids than the call's, so the result shows which of the two was used. */
ON_EACH_ARCH(kept_sorts, serve_only_their_own_ids) {
  const ixs_op *op = ixs_op_find("unsorted_segment_sum");
  rng random = {2};
  float *values = HOST(float, TERMS *WIDTH);
  for (int i = 0; i < TERMS * WIDTH; i++) values[i] = (float)rng_fraction(&random);
  ixs_kept_sort sorted = sorted_ids(ctx, random_ids(&random, TERMS, 0, SEGMENTS));
  ixs_unsorted_segment_sum_args args = {.input = upload(ixs_matrix(values, IXS_F32, TERMS, WIDTH)),
                                        .ids = sorted.ids,
                                        .out = new_matrix(IXS_F32, SEGMENTS, WIDTH)};
  MUST(ixs_unsorted_segment_sum(ctx, &args));
  const void *by_kept_ids = download(args.out);
  sorted.ids = args.ids = upload(ixs_vector(random_ids(&random, TERMS, 0, SEGMENTS), IXS_I64, TERMS));
  MUST(ixs_unsorted_segment_sum(ctx, &args));
  const void *by_own_ids = download(args.out);

  MUST(ixs_op_run_with(op, NULL, ctx, &args, &sorted, 1));
  EXPECT_BYTES(args.out, by_kept_ids);
  ixs_kept_sort others[] = {sorted, sorted, sorted};
  others[0].segments++;
  others[1].wrap_negative = true;
  others[2].ids.strides[0] = 0;
  MUST(ixs_op_run_with(op, NULL, ctx, &args, others, COUNT_OF(others)));
  EXPECT_BYTES(args.out, by_own_ids);

  REFUSED(IXS_INVALID, "sorts is NULL", ixs_op_run_with(op, NULL, ctx, &args, NULL, 1));
  sorted.pairs++;
  REFUSED(IXS_MISALIGNED, "pairs", ixs_op_run_with(op, NULL, ctx, &args, &sorted, 1));
  sorted.pairs = NULL;
  REFUSED(IXS_INVALID, "pairs", ixs_kept_sort_fill(ctx, &sorted));
}
