/* Many of the caller's threads in the library at once, with shared plans, inputs and fault record. */
#include "each_arch.h"
#include "naive.h"

#include "driver/device.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { CALLERS = 8, ROUNDS = 12, COUNT = 20000, ROWS = 300, WIDTH = 20, BAD = 10 };

typedef struct caller {
  pthread_t thread;
  ixs_context ctx;
  const ixs_plan *plan;
  ixs_unsorted_segment_sum_args sum;
  ixs_embedding_args lookup;
  int number, failures;
} caller;

/* A refusal must show in this thread's message alone, so each thread breaks the rule in its own way. */
static bool has_its_own_message(const caller *c) {
  ixs_unsorted_segment_sum_args wrong = c->sum;
  char count[16];
  wrong.ids.shape[0] = 7000 + c->number;
  snprintf(count, sizeof count, "%d", 7000 + c->number);
  return ixs_unsorted_segment_sum(&c->ctx, &wrong) == IXS_INVALID && strstr(ixs_last_error(), count);
}

static void *call_again_and_again(void *given) {
  caller *c = given;
  ixs_context borrowing = c->ctx;
  borrowing.workspace = NULL;
  for (int round = 0; round < ROUNDS; round++) {
    c->failures += IXS_OK != (round % 2 ? ixs_unsorted_segment_sum_run(c->plan, &c->ctx, &c->sum)
                                        : ixs_unsorted_segment_sum(&borrowing, &c->sum));
    c->failures += !has_its_own_message(c);
    c->failures += IXS_OK != ixs_embedding(&borrowing, &c->lookup);
  }
  return NULL;
}

ON_EACH_ARCH(stress, callers_on_many_threads) {
  rng random = {1};
  int64_t *ids = zipf_ids(&random, COUNT, ROWS);
  for (int n = 1; n <= BAD; n++) ids[n * 1000] = ROWS + n;
  const float *rows = random_reals(&random, COUNT * WIDTH);
  const float *sums = naive_reduce(SUM, rows, WIDTH, naive_group(ids, COUNT, ROWS, false));
  float *picked = HOST(float, COUNT *WIDTH);
  for (int i = 0; i < COUNT * WIDTH; i++)
    picked[i] = ids[i / WIDTH] < ROWS ? sums[ids[i / WIDTH] * WIDTH + i % WIDTH] : 0;
  const ixs_tensor input = upload(ixs_matrix(rows, IXS_F32, COUNT, WIDTH)),
                   keys = upload(ixs_vector(ids, IXS_I64, COUNT));

  ixs_plan plan;
  caller callers[CALLERS];
  give_faults(ctx);
  for (int i = 0; i < CALLERS; i++) {
    caller *c = &callers[i];
    *c = (caller){
        .ctx = *ctx, .plan = &plan, .sum = {input, keys, new_matrix(IXS_F32, ROWS, WIDTH)}, .number = i};
    c->lookup =
        (ixs_embedding_args){.weight = c->sum.out, .indices = keys, .out = new_matrix(IXS_F32, COUNT, WIDTH)};
    c->ctx.threads = 1 + i % 3;
    if (i % 2) c->ctx.stream = device_new_stream(ctx->device);
    if (!i) MUST(ixs_unsorted_segment_sum_plan(ctx, &c->sum, &plan));
    give_workspace(&c->ctx, ixs_plan_workspace_size(&plan));
  }
  for (caller *c = callers; c < callers + CALLERS; c++)
    cr_assert(pthread_create(&c->thread, NULL, call_again_and_again, c) == 0);
  for (caller *c = callers; c < callers + CALLERS; c++) {
    cr_assert(pthread_join(c->thread, NULL) == 0);
    if (c->number % 2) device_end_stream(ctx->device, c->ctx.stream);
  }
  for (caller *c = callers; c < callers + CALLERS; c++) {
    cr_expect(c->failures == 0, "caller %d failed %d times", c->number, c->failures);
    EXPECT_BYTES(c->sum.out, sums);
    EXPECT_BYTES(c->lookup.out, picked);
  }
  EXPECT_FAULTS(ctx, .too_large = 2 * CALLERS * ROUNDS * BAD, .position = 1000, .value = ROWS + 1,
                .bound = ROWS);
}
