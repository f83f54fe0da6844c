/* Plans that tell, force and exclude their kernel variants. The generated tests run each of those. */
#include "arrays.h"
#include "each_arch.h"

enum { ROWS = 3, WIDTH = 32 };

static ixs_variants variant(const char *name) {
  const ixs_variants found = ixs_variant_find(name);
  cr_assert(found, "there is no variant %s", name);
  return found;
}

static ixs_embedding_args lookup(void) {
  float table[ROWS * WIDTH];
  for (int k = 0; k < ROWS * WIDTH; k++) table[k] = (float)k;
  return (ixs_embedding_args){.weight = upload(ixs_matrix(table, IXS_F32, ROWS, WIDTH)),
                              .indices = I64(2, 0),
                              .out = new_matrix(IXS_F32, 2, WIDTH)};
}

/* Also checks that asking writes nothing, and that the plan then gives the right rows. */
static ixs_variants launched_with(const ixs_context *ctx, ixs_variants forced, ixs_variants excluded) {
  const ixs_op *op = ixs_op_find("embedding");
  const ixs_embedding_args args = lookup();
  ixs_plan plan;
  ixs_variants launched = 0;
  MUST(ixs_op_plan_with(op, ctx, &args, forced, excluded, &plan));
  MUST(ixs_op_variants(op, &plan, ctx, &args, &launched));
  EXPECT_POISON(args.out);
  MUST(ixs_op_run(op, &plan, ctx, &args));
  float rows[2][WIDTH];
  for (int k = 0; k < WIDTH; k++) {
    rows[0][k] = (float)(2 * WIDTH + k);
    rows[1][k] = (float)k;
  }
  EXPECT_BYTES(args.out, rows);
  return launched;
}

ON_EACH_CPU(variants, a_cpu_plan_follows_what_is_forced_or_excluded) {
  cr_expect_eq(launched_with(ctx, 0, 0), variant("cpu_map_strips"));
  cr_expect_eq(launched_with(ctx, variant("cpu_map_elements"), 0), variant("cpu_map_elements"));
  cr_expect_eq(launched_with(ctx, 0, variant("cpu_map_strips")), variant("cpu_map_elements"));
  cr_expect_eq(launched_with(ctx, variant("map_vectors"), 0), variant("cpu_map_strips"));
  give_faults(ctx);
  cr_expect_eq(launched_with(ctx, 0, 0), variant("cpu_map_strips") | variant("cpu_audit_indices"));
}

ON_GPU(variants, a_gpu_plan_follows_what_is_forced_or_excluded) {
  cr_expect_eq(launched_with(ctx, 0, 0), variant("map_small"));
  cr_expect_eq(launched_with(ctx, 0, variant("map_small")), variant("map_vectors"));
  cr_expect_eq(launched_with(ctx, variant("map_strided"), 0), variant("map_strided"));
  /* The table is not transposed, so this one cannot run. */
  cr_expect_eq(launched_with(ctx, variant("gather_shared_transposed"), 0), variant("map_elements"));
}

Test(variants, what_cannot_be_obeyed_is_refused) {
  const ixs_op *op = ixs_op_find("embedding");
  const ixs_embedding_args args = {0};
  const ixs_variants strips = variant("cpu_map_strips");
  ixs_plan plan;
  ixs_variants launched = 0;
  REFUSED(IXS_INVALID, "cpu_map_strips is both", ixs_op_plan_with(op, NULL, &args, strips, strips, &plan));
  REFUSED(IXS_INVALID, "cpu_map_elements cannot be excluded",
          ixs_op_plan_with(op, NULL, &args, 0, variant("cpu_map_elements"), &plan));
  REFUSED(IXS_INVALID, "no variant", ixs_op_plan_with(op, NULL, &args, IXS_VARIANT_BIT(63), 0, &plan));
  REFUSED(IXS_INVALID, "plan was not filled", ixs_op_variants(op, &plan, NULL, &args, &launched));
  REFUSED(IXS_INVALID, "launched is NULL", ixs_op_variants(op, &plan, NULL, &args, NULL));
}

Test(variants, each_is_found_by_its_name) {
  for (int number = 0; number < ixs_variant_count(); number++)
    cr_expect_eq(ixs_variant_find(ixs_variant_at(number)->name), IXS_VARIANT_BIT(number));
  cr_expect_null(ixs_variant_at(-1));
  cr_expect_null(ixs_variant_at(ixs_variant_count()));
  cr_expect_eq(ixs_variant_find("map"), 0);
  cr_expect_eq(ixs_variant_find(NULL), 0);
}
