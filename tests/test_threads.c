/* CPU calls on several threads: OpenMP's, and those of a host program. */
#include "each_arch.h"
#include "naive.h"

#include <pthread.h>

enum { MOST_THREADS = 16 };

typedef struct pool {
  int calls, most_tasks;
} pool;

typedef struct worker {
  pthread_t thread;
  ixs_task *task;
  void *data;
  int32_t number;
} worker;

static void *work(void *given) {
  const worker *w = given;
  w->task(w->data, w->number);
  return NULL;
}

static void on_new_threads(void *given, int32_t count, ixs_task *task, void *data) {
  pool *p = given;
  worker workers[MOST_THREADS];
  cr_assert(count <= MOST_THREADS);
  p->calls++;
  p->most_tasks = count > p->most_tasks ? count : p->most_tasks;
  for (int32_t i = 0; i < count; i++) {
    workers[i] = (worker){.task = task, .data = data, .number = i};
    cr_assert(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
  }
  for (int32_t i = 0; i < count; i++) cr_assert(pthread_join(workers[i].thread, NULL) == 0);
}

static void expect_sums(ixs_context *ctx, const int64_t *ids, int64_t count, int64_t width,
                        int64_t segments) {
  static const int threads[] = {1, 2, 3, MOST_THREADS};
  rng random = {7};
  const float *rows = random_reals(&random, count * width);
  const grouping groups = naive_group(ids, count, segments, false);
  const float *wanted = naive_reduce(SUM, rows, width, groups);
  const ixs_tensor input = ixs_matrix(rows, IXS_F32, count, width);
  for (int i = 0; i < 2 * COUNT_OF(threads); i++) {
    pool p = {0};
    ctx->threads = threads[i / 2];
    ctx->parallel_for = i % 2 ? on_new_threads : NULL;
    ctx->pool = &p;
    describe_case("%d rows of %d in %d segments, %d threads%s", (int)count, (int)width, (int)segments,
                  ctx->threads, i % 2 ? " of the host" : "");
    ixs_tensor out = new_matrix(IXS_F32, segments, width);
    RUN(ctx, unsorted_segment_sum, input, ixs_vector(ids, IXS_I64, count), out);
    EXPECT_BYTES(out, wanted);
    cr_expect(p.most_tasks == (i % 2 && ctx->threads > 1 ? ctx->threads : 0));

    out = new_matrix(IXS_F32, segments, width);
    ixs_context lean = *ctx;
    lean.no_workspace = true;
    RUN(&lean, embedding_bag_sum, .weight = input, .indices = ixs_vector(groups.order, IXS_I64, count),
        .offsets = ixs_vector(groups.offsets, IXS_I64, segments + 1), .out = out);
    EXPECT_BYTES(out, wanted);
  }
  arrays_release();
}

ON_EACH_CPU(threads, do_not_change_the_bytes) {
  rng random = {1};
  expect_sums(ctx, zipf_ids(&random, 100000, 30000), 100000, 16, 30000);
  expect_sums(ctx, random_ids(&random, 70001, 0, 1), 70001, 19, 1);
  expect_sums(ctx, random_ids(&random, 150, 0, 2), 150, 9001, 2);
}

ON_EACH_CPU(threads, share_a_segment_of_three_levels) {
  enum { TERMS = 128 * 128 * 128 + 128 * 128 + 5 };
  rng random = {2};
  const float *terms = random_reals(&random, TERMS);
  const int64_t *ids = HOST(int64_t, TERMS);
  pool p = {0};
  *ctx = (ixs_context){.arch = ctx->arch, .threads = 3, .parallel_for = on_new_threads, .pool = &p};
  const ixs_tensor out = new_vector(IXS_F32, 1);
  RUN(ctx, segment_sum, ixs_vector(terms, IXS_F32, TERMS), ixs_vector(ids, IXS_I64, TERMS), out);
  EXPECT_BYTES(out, naive_reduce(SUM, terms, 1, naive_group(ids, TERMS, 1, false)));
  cr_expect(p.calls > 0);
}

ON_EACH_CPU(threads, are_left_alone_by_small_calls) {
  pool p = {0};
  *ctx = (ixs_context){.arch = ctx->arch, .threads = 4, .parallel_for = on_new_threads, .pool = &p};
  const ixs_tensor table = ixs_matrix(HOST(float, 64 * 256), IXS_F32, 64, 256),
                   ids = ixs_vector(HOST(int64_t, 64), IXS_I64, 64);
  RUN(ctx, embedding, .weight = table, .indices = ids, .out = new_matrix(IXS_F32, 64, 256));
  RUN(ctx, unsorted_segment_sum, table, ids, new_matrix(IXS_F32, 8, 256));
  cr_expect(p.calls == 0);
}

ON_EACH_CPU(threads, count_each_fault_once) {
  enum { COUNT = 200000, ROWS = 100 };
  rng random = {3};
  const int64_t *ids = random_ids(&random, COUNT, -5, ROWS + 5);
  pool p = {0};
  *ctx = (ixs_context){.arch = ctx->arch, .threads = 4, .parallel_for = on_new_threads, .pool = &p};
  give_faults(ctx);
  RUN(ctx, embedding, .weight = new_matrix(IXS_F32, ROWS, 1), .indices = ixs_vector(ids, IXS_I64, COUNT),
      .out = new_matrix(IXS_F32, COUNT, 1));
  expect_faults(ctx, naive_faults(ids, COUNT, ROWS, false), __FILE__, __LINE__);
  cr_expect(p.calls == 2);
}
