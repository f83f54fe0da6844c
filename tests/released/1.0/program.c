/* Written against version 1.0, and never to be changed. It uses each way in, and prints what it finds. */
#include <indexsmith.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(call)                                                                                           \
  if ((call) != IXS_OK) puts(ixs_last_error()), exit(EXIT_FAILURE)

static void in_turn(void *pool, int32_t count, ixs_task *task, void *data) {
  (void)pool;
  for (int32_t number = 0; number < count; number++) task(data, number);
}

static void look_up(void) {
  float table[] = {1, 2, 3, 4, 5, 6}, out[8] = {0};
  int64_t ids[] = {-1, 0, 3, 1};
  ixs_faults faults = {0};
  const ixs_context ctx = {.device = IXS_CPU, .faults = &faults, .wrap_negative = true, .arch = "scalar"};
  ixs_embedding_args args = {.weight = ixs_matrix(table, IXS_F32, 3, 2),
                             .indices = ixs_dense(ids, IXS_I64, 2, (const int64_t[]){2, 2}),
                             .padding_idx = IXS_SOME(0),
                             .out = ixs_dense(out, IXS_F32, 3, (const int64_t[]){2, 2, 2})};
  MUST(ixs_embedding(&ctx, &args));
  printf("lookup %g %g %g %g\n", out[0], out[2], out[4], out[7]);
  printf("fault %" PRIu64 " %" PRId64 " %" PRId64 "\n", faults.too_large, faults.position, faults.bound);
  puts(ixs_status_name(ixs_faults_check(&ctx)));

  MUST(ixs_embedding_f32_i64_scalar(NULL, &args));
  const ixs_op *op = ixs_op_find("embedding");
  MUST(ixs_op_call(op, NULL, &args));
  printf("by name %g %s\n", out[0], ixs_op_arg(op, 0)->declaration);
  args.weight.capacity = ixs_dtype_size(IXS_F32);
  puts(ixs_status_name(ixs_embedding(NULL, &args)));
}

/* The bits of a sum are part of the interface. */
static void sum(void) {
  enum { COUNT = 40000 };
  static float terms[COUNT];
  static int32_t ids[COUNT], order[COUNT];
  for (int n = 0; n < COUNT; n++) terms[n] = 1 / (float)(n + 1), ids[n] = n % 3 == 0;
  float out[2] = {0};
  int32_t offsets[3] = {0};
  ixs_context ctx = {.threads = 3, .parallel_for = in_turn};
  const ixs_unsorted_segment_sum_args args = {ixs_vector(terms, IXS_F32, COUNT),
                                              ixs_vector(ids, IXS_I32, COUNT), ixs_vector(out, IXS_F32, 2)};
  ixs_plan plan;
  MUST(ixs_unsorted_segment_sum_plan(&ctx, &args, &plan));
  ctx.workspace_size = ixs_plan_workspace_size(&plan);
  ctx.workspace = malloc(ctx.workspace_size);
  MUST(ixs_unsorted_segment_sum_can_implement(&plan, &ctx, &args));
  MUST(ixs_unsorted_segment_sum_run(&plan, &ctx, &args));
  free(ctx.workspace);
  printf("sums %a %a\n", out[0], out[1]);
  printf("plan %s %s %d\n", ixs_plan_sku(&plan)->types,
         ixs_dtype_name(ixs_plan_precision(&plan)->accumulator), ixs_plan_precision(&plan)->bit_stable);

  const ixs_group_args grouping = {args.ids, ixs_vector(order, IXS_I32, COUNT),
                                   ixs_vector(offsets, IXS_I32, 3)};
  MUST(ixs_group(NULL, &grouping));
  printf("groups %d %d\n", order[1], offsets[1]);
}

int main(void) {
  look_up();
  sum();
  return ixs_version() < 10000;
}
