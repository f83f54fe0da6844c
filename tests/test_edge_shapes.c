/* Sizes and layouts on which libraries of this kind have failed. */
#include "each_arch.h"
#include "naive.h"

#include <string.h>

/* A lookup and its gradient, with each pointer `shift` elements on, and `gap` elements between rows. */
typedef struct {
  int64_t count, rows, width, gap;
  int64_t table_shift, id_shift, out_shift;
} lookup;

/* The elements outside the view are poison. */
static float *embed(const float *dense, int64_t rows, const lookup *l, int64_t shift) {
  const size_t size = sizeof(float) * (size_t)(shift + rows * (l->width + l->gap));
  float *buffer = memset(host_bytes(size), POISON, size);
  for (int64_t r = 0; dense && r < rows; r++)
    memcpy(buffer + shift + r * (l->width + l->gap), dense + r * l->width, sizeof(float) * (size_t)l->width);
  return buffer;
}

static ixs_tensor place(const float *dense, int64_t rows, const lookup *l, int64_t shift) {
  return upload(ixs_vector(embed(dense, rows, l, shift), IXS_F32, shift + rows * (l->width + l->gap)));
}

static ixs_tensor view_of(ixs_tensor buffer, int64_t rows, const lookup *l, int64_t shift) {
  return sliced(ixs_matrix((float *)buffer.data + shift, IXS_F32, rows, l->width + l->gap), 1, 0, l->width,
                1);
}

static void check_lookup(const ixs_context *ctx, lookup l) {
  rng random = {1};
  const int64_t *all_ids = random_ids(&random, l.id_shift + l.count, 0, l.rows), *ids = all_ids + l.id_shift;
  float *values = random_reals(&random, l.rows * l.width), *picked = HOST(float, l.count *l.width);
  for (int64_t i = 0; i < l.count * l.width; i++)
    picked[i] = values[ids[i / l.width] * l.width + i % l.width];
  const ixs_tensor table = place(values, l.rows, &l, l.table_shift),
                   out = place(NULL, l.count, &l, l.out_shift);
  const ixs_tensor weight = view_of(table, l.rows, &l, l.table_shift),
                   rows = view_of(out, l.count, &l, l.out_shift);
  const ixs_tensor indices =
      sliced(upload(ixs_vector(all_ids, IXS_I64, l.id_shift + l.count)), 0, l.id_shift, l.count, 1);
  describe_case("width %ld, gap %ld, shifts %ld %ld %ld", (long)l.width, (long)l.gap, (long)l.table_shift,
                (long)l.id_shift, (long)l.out_shift);
  RUN(ctx, embedding, .weight = weight, .indices = indices, .out = rows);
  EXPECT_BYTES(out, embed(picked, l.count, &l, l.out_shift));
  RUN(ctx, embedding_backward, .grad_out = rows, .indices = indices, .grad_weight = weight);
  const float *sums = naive_reduce(SUM, picked, l.width, naive_group(ids, l.count, l.rows, false));
  EXPECT_BYTES(table, embed(sums, l.rows, &l, l.table_shift));
  arrays_release();
}

ON_EACH_ARCH(edge_shapes, any_row_width) {
  static const int64_t widths[] = {1, 3, 1025, 4097, 10752};
  for (int w = 0; w < COUNT_OF(widths); w++)
    check_lookup(ctx, (lookup){.count = 40, .rows = 9, .width = widths[w]});
}

ON_EACH_ARCH(edge_shapes, shifted_pointers_and_padded_rows) {
  for (int c = 0; c < 8; c++) {
    const int odd = c / 2;
    check_lookup(ctx, (lookup){300, 9, c % 2 ? 8 : 36, odd == 0, odd == 1, odd == 2, odd == 3});
  }
}

ON_EACH_ARCH(edge_shapes, more_rows_than_a_grid_axis_holds) {
  enum { OUTER = 256 * 257 };
  check_lookup(ctx, (lookup){.count = 65536, .rows = 70000, .width = 4});
  float *values = random_reals(&(rng){2}, 2 * OUTER), *wanted = HOST(float, 2 * OUTER);
  for (int i = 0; i < 2 * OUTER; i++) wanted[i] = values[i ^ 1];
  const ixs_tensor src = SHAPED(upload(ixs_vector(values, IXS_F32, 2 * OUTER)), 256, 257, 2, 1);
  const ixs_tensor out = SHAPED(new_vector(IXS_F32, 2 * OUTER), 256, 257, 2, 1);
  RUN(ctx, index_select, src, 2, I64(1, 0), out);
  EXPECT_BYTES(out, wanted);
  fill_bytes(src.data, POISON, sizeof(float[2 * OUTER]));
  RUN(ctx, index_select_backward, .grad_out = out, .axis = 2, .indices = I64(1, 0), .grad_src = src);
  EXPECT_BYTES(src, values);
}

/* Row 2143 starts past byte 2^31. Only the two rows are ever touched. */
ON_EACH_ARCH(edge_shapes, few_elements_with_a_long_reach) {
  enum { ROWS = 2144, STRIDE = 1002240 / sizeof(float) };
  const ixs_tensor whole = ixs_matrix(unset_bytes(sizeof(float) * ROWS * STRIDE), IXS_F32, ROWS, STRIDE);
  const ixs_tensor table = sliced(whole, 1, 0, 4, 1), out = new_matrix(IXS_F32, 2, 4);
  copy_bytes(sliced(table, 0, 2142, 1, 1).data, (const float[]){1, 2, 3, 4}, sizeof(float[4]));
  copy_bytes(sliced(table, 0, 2143, 1, 1).data, (const float[]){5, 6, 7, 8}, sizeof(float[4]));
  const ixs_tensor ids = VECTOR(IXS_I32, 2142, 2143);
  RUN(ctx, embedding, .weight = table, .indices = ids, .out = out);
  EXPECT(out, 1, 2, 3, 4, 5, 6, 7, 8);
  RUN(ctx, embedding_backward, .grad_out = out, .indices = ids, .grad_weight = table, .accumulate = true);
  EXPECT(sliced(table, 0, 2143, 1, 1), 10, 12, 14, 16);
}

ON_EACH_ARCH(edge_shapes, overflowing_shapes_and_workspaces) {
  const int64_t huge = (int64_t)1 << 40;
  const ixs_tensor ids = ixs_vector(NULL, IXS_I64, 2), rows = ixs_matrix(NULL, IXS_F32, 2, huge);
  ixs_tensor table = rows;
  table.shape[0] = huge;
  ixs_plan plan;
  REFUSED(IXS_INVALID, "overflows",
          ixs_embedding_plan(ctx, ARGS(embedding, .weight = table, .indices = ids, .out = rows), &plan));
  REFUSED(IXS_INVALID, "overflows",
          ixs_segment_softmax_plan(ctx, ARGS(segment_softmax, rows, ids, 1 << 22, rows), &plan));
}

ON_EACH_ARCH(edge_shapes, empty_inputs_still_fill_their_outputs) {
  const ixs_tensor none = ixs_vector(NULL, IXS_F32, 0), no_ids = ixs_vector(NULL, IXS_I64, 0);
  const ixs_tensor sums = new_vector(IXS_F32, 6), tops = new_vector(IXS_F32, 6),
                   places = new_vector(IXS_I64, 6);
  RUN(ctx, segment_sum, none, no_ids, sums);
  RUN(ctx, unsorted_segment_max, none, no_ids, tops);
  RUN(ctx, segment_argmax, none, no_ids, places);
  EXPECT(sums, 0, 0, 0, 0, 0, 0);
  EXPECT(tops, 0, 0, 0, 0, 0, 0);
  EXPECT(places, -1, -1, -1, -1, -1, -1);
}

ON_EACH_ARCH(edge_shapes, no_bags_and_no_table) {
  const ixs_tensor nothing = ixs_matrix(NULL, IXS_F32, 0, 1), ids = I64(0, 1);
  const ixs_tensor table = column_of(F32(1, 2)), out = new_matrix(IXS_F32, 2, 1);
  RUN(ctx, embedding_bag_sum, .weight = table, .indices = ids, .offsets = I64(0), .out = nothing);
  RUN(ctx, embedding_bag_sum_backward, .grad_out = nothing, .indices = ids, .offsets = I64(0),
      .grad_weight = table);
  EXPECT(table, 0, 0);
  RUN(ctx, embedding, .weight = nothing, .indices = ids, .out = out);
  EXPECT(out, 0, 0);
  RUN(ctx, embedding_backward, .grad_out = out, .indices = ids, .grad_weight = nothing);
}

ON_EACH_ARCH(edge_shapes, misaligned_and_overlapping_views) {
  const ixs_tensor table = column_of(F32(1, 2, 3)), ids = I64(1, 0), out = new_matrix(IXS_F32, 2, 1);
  const ixs_tensor crooked = ixs_matrix((char *)table.data + 2, IXS_F32, 2, 1);
  REFUSED(IXS_MISALIGNED, "weight", CALL(ctx, embedding, .weight = crooked, .indices = ids, .out = out));
  REFUSED(IXS_INVALID, "overlap itself",
          CALL(ctx, embedding, .weight = table, .indices = ids, .out = sliced(out, 0, 0, 2, 0)));
  REFUSED(IXS_INVALID, "out overlaps weight",
          CALL(ctx, embedding, .weight = table, .indices = ids, .out = sliced(table, 0, 1, 2, 1)));
  EXPECT_POISON(out);
  EXPECT(table, 1, 2, 3);
}

ON_EACH_ARCH(edge_shapes, where_may_write_exactly_over_an_input) {
  const ixs_tensor a = F32(1, 2, 3), b = F32(4, 5, 6), cond = VECTOR(IXS_BOOL, 1, 0, 1);
  REFUSED(IXS_INVALID, "very same view", CALL(ctx, where, cond, a, b, sliced(a, 0, 2, 3, -1)));
  RUN(ctx, where, cond, a, b, a);
  EXPECT(a, 1, 5, 3);
  RUN(ctx, where, cond, F32(7), b, b);
  EXPECT(b, 7, 5, 7);
}

ON_EACH_ARCH(edge_shapes, gather_with_an_index_of_stride_zero) {
  double numbers[30];
  for (int i = 0; i < 30; i++) numbers[i] = i;
  const ixs_tensor out = SHAPED(new_vector(IXS_F64, 6), 3, 1, 2);
  RUN(ctx, gather, SHAPED(vector_of(IXS_F64, numbers, 30), 3, 5, 2), 1,
      sliced(SHAPED(I64(0, 0, 0), 3, 1, 1), 2, 0, 2, 0), out);
  EXPECT(out, 0, 1, 10, 11, 20, 21);
}
