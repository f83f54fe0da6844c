/* Offsets past 2^31 elements and 2^32 bytes. Each back end needs 7 GB, so IXS_TEST_LARGE=1 must ask for it.
 */
#include "each_arch.h"
#include "naive.h"

#include <stdlib.h>
#include <string.h>

/* The middle id's row straddles element 2^31. */
static void check_table(const ixs_context *ctx) {
  enum { ROWS = 262144, WIDTH = 8960, COUNT = 3, STRIPE = 256 };
  static const int32_t ids[COUNT] = {239673, 239674, 262143};
  dice d = {1};
  uint16_t *rows = HOST(uint16_t, COUNT * WIDTH);
  for (int i = 0; i < COUNT * WIDTH; i++) rows[i] = (uint16_t)(1 + dice_below(&d, 0x7bff)); /* Finite. */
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
static void check_where(const ixs_context *ctx) {
  enum { PERIOD = (1 << 24) + 1, REPEATS = 129, FALLBACK = 7 };
  const int64_t count = (int64_t)PERIOD * REPEATS;
  dice d = {2};
  uint8_t *tests = HOST(uint8_t, PERIOD), *values = HOST(uint8_t, PERIOD), *wanted = HOST(uint8_t, PERIOD);
  for (int i = 0; i < PERIOD; i++) {
    tests[i] = dice_one_in(&d, 2);
    values[i] = (uint8_t)dice_bits(&d);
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

ON_EACH_ARCH(large, past_two_to_the_31) {
  const char *asked = getenv("IXS_TEST_LARGE");
  if (!asked || strcmp(asked, "1") != 0) cr_skip_test("set IXS_TEST_LARGE=1 to run it");
  check_table(ctx);
  arrays_release();
  check_where(ctx);
}
