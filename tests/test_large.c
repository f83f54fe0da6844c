/* Offsets past 2^31 elements and 2^32 bytes. Each test needs up to 7 GB, so IXS_TEST_LARGE=1 must ask for it.
 */
#include "each_arch.h"
#include "naive.h"

static void skip_unless_asked(void) {
  if (!wants_large_tests()) cr_skip_test("set IXS_TEST_LARGE=1 to run it");
}

/* The middle id's row straddles element 2^31. */
enum { ROWS = 262144, WIDTH = 8960, COUNT = 3 };
static const int32_t ids[COUNT] = {239673, 239674, 262143};

ON_EACH_ARCH(large, a_lookup_and_its_gradient) {
  enum { STRIPE = 256 };
  skip_unless_asked();
  rng random = {1};
  uint16_t *rows = HOST(uint16_t, COUNT * WIDTH);
  for (int i = 0; i < COUNT * WIDTH; i++) rows[i] = (uint16_t)(1 + rng_below(&random, 0x7bff)); /* Finite. */
  const ixs_tensor table = new_matrix(IXS_F16, ROWS, WIDTH), out = new_matrix(IXS_F16, COUNT, WIDTH);
  const ixs_tensor indices = upload(ixs_vector(ids, IXS_I32, COUNT));
  for (int n = 0; n < COUNT; n++)
    copy_bytes(sliced(table, 0, ids[n], 1, 1).data, rows + n * WIDTH, sizeof(uint16_t[WIDTH]));
  RUN(ctx, embedding, .weight = table, .indices = indices, .out = out);
  EXPECT_BYTES(out, rows);

  /* In reverse, so that the rows which are there already are not the answer. */
  RUN(ctx, embedding_backward, .grad_out = sliced(out, 0, COUNT - 1, COUNT, -1), .indices = indices,
      .grad_weight = table);
  RUN(ctx, embedding_backward, .grad_out = sliced(out, 0, 0, 1, 1), .indices = VECTOR(IXS_I32, ROWS - 2),
      .grad_weight = table, .accumulate = true);
  for (int n = 0; n <= COUNT; n++) {
    const ixs_tensor row = sliced(table, 0, n < COUNT ? ids[n] : ROWS - 2, 1, 1);
    EXPECT_BYTES(row, n < COUNT ? rows + (COUNT - 1 - n) * WIDTH : rows);
    fill_bytes(row.data, 0, sizeof(uint16_t[WIDTH]));
  }
  const uint16_t *zeros = HOST(uint16_t, STRIPE * WIDTH);
  for (int first = 0; first < ROWS; first += STRIPE) {
    describe_case("from row %d on", first);
    EXPECT_BYTES(sliced(table, 0, first, STRIPE, 1), zeros);
  }
}

/* The contents repeat with an odd period, so an offset that wraps at a power of two finds other values. */
ON_EACH_ARCH(large, a_select) {
  enum { PERIOD = (1 << 24) + 1, REPEATS = 129, FALLBACK = 7 };
  skip_unless_asked();
  const int64_t count = (int64_t)PERIOD * REPEATS;
  rng random = {2};
  uint8_t *tests = HOST(uint8_t, PERIOD), *values = HOST(uint8_t, PERIOD), *wanted = HOST(uint8_t, PERIOD);
  for (int i = 0; i < PERIOD; i++) {
    tests[i] = rng_one_in(&random, 2);
    values[i] = (uint8_t)rng_bits(&random);
    wanted[i] = tests[i] ? values[i] : FALLBACK;
  }
  const ixs_tensor cond = ixs_vector(unset_bytes((size_t)count), IXS_BOOL, count);
  const ixs_tensor a = ixs_vector(unset_bytes((size_t)count), IXS_U8, count), out = new_vector(IXS_U8, count);
  for (int64_t first = 0; first < count; first += PERIOD) {
    copy_bytes((uint8_t *)cond.data + first, tests, PERIOD);
    copy_bytes((uint8_t *)a.data + first, values, PERIOD);
  }
  RUN(ctx, where, cond, a, VECTOR(IXS_U8, FALLBACK), out);
  for (int64_t first = 0; first < count; first += PERIOD) {
    describe_case("from element %ld on", (long)first);
    EXPECT_BYTES(sliced(out, 0, first, PERIOD, 1), wanted);
  }
}

static ixs_tensor filled(ixs_dtype dtype, int64_t rows, int64_t width, double value) {
  return sliced(sliced(column_of(VECTOR(dtype, value)), 0, 0, rows, 0), 1, 0, width, 0);
}

/* Three rows that each hold their own f16 value: 1, 2 and 4. */
static ixs_tensor three_rows(void) {
  uint16_t *rows = HOST(uint16_t, COUNT * WIDTH);
  for (int i = 0; i < COUNT * WIDTH; i++) rows[i] = (uint16_t)(0x3c00 + i / WIDTH * 0x400);
  return upload(ixs_matrix(rows, IXS_F16, COUNT, WIDTH));
}

/* Then it poisons those rows, and the one to which an offset of 32 bits would lead. */
static void expect_three_rows(ixs_tensor table, ixs_tensor rows, const char *op) {
  const uint16_t *wanted = download(rows), *zeros = HOST(uint16_t, WIDTH);
  const int64_t wrapped = ROWS - 1 - ((int64_t)1 << 31) / WIDTH;
  describe_case("%s", op);
  for (int n = 0; n <= COUNT; n++) {
    const ixs_tensor row = sliced(table, 0, n < COUNT ? ids[n] : wrapped, 1, 1);
    EXPECT_BYTES(row, n < COUNT ? wanted + n * WIDTH : zeros);
    fill_bytes(row.data, POISON, sizeof(uint16_t[WIDTH]));
  }
}

#define EXPECT_ROWS_FROM(op, ...)                                                                            \
  RUN(ctx, op, __VA_ARGS__);                                                                                 \
  expect_three_rows(table, rows, #op)

ON_EACH_ARCH(large, gradients_of_a_table) {
  skip_unless_asked();
  const ixs_tensor table = new_matrix(IXS_F16, ROWS, WIDTH), rows = three_rows();
  const ixs_tensor indices = upload(ixs_vector(ids, IXS_I32, COUNT)), offsets = VECTOR(IXS_I32, 0, 1, 2, 3);
#define BAGS .grad_out = rows, .indices = indices, .offsets = offsets, .grad_weight = table
  EXPECT_ROWS_FROM(embedding_bag_sum_backward, BAGS);
  EXPECT_ROWS_FROM(embedding_bag_mean_backward, BAGS);
  EXPECT_ROWS_FROM(embedding_bag_max_backward, BAGS,
                   .argmax = sliced(column_of(I64(0, 1, 2)), 1, 0, WIDTH, 0));
  EXPECT_ROWS_FROM(embedding_bag_weighted_backward, BAGS, .weight = filled(IXS_F16, ROWS, WIDTH, 0),
                   .scale = VECTOR(IXS_F16, 1, 1, 1));
#undef BAGS
  EXPECT_ROWS_FROM(index_select_backward, .grad_out = rows, .indices = indices, .grad_src = table);
  EXPECT_ROWS_FROM(gather_backward, .grad_out = rows, .indices = sliced(column_of(indices), 1, 0, WIDTH, 0),
                   .grad_src = table);
}

/* Here the table's rows are terms. The three are a segment each, and the rest belong to none. */
ON_EACH_ARCH(large, gradients_of_terms) {
  skip_unless_asked();
  int32_t *segments = HOST(int32_t, ROWS), *sorted = HOST(int32_t, ROWS);
  uint8_t *is_named = HOST(uint8_t, ROWS), *is_other = HOST(uint8_t, ROWS);
  for (int n = 0, passed = 0; n < ROWS; n++) {
    is_other[n] = !(is_named[n] = n == ids[passed]);
    segments[n] = is_named[n] ? passed : -1;
    sorted[n] = n < ids[0] ? -1 : n == ROWS - 1 ? 3 : n > ids[1] ? 2 : passed;
    passed += is_named[n];
  }
  const ixs_tensor table = new_matrix(IXS_F16, ROWS, WIDTH), rows = three_rows(),
                   ones = filled(IXS_F16, ROWS, WIDTH, 1);
  const ixs_tensor keys = upload(ixs_vector(segments, IXS_I32, ROWS)),
                   tops = filled(IXS_F16, COUNT, WIDTH, 1);
  EXPECT_ROWS_FROM(unsorted_segment_sum_backward, rows, keys, table);
  EXPECT_ROWS_FROM(unsorted_segment_mean_backward, rows, keys, table);
  EXPECT_ROWS_FROM(unsorted_segment_max_backward, rows, ones, tops, keys, table);
  EXPECT_ROWS_FROM(unsorted_segment_min_backward, rows, ones, tops, keys, table);
  EXPECT_ROWS_FROM(unsorted_segment_prod_backward, rows, ones, keys, table);
  EXPECT_ROWS_FROM(index_add_backward, .grad_out = rows, .indices = keys, .grad_src = table);
  EXPECT_ROWS_FROM(scatter_add_backward, rows, 0, sliced(column_of(keys), 1, 0, WIDTH, 0), table);

  /* Ids in order need a fourth segment, for the rows between the second and the last. */
  const ixs_tensor four = new_matrix(IXS_F16, 4, WIDTH), more_tops = filled(IXS_F16, 4, WIDTH, 1);
  RUN(ctx, embedding, .weight = rows, .indices = I64(0, 1, -1, 2), .out = four);
  const ixs_tensor in_order = upload(ixs_vector(sorted, IXS_I32, ROWS));
  const ixs_tensor offsets = VECTOR(IXS_I32, ids[0], ids[1], ids[1] + 1, ids[2], ROWS);
  EXPECT_ROWS_FROM(segment_sum_backward, four, in_order, table);
  EXPECT_ROWS_FROM(segment_mean_backward, four, in_order, table);
  EXPECT_ROWS_FROM(segment_max_backward, four, ones, more_tops, in_order, table);
  EXPECT_ROWS_FROM(segment_min_backward, four, ones, more_tops, in_order, table);
  EXPECT_ROWS_FROM(segment_prod_backward, four, ones, in_order, table);
  EXPECT_ROWS_FROM(csr_sum_backward, four, offsets, table);
  EXPECT_ROWS_FROM(csr_mean_backward, four, offsets, table);
  EXPECT_ROWS_FROM(csr_max_backward, four, ones, more_tops, offsets, table);

  /* These read their gradient at the same place. It is 1, 2 and 4 in the three rows, and 8 elsewhere. */
  uint16_t *column = HOST(uint16_t, ROWS);
  for (int n = 0; n < ROWS; n++) column[n] = (uint16_t)(0x3c00 + (is_named[n] ? segments[n] : 3) * 0x400);
  const ixs_tensor grad = sliced(upload(ixs_matrix(column, IXS_F16, ROWS, 1)), 1, 0, WIDTH, 0);
  EXPECT_ROWS_FROM(where_backward, .grad_out = grad, .cond = upload(ixs_matrix(is_named, IXS_BOOL, ROWS, 1)),
                   .grad_a = table);
  EXPECT_ROWS_FROM(masked_fill_backward, grad, upload(ixs_matrix(is_other, IXS_BOOL, ROWS, 1)), table);

  /* With an `out` of -1, a segment of one term gets -2 times its gradient. */
  for (int n = 0; n < ROWS; n++) column[n] = (uint16_t)(column[n] + 0x8000 - 0x400);
  const ixs_tensor halves = sliced(upload(ixs_matrix(column, IXS_F16, ROWS, 1)), 1, 0, WIDTH, 0);
  EXPECT_ROWS_FROM(segment_softmax_backward, halves, filled(IXS_F16, ROWS, WIDTH, -1), in_order, 4, table);
}

ON_EACH_ARCH(large, a_maximum_in_the_last_row) {
  enum { LAST = 1 << 24, COLUMNS = 128 };
  skip_unless_asked();
  const ixs_tensor input =
      ixs_matrix(unset_bytes(sizeof(uint16_t[COLUMNS]) * (LAST + 1)), IXS_F16, LAST + 1, COLUMNS);
  uint16_t ones[COLUMNS];
  int64_t positions[COLUMNS];
  for (int d = 0; d < COLUMNS; d++) ones[d] = 0x3c00, positions[d] = LAST;
  fill_bytes(input.data, 0, sizeof ones * LAST);
  copy_bytes(sliced(input, 0, LAST, 1, 1).data, ones, sizeof ones);
  const ixs_tensor zeros = upload(ixs_vector(HOST(int32_t, LAST + 1), IXS_I32, LAST + 1));
  const ixs_tensor sorted = new_matrix(IXS_F16, 1, COLUMNS), unsorted = new_matrix(IXS_F16, 1, COLUMNS),
                   argmax = new_matrix(IXS_I64, 1, COLUMNS);
  RUN(ctx, segment_max, input, zeros, sorted);
  RUN(ctx, unsorted_segment_max, input, zeros, unsorted);
  RUN(ctx, segment_argmax, input, zeros, argmax);
  EXPECT_BYTES(sorted, ones);
  EXPECT_BYTES(unsorted, ones);
  EXPECT_BYTES(argmax, positions);
}

/* Work that grew with the product of these counts would not end. */
ON_EACH_ARCH(large, crowded_and_lone_ids_are_counted_exactly) {
  enum { COPIES = 1 << 25, LONE = 10000000, CROWD = 1000000 };
  skip_unless_asked();
  const ixs_tensor copies = new_vector(IXS_F32, 2), counts = new_vector(IXS_F32, LONE + 1);
  RUN(ctx, unsorted_segment_sum, sliced(F32(1), 0, 0, COPIES, 0), sliced(I64(1), 0, 0, COPIES, 0), copies);
  EXPECT(copies, 0, COPIES);

  int64_t *segments = HOST(int64_t, LONE + CROWD);
  float *wanted = HOST(float, LONE + 1);
  for (int64_t n = 0; n < LONE + CROWD; n++) {
    segments[n] = n < LONE / 2 ? n : n < LONE / 2 + CROWD ? LONE / 2 : n - CROWD + 1;
    wanted[segments[n]]++;
  }
  const ixs_tensor ones = sliced(F32(1), 0, 0, LONE + CROWD, 0),
                   keys = upload(ixs_vector(segments, IXS_I64, LONE + CROWD));
  RUN(ctx, segment_sum, ones, keys, counts);
  EXPECT_BYTES(counts, wanted);
  fill_bytes(counts.data, POISON, sizeof(float[LONE + 1]));
  RUN(ctx, unsorted_segment_sum, ones, sliced(keys, 0, LONE + CROWD - 1, LONE + CROWD, -1), counts);
  EXPECT_BYTES(counts, wanted);
}

/* Kernels count in 32 bits where they can. Every sum here is exact, and so is each of its leaves. */
ON_GPU(large, more_terms_than_32_bits_count) {
  skip_unless_asked();
  const int64_t half = (int64_t)1 << 31, terms = 2 * half + 1027;
  const ixs_tensor offsets = I64(0, (double)half + 512, (double)terms - 3, (double)terms);
  const ixs_tensor narrow = new_matrix(IXS_F64, 3, 1), wide = new_matrix(IXS_F64, 3, 4);
  RUN(ctx, csr_sum, filled(IXS_F64, terms, 1, 1), offsets, narrow);
  EXPECT(narrow, (double)half + 512, (double)half + 512, 3);
  RUN(ctx, csr_sum, filled(IXS_F64, half, 4, 1), I64(0, 5, (double)half - 200, (double)half), wide);
  const double most = (double)half - 205;
  EXPECT(wide, 5, 5, 5, 5, most, most, most, most, 200, 200, 200, 200);
}
