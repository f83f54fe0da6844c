/* A planned small map skips most checks when only its pointers differ from the plan's. It must still refuse
 * all the same calls, and follow whatever else has changed. */
#include "arrays.h"
#include "each_arch.h"

static ixs_embedding_args lookup(void) {
  return (ixs_embedding_args){
      .weight = SHAPED(F32(1, 2, 3, 4, 5, 6), 3, 2), .indices = I64(2, -1), .out = new_matrix(IXS_F32, 2, 2)};
}

ON_EACH_ARCH(fast_path, follows_pointers_scalars_strides_and_the_context) {
  const ixs_embedding_args planned = lookup();
  ixs_plan plan;
  MUST(ixs_embedding_plan(ctx, &planned, &plan));
  ixs_embedding_args args = lookup();
  MUST(ixs_embedding_run(&plan, ctx, &args));
  EXPECT(args.out, 5, 6, 0, 0);
  EXPECT_POISON(planned.out);

  ctx->wrap_negative = true;
  args.padding_idx = IXS_SOME(2);
  MUST(ixs_embedding_run(&plan, ctx, &args));
  EXPECT(args.out, 0, 0, 5, 6);

  args.weight = sliced(args.weight, 0, 2, 3, -1);
  MUST(ixs_embedding_run(&plan, ctx, &args));
  EXPECT(args.out, 0, 0, 1, 2);

  ctx->wrap_negative = false;
  give_faults(ctx);
  MUST(ixs_embedding_run(&plan, ctx, &planned));
  EXPECT_FAULTS(ctx, .negative = 1, .position = 1, .value = -1, .bound = 3);
}

ON_EACH_ARCH(fast_path, refuses_what_the_full_checks_do) {
  const ixs_embedding_args good = lookup();
  ixs_plan plan;
  MUST(ixs_embedding_plan(ctx, &good, &plan));
  ixs_embedding_args bad[7] = {good, good, good, good, good, good, good};
  bad[0].weight.data = NULL;
  bad[1].indices.data = (char *)good.indices.data + 4;
  bad[2].out.capacity = 15;
  bad[3].weight.data = (float *)good.out.data - 5;
  bad[4].indices.dtype = IXS_I32;
  bad[5].weight.shape[0] = 2;
  bad[6].padding_idx = IXS_SOME(0.5);
  REFUSED(IXS_INVALID, "NULL", ixs_embedding_run(&plan, ctx, &bad[0]));
  REFUSED(IXS_MISALIGNED, "indices", ixs_embedding_run(&plan, ctx, &bad[1]));
  REFUSED(IXS_BUFFER_TOO_SMALL, "out", ixs_embedding_run(&plan, ctx, &bad[2]));
  REFUSED(IXS_INVALID, "overlap", ixs_embedding_run(&plan, ctx, &bad[3]));
  REFUSED(IXS_INVALID, "indices", ixs_embedding_run(&plan, ctx, &bad[4]));
  REFUSED(IXS_INVALID, "weight", ixs_embedding_run(&plan, ctx, &bad[5]));
  REFUSED(IXS_INVALID, "padding_idx", ixs_embedding_run(&plan, ctx, &bad[6]));
  EXPECT_POISON(good.out);
}

ON_EACH_ARCH(fast_path, reads_the_axis_anew) {
  const ixs_tensor src = SHAPED(F32(1, 2, 3, 4), 2, 2), out = new_matrix(IXS_F32, 2, 2);
  ixs_plan plan;
  MUST(ixs_index_select_plan(ctx, ARGS(index_select, src, 0, I64(1, 0), out), &plan));
  REFUSED(IXS_INVALID, "plan", ixs_index_select_run(&plan, ctx, ARGS(index_select, src, 1, I64(1, 0), out)));
  MUST(ixs_index_select_run(&plan, ctx, ARGS(index_select, src, -2, I64(1, 0), out)));
  EXPECT(out, 3, 4, 1, 2);
}
