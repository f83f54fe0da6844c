/* The sorted, unsorted, offset and bag forms of a reduction agree bit for bit. Every back end is held to one
 * naive answer, so they also agree with each other. */
#include "each_arch.h"
#include "naive.h"

#include <string.h>

enum { SORTED, UNSORTED, OFFSETS, BAG, FORM_COUNT };
static const char *const FORM_NAMES[] = {"sorted", "unsorted", "offsets", "ixs_group and a bag"};
static const char *const REDUCER_NAMES[] = {"sum", "mean", "max"};

typedef struct {
  ixs_tensor rows, ids;
  ixs_tensor sorted_rows, sorted_ids, offsets; /* Sorted on the host. */
  ixs_group_args grouped;                      /* Sorted by the library. */
} batch;

static batch make_batch(const ixs_context *ctx, const float *rows, const int64_t *ids, int64_t width,
                        grouping groups) {
  const int64_t count = groups.offsets[groups.segments];
  float *sorted_rows = HOST(float, count *width);
  int64_t *sorted_ids = HOST(int64_t, count);
  for (int64_t n = 0; n < count; n++) {
    memcpy(sorted_rows + n * width, rows + groups.order[n] * width, (size_t)width * sizeof *rows);
    sorted_ids[n] = ids[groups.order[n]];
  }
  batch b = {.rows = upload(ixs_matrix(rows, IXS_F32, count, width)),
             .ids = upload(ixs_vector(ids, IXS_I64, count)),
             .sorted_rows = upload(ixs_matrix(sorted_rows, IXS_F32, count, width)),
             .sorted_ids = upload(ixs_vector(sorted_ids, IXS_I64, count)),
             .offsets = upload(ixs_vector(groups.offsets, IXS_I64, groups.segments + 1))};
  b.grouped = (ixs_group_args){b.ids, new_vector(IXS_I32, count), new_vector(IXS_I32, groups.segments + 1)};
  MUST(ixs_group(ctx, &b.grouped));
  return b;
}

#define CALL_FAMILY(prefix, ...)                                                                             \
  (how == SUM    ? CALL(ctx, prefix##_sum, __VA_ARGS__)                                                      \
   : how == MEAN ? CALL(ctx, prefix##_mean, __VA_ARGS__)                                                     \
                 : CALL(ctx, prefix##_max, __VA_ARGS__))

static ixs_status call_form(const ixs_context *ctx, reducer how, int form, const batch *b, ixs_tensor out) {
  switch (form) {
  case SORTED: return CALL_FAMILY(segment, .input = b->sorted_rows, .ids = b->sorted_ids, .out = out);
  case UNSORTED: return CALL_FAMILY(unsorted_segment, .input = b->rows, .ids = b->ids, .out = out);
  case OFFSETS: return CALL_FAMILY(csr, .input = b->sorted_rows, .offsets = b->offsets, .out = out);
  default:
    return CALL_FAMILY(embedding_bag, .weight = b->rows, .indices = b->grouped.order,
                       .offsets = b->grouped.offsets, .out = out);
  }
}

static ixs_tensor reduce(const ixs_context *ctx, reducer how, int form, const batch *b) {
  const ixs_tensor out = new_matrix(IXS_F32, b->offsets.shape[0] - 1, b->rows.shape[1]);
  describe_case("%s, %s, %d rows of %d", REDUCER_NAMES[how], FORM_NAMES[form], (int)b->rows.shape[0],
                (int)b->rows.shape[1]);
  MUST(call_form(ctx, how, form, b, out));
  return out;
}

ON_EACH_ARCH(forms, a_million_zipf_rows) {
  enum { ROWS = 1000000, SEGMENTS = 100000 };
  static const int64_t widths[] = {1, 8};
  rng random = {1};
  for (int w = 0; w < COUNT_OF(widths); w++) {
    const int64_t *ids = zipf_ids(&random, ROWS, SEGMENTS);
    const float *rows = random_reals(&random, ROWS * widths[w]);
    const grouping groups = naive_group(ids, ROWS, SEGMENTS, false);
    const batch b = make_batch(ctx, rows, ids, widths[w], groups);
    for (reducer how = SUM; how <= MAX; how++) {
      const float *wanted = naive_reduce(how, rows, widths[w], groups);
      for (int form = 0; form < FORM_COUNT; form++) EXPECT_BYTES(reduce(ctx, how, form, &b), wanted);
    }
    arrays_release();
  }
}

/* The added rows move every leaf boundary that is counted from the start of the input. */
ON_EACH_ARCH(forms, segments_added_in_front_change_nothing) {
  enum { ROWS = 100000, SEGMENTS = 40, WIDTH = 5, ADDED_SEGMENTS = 3 };
  static const int64_t additions[] = {1, 127, 129, 128 * 128 + 1};
  rng random = {2};
  const float *rows = random_reals(&random, ROWS * WIDTH);
  const int64_t *ids = zipf_ids(&random, ROWS, SEGMENTS);
  const batch alone = make_batch(ctx, rows, ids, WIDTH, naive_group(ids, ROWS, SEGMENTS, false));
  for (int a = 0; a < COUNT_OF(additions); a++) {
    const int64_t added = additions[a], count = added + ROWS;
    float *all_rows = random_reals(&random, count * WIDTH);
    int64_t *all_ids = random_ids(&random, count, 0, ADDED_SEGMENTS);
    memcpy(all_rows + added * WIDTH, rows, sizeof *rows * ROWS * WIDTH);
    for (int64_t n = 0; n < ROWS; n++) all_ids[added + n] = ADDED_SEGMENTS + ids[n];
    const batch longer = make_batch(ctx, all_rows, all_ids, WIDTH,
                                    naive_group(all_ids, count, ADDED_SEGMENTS + SEGMENTS, false));
    for (reducer how = SUM; how <= MAX; how++) {
      const float *wanted = download(reduce(ctx, how, SORTED, &alone));
      for (int form = 0; form < FORM_COUNT; form++)
        EXPECT_BYTES(sliced(reduce(ctx, how, form, &longer), 0, ADDED_SEGMENTS, SEGMENTS, 1), wanted);
    }
  }
}
