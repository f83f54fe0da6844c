/* Paths that only inputs larger than the generated tests' can reach. */
#define _DEFAULT_SOURCE
#include "each_arch.h"
#include "naive.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Three levels of leaves are full at 128^3 terms, and the fourth changes the bits only well past that.
 * A short segment in front shifts them all. */
ON_EACH_ARCH(scale, four_levels_of_blocks) {
  enum { FRONT = 77, FULL = 128 * 128 * 128 };
  static const int64_t lengths[] = {FULL, FULL + 1, FULL + FULL / 2 + 129}, widths[] = {1, 1, 4};
  rng random = {1};
  for (int c = 0; c < COUNT_OF(lengths); c++) {
    const int64_t count = FRONT + lengths[c], width = widths[c];
    int64_t *ids = HOST(int64_t, count);
    for (int64_t n = FRONT; n < count; n++) ids[n] = 1;
    const float *rows = random_reals(&random, count * width);
    const float *wanted = naive_reduce(SUM, rows, width, naive_group(ids, count, 3, false));
    const ixs_tensor input = upload(ixs_matrix(rows, IXS_F32, count, width));
    const ixs_tensor keys = upload(ixs_vector(ids, IXS_I64, count)),
                     offsets = I64(0, FRONT, (double)count, (double)count);
    for (int form = 0; form < 5; form++) {
      const ixs_tensor out = new_matrix(IXS_F32, 3, width);
      ctx->no_workspace = form % 2;
      describe_case("%ld terms, form %d", (long)lengths[c], form);
      if (form < 2) RUN(ctx, segment_sum, input, keys, out);
      if (form == 2 || form == 3) RUN(ctx, csr_sum, input, offsets, out);
      if (form == 4) RUN(ctx, unsorted_segment_sum, input, keys, out);
      EXPECT_BYTES(out, wanted);
    }
    arrays_release();
  }
}

/* A count that was kept in f32 would stop at 2^24. */
ON_EACH_ARCH(scale, counts_and_positions_past_f32) {
  enum { COUNT = 1 << 25, LAST = (1 << 24) + 1 };
  const ixs_tensor zeros = sliced(VECTOR(IXS_I32, 0), 0, 0, COUNT, 0), mean = new_vector(IXS_F32, 1);
  RUN(ctx, segment_mean, sliced(F32(3), 0, 0, COUNT, 0), zeros, mean);
  EXPECT(mean, 3);

  const ixs_tensor input = new_vector(IXS_F16, LAST + 1), position = new_vector(IXS_I64, 1);
  fill_bytes(sliced(input, 0, LAST, 1, 1).data, 0, 2); /* The poison is a negative number. */
  RUN(ctx, segment_argmax, input, sliced(zeros, 0, 0, LAST + 1, 1), position);
  EXPECT(position, LAST);
}

ON_EACH_ARCH(scale, long_maps_with_a_ragged_tail) {
  enum { COUNT = (1 << 22) + 4099 };
  static const ixs_dtype dtypes[] = {IXS_U8, IXS_F16, IXS_F32, IXS_F64};
  rng random = {2};
  for (int t = 0; t < COUNT_OF(dtypes); t++) {
    const size_t size = ixs_dtype_size(dtypes[t]);
    uint64_t *a = HOST(uint64_t, COUNT), *b = HOST(uint64_t, COUNT);
    uint8_t *cond = HOST(uint8_t, COUNT), *wanted = host_bytes(COUNT * size);
    for (size_t i = 0; i <= (COUNT - 1) * size / 8; i++) b[i] = ~(a[i] = rng_bits(&random));
    for (size_t i = 0; i < COUNT; i++) cond[i] = rng_one_in(&random, 2);
    for (size_t i = 0; i < COUNT * size; i++) wanted[i] = ((uint8_t *)a)[i] ^ (uint8_t)(cond[i >> t] - 1);
    const ixs_tensor out = new_vector(dtypes[t], COUNT);
    describe_case("%s", ixs_dtype_name(dtypes[t]));
    RUN(ctx, where, upload(ixs_vector(cond, IXS_BOOL, COUNT)), upload(ixs_vector(a, dtypes[t], COUNT)),
        upload(ixs_vector(b, dtypes[t], COUNT)), out);
    EXPECT_BYTES(out, wanted);
    arrays_release();
  }
}

ON_EACH_ARCH(scale, long_gathers_with_a_ragged_tail) {
  enum { ROWS = 1000 };
  static const int64_t widths[] = {1, 12, 33};
  rng random = {3};
  for (int w = 0; w < COUNT_OF(widths); w++) {
    const int64_t width = widths[w], count = (1 << 22) / width + 1001,
                  *ids = random_ids(&random, count, -1, ROWS + 1);
    float *table = random_reals(&random, ROWS * width), *wanted = HOST(float, count *width);
    for (int64_t n = 0; n < count; n++) {
      if (naive_position(ids[n], ROWS, false) >= 0)
        memcpy(wanted + n * width, table + ids[n] * width, (size_t)width * sizeof *table);
    }
    const ixs_tensor out = new_matrix(IXS_F32, count, width);
    describe_case("rows of %ld", (long)width);
    give_faults(ctx);
    RUN(ctx, embedding, .weight = upload(ixs_matrix(table, IXS_F32, ROWS, width)),
        .indices = upload(ixs_vector(ids, IXS_I64, count)), .out = out);
    EXPECT_BYTES(out, wanted);
    expect_faults(ctx, naive_faults(ids, count, ROWS, false), __FILE__, __LINE__);
    arrays_release();
  }
}

/* Sums random rows by the ids as they are, and averages them by the same ids in order. */
static void expect_sums_and_means(const ixs_context *ctx, rng *random, const int64_t *ids, int64_t count,
                                  int64_t width, int64_t segments) {
  const grouping groups = naive_group(ids, count, segments, false);
  int64_t *sorted = HOST(int64_t, count);
  for (int64_t n = 0; n < count; n++) sorted[n] = ids[groups.order[n]];
  const float *rows = random_reals(random, count * width);
  const ixs_tensor input = upload(ixs_matrix(rows, IXS_F32, count, width));
  const ixs_tensor sums = new_matrix(IXS_F32, segments, width), means = new_matrix(IXS_F32, segments, width);
  RUN(ctx, unsorted_segment_sum, input, upload(ixs_vector(ids, IXS_I64, count)), sums);
  EXPECT_BYTES(sums, naive_reduce(SUM, rows, width, groups));
  RUN(ctx, segment_mean, input, upload(ixs_vector(sorted, IXS_I64, count)), means);
  EXPECT_BYTES(means, naive_reduce(MEAN, rows, width, naive_group(sorted, count, segments, false)));
}

/* With 300,000 terms there are too few segments to count as sparse, but still long runs of empty ones. */
ON_EACH_ARCH(scale, far_more_segments_than_terms) {
  enum { SEGMENTS = 2200000, WIDTH = 2 };
  static const int64_t counts[] = {1, 3000, 300000};
  rng random = {4};
  for (int c = 0; c < COUNT_OF(counts); c++) {
    const int64_t count = counts[c];
    int64_t *ids = zipf_ids(&random, count, SEGMENTS);
    ids[0] = SEGMENTS - 1;
    describe_case("%ld terms", (long)count);
    expect_sums_and_means(ctx, &random, ids, count, WIDTH, SEGMENTS);
    arrays_release();
  }
}

/* The more ids there are, the more each thread turns into offsets. */
ON_EACH_ARCH(scale, many_sorted_ids_with_and_without_gaps) {
  static const int64_t counts[] = {400003, 700003, 4200003}, lengths[] = {1, 40};
  rng random = {8};
  for (int c = 0; c < 2 * COUNT_OF(counts) * COUNT_OF(lengths); c++) {
    const int64_t count = counts[c / 2 % COUNT_OF(counts)], length = lengths[c / 2 / COUNT_OF(counts)];
    int64_t *ids = HOST(int64_t, count), id = -2;
    int32_t *narrow = HOST(int32_t, count);
    for (int64_t n = 0; n < count; n++) {
      if (rng_one_in(&random, length))
        id += rng_one_in(&random, 1000) ? 1 + rng_below(&random, 2 << rng_below(&random, 11)) : 1;
      narrow[n] = (int32_t)(ids[n] = id);
    }
    const int64_t segments = id - 2;
    const float *terms = random_reals(&random, count);
    const ixs_tensor out = new_vector(IXS_F32, segments);
    describe_case("%ld ids, in runs of about %ld", (long)count, (long)length);
    RUN(ctx, segment_sum, upload(ixs_vector(terms, IXS_F32, count)),
        upload(c % 2 ? ixs_vector(narrow, IXS_I32, count) : ixs_vector(ids, IXS_I64, count)), out);
    EXPECT_BYTES(out, naive_reduce(SUM, terms, 1, naive_group(ids, count, segments, false)));
    arrays_release();
  }
}

/* With this many short segments, a GPU's subwarp takes several at once. */
ON_EACH_ARCH(scale, many_short_segments) {
  static const int64_t widths[] = {8, 32, 50, 128};
  rng random = {9};
  for (int c = 0; c < COUNT_OF(widths); c++) {
    const int64_t width = widths[c], segments = (1 << 23) / width + 3, count = segments + segments / 2;
    int64_t *ids = random_ids(&random, count, 0, segments);
    for (int64_t n = 0; n < 3000; n++) ids[rng_below(&random, count)] = segments / (2 + n % 23);
    describe_case("rows of %ld", (long)width);
    expect_sums_and_means(ctx, &random, ids, count, width, segments);
    arrays_release();
  }
}

/* Leaves of very different lengths in one warp are pooled. The longest list takes the sort's largest tiles.
 */
ON_EACH_ARCH(scale, narrow_rows_in_segments_of_all_lengths) {
  static const int64_t widths[] = {1, 3, 8, 16}, counts[] = {3000007, 1500007, 50001, 50001};
  rng random = {10};
  for (int c = 0; c < COUNT_OF(widths); c++) {
    const int64_t width = widths[c], count = counts[c], segments = count / 3;
    int64_t *ids = zipf_ids(&random, count, segments);
    for (int64_t n = 0; n < count; n++) ids[n] = ids[n] * 7919 % segments;
    describe_case("rows of %ld", (long)width);
    expect_sums_and_means(ctx, &random, ids, count, width, segments);
    arrays_release();
  }
}

/* The other rows hold a NaN that would lose its payload if even 0 were added to it. */
ON_EACH_ARCH(scale, accumulating_changes_only_the_rows_named) {
  enum { ROWS = 1 << 21, WIDTH = 4, COUNT = 5000 };
  rng random = {5};
  const int64_t *ids = zipf_ids(&random, COUNT, ROWS);
  const grouping groups = naive_group(ids, COUNT, ROWS, false);
  const float *grads = random_reals(&random, COUNT * WIDTH), *sums = naive_reduce(SUM, grads, WIDTH, groups);
  float *table = memset(HOST(float, ROWS *WIDTH), 0xff, sizeof(float) * ROWS * WIDTH);
  for (int64_t i = 0; i < COUNT * WIDTH; i++) table[ids[i / WIDTH] * WIDTH + i % WIDTH] = 0.1F;
  const ixs_tensor out = upload(ixs_matrix(table, IXS_F32, ROWS, WIDTH));
  RUN(ctx, embedding_backward, .grad_out = upload(ixs_matrix(grads, IXS_F32, COUNT, WIDTH)),
      .indices = upload(ixs_vector(ids, IXS_I64, COUNT)), .grad_weight = out, .accumulate = true);
  for (int64_t i = 0; i < COUNT * WIDTH; i++) {
    const int64_t at = ids[i / WIDTH] * WIDTH + i % WIDTH;
    table[at] = 0.1F + sums[at];
  }
  EXPECT_BYTES(out, table);
}

/* Each row is a page, and only those named may be read or written. */
ON_EACH_CPU(scale, accumulating_does_not_even_read_other_rows) {
  enum { ROWS = 1 << 22 };
  static const int64_t named[] = {ROWS - 1, 5, ROWS / 2};
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const int64_t width = (int64_t)(page / sizeof(float));
  float *table = mmap(NULL, ROWS * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  cr_assert(table != MAP_FAILED);
  for (int n = 0; n < COUNT_OF(named); n++)
    cr_assert(mprotect(table + named[n] * width, page, PROT_READ | PROT_WRITE) == 0);
  RUN(ctx, embedding_backward, .grad_out = sliced(column_of(F32(1, 2, 3)), 1, 0, width, 0),
      .indices = ixs_vector(named, IXS_I64, 3), .grad_weight = ixs_matrix(table, IXS_F32, ROWS, width),
      .accumulate = true);
  for (int n = 0; n < COUNT_OF(named); n++) cr_assert(table[named[n] * width + width - 1] == (float)n + 1);
  munmap(table, ROWS * page);
}

ON_EACH_ARCH(scale, the_workspace_does_not_grow_with_the_table) {
  size_t first = 0;
  for (int64_t rows = 1 << 20; rows <= (int64_t)1 << 31; rows *= 2) {
    ixs_plan plan;
    MUST(ixs_embedding_backward_plan(ctx,
                                     ARGS(embedding_backward, .grad_out = ixs_matrix(NULL, IXS_F32, 5000, 64),
                                          .indices = ixs_vector(NULL, IXS_I64, 5000),
                                          .grad_weight = ixs_matrix(NULL, IXS_F32, rows, 64),
                                          .accumulate = true),
                                     &plan));
    const size_t size = ixs_plan_workspace_size(&plan);
    if (!first) first = size;
    /* The sort's counts follow the width of a digit, which varies a little. */
    cr_assert(size <= 2 * first && size < 1 << 20, "%zu bytes for %ld rows", size, (long)rows);
  }
}

/* The axes before the scattered one act as one, as do those after it. */
ON_EACH_ARCH(scale, scatter_add_with_batch_axes) {
  enum { BEFORE = 3 * 5, COUNT = 3001, AFTER = 2 * 4, SLOTS = 37 };
  enum { TERMS = BEFORE * COUNT * AFTER, OUTPUTS = BEFORE * SLOTS * AFTER };
  rng random = {6};
  int64_t *ids = zipf_ids(&random, TERMS, SLOTS + 1), *targets = HOST(int64_t, TERMS);
  for (int64_t i = 0; i < TERMS; i++) {
    targets[i] = ids[i] < SLOTS ? (i / AFTER / COUNT * SLOTS + ids[i]) * AFTER + i % AFTER : -1;
  }
  const float *terms = random_reals(&random, TERMS), *old = random_reals(&random, OUTPUTS);
  float *wanted = naive_reduce(SUM, terms, 1, naive_group(targets, TERMS, OUTPUTS, false));
  for (int64_t i = 0; i < OUTPUTS; i++) wanted[i] += old[i];
  const ixs_tensor out = SHAPED(upload(ixs_vector(old, IXS_F32, OUTPUTS)), 3, 5, SLOTS, 2, 4);
  give_faults(ctx);
  RUN(ctx, scatter_add, .src = SHAPED(upload(ixs_vector(terms, IXS_F32, TERMS)), 3, 5, COUNT, 2, 4),
      .axis = 2, .indices = SHAPED(upload(ixs_vector(ids, IXS_I64, TERMS)), 3, 5, COUNT, 2, 4), .out = out);
  EXPECT_BYTES(out, wanted);
  expect_faults(ctx, naive_faults(ids, TERMS, SLOTS, false), __FILE__, __LINE__);
}

/* A store that is wider than the output's share of a row would land in the input. */
ON_EACH_ARCH(scale, outputs_interleaved_with_inputs) {
  enum { ROWS = 20000 };
  static const int64_t widths[] = {1, 3, 8, 36};
  rng random = {7};
  for (int c = 0; c < 2 * COUNT_OF(widths); c++) {
    const int64_t width = widths[c / 2], step = 1 + c % 2, shift = c % 2 ? 1 : width;
    const int64_t *ids = random_ids(&random, ROWS, 0, ROWS);
    float *both = random_reals(&random, ROWS * 2 * width), *rows = HOST(float, ROWS *width);
    for (int64_t i = 0; i < ROWS * width; i++) rows[i] = both[i / width * 2 * width + i % width * step];
    const ixs_tensor whole = upload(ixs_matrix(both, IXS_F32, ROWS, 2 * width));
    const ixs_tensor input = sliced(whole, 1, 0, width, step), out = sliced(whole, 1, shift, width, step);
    const ixs_tensor indices = upload(ixs_vector(ids, IXS_I64, ROWS));
    describe_case("rows of %ld, %ld apart", (long)width, (long)step);

    RUN(ctx, embedding, .weight = input, .indices = indices, .out = out);
    for (int64_t i = 0; i < ROWS * width; i++)
      both[i / width * 2 * width + i % width * step + shift] = rows[ids[i / width] * width + i % width];
    EXPECT_BYTES(whole, both);

    RUN(ctx, unsorted_segment_sum, input, indices, out);
    const float *sums = naive_reduce(SUM, rows, width, naive_group(ids, ROWS, ROWS, false));
    for (int64_t i = 0; i < ROWS * width; i++)
      both[i / width * 2 * width + i % width * step + shift] = sums[i];
    EXPECT_BYTES(whole, both);
    arrays_release();
  }
}
