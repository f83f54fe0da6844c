/* Reductions whose segments start and end on, and beside, the edges of leaves, rounds and tiles. */
#include "each_arch.h"
#include "naive.h"

#include <string.h>

enum { COUNT = 60001 };

typedef struct mix {
  int64_t step; /* Lengths are multiples of it, */
  int64_t most; /* up to this many times, */
  bool jitters; /* or one more or less. */
} mix;

static const mix mixes[] = {{1, 3, false},  {16, 5, true},   {32, 1, false}, {64, 2, true},
                            {128, 3, true}, {128, 3, false}, {1280, 4, true}};

/* Rising from -1, with some gaps. */
static int64_t *ids_in_runs(rng *random, int64_t count, mix lengths) {
  int64_t *ids = HOST(int64_t, count);
  for (int64_t n = 0, id = -1; n < count; id += 1 + rng_one_in(random, 9)) {
    int64_t left = lengths.step * (1 + rng_below(random, lengths.most));
    if (lengths.jitters) left += rng_below(random, 3) - 1;
    for (; left && n < count; left--) ids[n++] = id;
  }
  return ids;
}

/* `layout` is 0 for dense and aligned, 1 for shifted by a row, and 2 for every other row. */
static ixs_tensor laid_out(const void *rows, ixs_dtype dtype, int64_t count, int64_t width, int layout) {
  const int64_t first = layout == 1, step = layout == 2 ? 2 : 1,
                size = width * (int64_t)ixs_dtype_size(dtype);
  char *bytes = HOST(char, (first + count * step) * size);
  for (int64_t n = 0; n < count; n++)
    memcpy(bytes + (first + n * step) * size, (const char *)rows + n * size, (size_t)size);
  return sliced(upload(ixs_matrix(bytes, dtype, first + count * step, width)), 0, first, count, step);
}

static ixs_tensor keys_of(rng *random, const int64_t *ids, int64_t count) {
  int32_t *narrow = HOST(int32_t, count);
  for (int64_t n = 0; n < count; n++) narrow[n] = (int32_t)ids[n];
  const int layout = (int)rng_below(random, 4) % 3;
  ixs_tensor keys = rng_one_in(random, 2) ? laid_out(narrow, IXS_I32, count, 1, layout)
                                          : laid_out(ids, IXS_I64, count, 1, layout);
  keys.rank = 1;
  return keys;
}

static void expect_reductions(const ixs_context *ctx, rng *random, int64_t count, int64_t width, int number) {
  int64_t *ids = ids_in_runs(random, count, mixes[number]);
  const int64_t segments = ids[count - 1] + rng_below(random, 3); /* The last run may be out of range. */
  const float *rows = random_reals(random, count * width);
  const ixs_tensor dense = laid_out(rows, IXS_F32, count, width, 0);
  const ixs_tensor other = laid_out(rows, IXS_F32, count, width, 1 + (int)rng_below(random, 2));
  ixs_tensor out[5];
  for (int o = 0; o < COUNT_OF(out); o++) out[o] = new_matrix(IXS_F32, segments, width);
  describe_case("rows of %ld, mix %d", (long)width, number);

  const grouping groups = naive_group(ids, count, segments, false);
  RUN(ctx, segment_sum, dense, keys_of(random, ids, count), out[0]);
  EXPECT_BYTES(out[0], naive_reduce(SUM, rows, width, groups));
  RUN(ctx, segment_mean, other, keys_of(random, ids, count), out[1]);
  EXPECT_BYTES(out[1], naive_reduce(MEAN, rows, width, groups));

  /* The runs keep their lengths, but come in another order, and some share a segment. */
  for (int64_t n = 0; n < count; n++) ids[n] = ids[n] * 7919 % (segments + 2);
  RUN(ctx, segment_mean, number % 2 ? other : dense, keys_of(random, ids, count), out[2]);
  EXPECT_BYTES(out[2], naive_reduce(MEAN, rows, width, naive_group(ids, count, segments, false)));

  rng_shuffle(random, ids, count);
  const float *sums = naive_reduce(SUM, rows, width, naive_group(ids, count, segments, false));
  RUN(ctx, unsorted_segment_sum, number % 2 ? dense : other, keys_of(random, ids, count), out[3]);
  EXPECT_BYTES(out[3], sums);
  RUN(ctx, segment_sum, number % 2 ? dense : other, keys_of(random, ids, count), out[4]);
  EXPECT_BYTES(out[4], sums);
  arrays_release();
}

ON_EACH_ARCH(lengths, narrow_rows) {
  rng random = {1};
  for (int c = 0; c < 7 * COUNT_OF(mixes); c++)
    expect_reductions(ctx, &random, COUNT, 1 + c / COUNT_OF(mixes), c % COUNT_OF(mixes));
}

/* With this many terms, tiles have their full size, and subwarps take the wider rows. */
ON_GPU(lengths, many_narrow_rows) {
  rng random = {5};
  for (int c = 0; c < 5 * COUNT_OF(mixes); c++) {
    const int64_t width = 1 + c / COUNT_OF(mixes);
    expect_reductions(ctx, &random, 2000003 / (width < 5 ? width : 1), width, c % COUNT_OF(mixes));
  }
}

/* Only the upper half of these ids tells them from those of the first and last segments. */
ON_EACH_ARCH(lengths, ids_that_differ_past_32_bits) {
  enum { BAD = 5000 };
  rng random = {2};
  int64_t *ids = ids_in_runs(&random, COUNT, mixes[1]);
  const int64_t segments = ids[COUNT - BAD - 1] + 1;
  for (int64_t n = 0; n < BAD; n++) {
    ids[n] = ids[BAD] - ((int64_t)1 << 32);
    ids[COUNT - 1 - n] = segments - 1 + ((int64_t)1 << 32);
  }
  const float *terms = random_reals(&random, COUNT);
  for (int layout = 0; layout < 3; layout++) {
    ixs_tensor keys = laid_out(ids, IXS_I64, COUNT, 1, layout);
    keys.rank = 1;
    const ixs_tensor out = new_vector(IXS_F32, segments);
    RUN(ctx, segment_sum, upload(ixs_vector(terms, IXS_F32, COUNT)), keys, out);
    EXPECT_BYTES(out, naive_reduce(SUM, terms, 1, naive_group(ids, COUNT, segments, false)));
  }
}

/* Bad indices are left out, and the leaves still count their places. */
ON_EACH_ARCH(lengths, bags) {
  enum { ROWS = 500 };
  static const int64_t widths[] = {16, 24, 64, 132};
  rng random = {4};
  for (int c = 0; c < COUNT_OF(widths) * COUNT_OF(mixes); c++) {
    const int64_t width = widths[c / COUNT_OF(mixes)],
                  *bags = ids_in_runs(&random, COUNT, mixes[c % COUNT_OF(mixes)]);
    const int64_t *indices = random_ids(&random, COUNT, -(c % 2), ROWS + c % 2);
    const grouping groups = naive_group(bags, COUNT, bags[COUNT - 1], false);
    int64_t *offsets = HOST(int64_t, groups.segments + 1);
    for (int64_t b = 0; b <= groups.segments; b++) offsets[b] = groups.order[0] + groups.offsets[b];
    float *table = random_reals(&random, ROWS * width), *rows = HOST(float, COUNT *width);
    for (int64_t n = 0; n < COUNT; n++) {
      if (naive_position(indices[n], ROWS, false) >= 0)
        memcpy(rows + n * width, table + indices[n] * width, (size_t)width * sizeof *table);
    }
    const ixs_tensor out = new_matrix(IXS_F32, groups.segments, width);
    describe_case("rows of %ld, mix %d", (long)width, c % COUNT_OF(mixes));
    RUN(ctx, embedding_bag_sum, .weight = upload(ixs_matrix(table, IXS_F32, ROWS, width)),
        .indices = upload(ixs_vector(indices, IXS_I64, COUNT)),
        .offsets = upload(ixs_vector(offsets, IXS_I64, groups.segments + 1)), .out = out);
    EXPECT_BYTES(out, naive_reduce(SUM, rows, width, groups));
    arrays_release();
  }
}
