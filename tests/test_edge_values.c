/* Indices, offsets and numbers on which libraries of this kind have failed. */
#include "each_arch.h"
#include "naive.h"

#include <math.h>

/* ---- Bags and segments ---- */

ON_EACH_ARCH(edge_values, indices_past_the_last_bag_count_for_nothing) {
  const ixs_tensor table = column_of(F32(1, 5, 9)), ids = I64(0, 1, 2), offsets = I64(0, 2);
  const ixs_tensor out = new_matrix(IXS_F32, 1, 1), argmax = new_matrix(IXS_I64, 1, 1);
  const ixs_tensor one = column_of(F32(1)), grad = new_matrix(IXS_F32, 3, 1);
  RUN(ctx, embedding_bag_sum, .weight = table, .indices = ids, .offsets = offsets, .out = out);
  EXPECT(out, 6);
  RUN(ctx, embedding_bag_mean, .weight = table, .indices = ids, .offsets = offsets, .out = out);
  EXPECT(out, 3);
  RUN(ctx, embedding_bag_max, .weight = table, .indices = ids, .offsets = offsets, .out = out,
      .argmax = argmax);
  EXPECT(out, 5);
  RUN(ctx, embedding_bag_sum_backward, .grad_out = one, .indices = ids, .offsets = offsets,
      .grad_weight = grad);
  EXPECT(grad, 1, 1, 0);
  RUN(ctx, embedding_bag_mean_backward, .grad_out = one, .indices = ids, .offsets = offsets,
      .grad_weight = grad);
  EXPECT(grad, 0.5, 0.5, 0);
  RUN(ctx, embedding_bag_max_backward, .grad_out = one, .indices = ids, .offsets = offsets, .argmax = argmax,
      .grad_weight = grad);
  EXPECT(grad, 0, 1, 0);
}

ON_EACH_ARCH(edge_values, empty_bags_and_segments) {
  const ixs_tensor means = new_matrix(IXS_F32, 3, 1), places = new_vector(IXS_I64, 3);
  RUN(ctx, embedding_bag_mean, .weight = column_of(F32(2, 4)), .indices = I64(0, 1),
      .offsets = I64(0, 0, 2, 2), .out = means);
  EXPECT(means, 0, 3, 0);
  RUN(ctx, segment_argmax, F32(5, 7), I64(0, 2), places);
  EXPECT(places, 0, -1, 1);
}

ON_EACH_ARCH(edge_values, a_max_ignores_what_the_output_held) {
  const ixs_tensor out = F32(0, 0);
  RUN(ctx, unsorted_segment_max, F32(-1, -2, -3), I64(0, 1, 0), out);
  EXPECT(out, -1, -2);
}

/* ---- Padding and bad indices ---- */

ON_EACH_ARCH(edge_values, padding_is_zero_only_when_asked_for) {
  const ixs_tensor table = column_of(F32(7, 8)), out = new_matrix(IXS_F32, 2, 1);
  RUN(ctx, embedding, table, I64(0, 1), IXS_SOME(0), out);
  EXPECT(out, 0, 8);
  RUN(ctx, embedding, .weight = table, .indices = I64(0, 1), .out = out);
  EXPECT(out, 7, 8);
}

ON_EACH_ARCH(edge_values, minus_one_is_dropped) {
  const ixs_tensor sums = new_matrix(IXS_F32, 2, 1), slots = F32(1, 2, 3, 4);
  RUN(ctx, embedding_bag_sum, .weight = column_of(F32(1, 2)), .indices = I64(0, -1, 1, 1),
      .offsets = I64(0, 3, 4), .out = sums);
  EXPECT(sums, 3, 2);
  RUN(ctx, index_copy, F32(9, 8), 0, I64(0, -1), slots);
  EXPECT(slots, 9, 2, 3, 4);
}

ON_EACH_ARCH(edge_values, the_last_write_wins) {
  const ixs_tensor copied = F32(0), scattered = F32(0);
  RUN(ctx, index_copy, F32(1, 2, 3), 0, I64(0, 0, 0), copied);
  RUN(ctx, scatter, F32(1, 2, 3), 0, I64(0, 0, 0), scattered);
  EXPECT(copied, 3);
  EXPECT(scattered, 3);
}

ON_EACH_ARCH(edge_values, an_index_is_never_cut_to_32_bits) {
  const ixs_tensor table = column_of(F32(1, 2, 3, 4)), id = I64(0x1p32 + 1), out = new_matrix(IXS_F32, 1, 1);
  RUN(ctx, embedding, .weight = table, .indices = id, .out = out);
  EXPECT(out, 0);
  RUN(ctx, embedding_backward, .grad_out = column_of(F32(5)), .indices = id, .grad_weight = table);
  EXPECT(table, 0, 0, 0, 0);
}

ON_EACH_ARCH(edge_values, a_fault_does_not_spoil_the_next_call) {
  const ixs_tensor table = column_of(F32(5, 6, 7, 8)), out = new_matrix(IXS_F32, 3, 1);
  give_faults(ctx);
  RUN(ctx, embedding, .weight = table, .indices = I64(1, 4, 2), .out = out);
  EXPECT(out, 6, 0, 7);
  EXPECT_FAULTS(ctx, .too_large = 1, .position = 1, .value = 4, .bound = 4);
  RUN(ctx, embedding, .weight = table, .indices = I64(3, 0, 1), .out = out);
  EXPECT(out, 8, 5, 6);
  EXPECT_FAULTS(ctx, 0);
}

ON_EACH_ARCH(edge_values, forward_and_backward_wrap_alike) {
  const ixs_tensor table = column_of(F32(5, 6, 7)), ids = I64(-1, 3, -4), out = new_matrix(IXS_F32, 3, 1);
  give_faults(ctx);
  ctx->wrap_negative = true;
  RUN(ctx, embedding, .weight = table, .indices = ids, .out = out);
  EXPECT(out, 7, 0, 0);
  EXPECT_FAULTS(ctx, .negative = 1, .too_large = 1, .position = 1, .value = 3, .bound = 3);
  RUN(ctx, embedding_backward, .grad_out = column_of(F32(1, 2, 4)), .indices = ids, .grad_weight = table);
  EXPECT(table, 0, 0, 1);
  EXPECT_FAULTS(ctx, .negative = 1, .too_large = 1, .position = 1, .value = 3, .bound = 3);
}

/* ---- Numbers ---- */

ON_EACH_ARCH(edge_values, nan_and_infinity) {
  const ixs_tensor input = F32(NAN, 1, NAN, NAN, 1, 9, NAN, 1, -INFINITY, -INFINITY),
                   ids = I64(0, 1, 1, 2, 2, 3, 3, 3, 4, 4);
  const ixs_tensor sorted = new_vector(IXS_F32, 5), unsorted = new_vector(IXS_F32, 5),
                   shares = new_vector(IXS_F32, 3);
  RUN(ctx, segment_max, input, ids, sorted);
  RUN(ctx, unsorted_segment_max, input, ids, unsorted);
  EXPECT(sorted, NAN, NAN, NAN, NAN, -INFINITY);
  EXPECT(unsorted, NAN, NAN, NAN, NAN, -INFINITY);
  RUN(ctx, segment_softmax, F32(1000, 1000, -INFINITY), I64(0, 0, 0), 1, shares);
  EXPECT(shares, 0.5, 0.5, 0);
}

ON_EACH_ARCH(edge_values, the_gradient_of_a_product_with_zeros) {
  const ixs_tensor grad = new_vector(IXS_F32, 6);
  RUN(ctx, segment_prod_backward, F32(1, 1), F32(2, 0, 3, 0, 0, 3), I64(0, 0, 0, 1, 1, 1), grad);
  EXPECT(grad, 0, 6, 0, 0, 0, 0);
}

ON_EACH_ARCH(edge_values, the_gradient_of_a_tied_max) {
  const ixs_tensor grad = new_vector(IXS_F32, 4);
  RUN(ctx, segment_max_backward, F32(1, -1), F32(4, 4, 4, 4), F32(4, 4), I64(0, 0, 1, 1), grad);
  EXPECT(grad, 0.5, 0.5, -0.5, -0.5);

  const ixs_tensor table = column_of(F32(4, 4)), ids = I64(0, 1), offsets = I64(0, 2),
                   argmax = new_matrix(IXS_I64, 1, 1);
  RUN(ctx, embedding_bag_max, .weight = table, .indices = ids, .offsets = offsets,
      .out = new_matrix(IXS_F32, 1, 1), .argmax = argmax);
  RUN(ctx, embedding_bag_max_backward, .grad_out = column_of(F32(-1)), .indices = ids, .offsets = offsets,
      .argmax = argmax, .grad_weight = table);
  EXPECT(table, -1, 0);
}

ON_EACH_ARCH(edge_values, halves_are_summed_in_f32) {
  const ixs_tensor half = new_vector(IXS_F16, 1), brain = new_vector(IXS_BF16, 1), zero = I64(0);
  RUN(ctx, unsorted_segment_sum, sliced(VECTOR(IXS_F16, 1), 0, 0, 4096, 0), sliced(zero, 0, 0, 4096, 0),
      half);
  RUN(ctx, unsorted_segment_sum, sliced(VECTOR(IXS_BF16, 1), 0, 0, 512, 0), sliced(zero, 0, 0, 512, 0),
      brain);
  EXPECT(half, 4096);
  EXPECT(brain, 512);
  RUN(ctx, segment_sum, VECTOR(IXS_F16, 2048, 1, 1), I64(0, 0, 0), half);
  RUN(ctx, segment_sum, VECTOR(IXS_BF16, 256, 1, 1), I64(0, 0, 0), brain);
  EXPECT(half, 2050);
  EXPECT(brain, 258);
}

/* A CPU takes its time over all hundred runs, so it does them only among the large tests. */
ON_EACH_ARCH(edge_values, crowded_slots_give_one_bit_pattern) {
  enum { COUNT = 1000000, SLOTS = 8 };
  rng random = {2};
  const float *values = random_reals(&random, COUNT);
  const int64_t *ids = random_ids(&random, COUNT, 0, SLOTS);
  const float *wanted = naive_reduce(SUM, values, 1, naive_group(ids, COUNT, SLOTS, false));
  const ixs_tensor input = upload(ixs_vector(values, IXS_F32, COUNT)),
                   keys = upload(ixs_vector(ids, IXS_I64, COUNT));
  for (int run = 0; run < (ctx->device == IXS_CUDA || wants_large_tests() ? 100 : 5); run++) {
    const ixs_tensor out = new_vector(IXS_F32, SLOTS);
    RUN(ctx, unsorted_segment_sum, input, keys, out);
    EXPECT_BYTES(out, wanted);
  }
}

ON_EACH_ARCH(edge_values, a_token_has_the_same_bits_alone_and_in_a_batch) {
  enum { TOKENS = 512, EACH = 8, COUNT = TOKENS * EACH, ROWS = 64, WIDTH = 256, CHOSEN = 301 };
  rng random = {3};
  int64_t offsets[TOKENS + 1];
  for (int t = 0; t <= TOKENS; t++) offsets[t] = t * EACH;
  const ixs_tensor table = upload(ixs_matrix(random_reals(&random, ROWS * WIDTH), IXS_F32, ROWS, WIDTH));
  const ixs_tensor ids = upload(ixs_vector(random_ids(&random, COUNT, 0, ROWS), IXS_I64, COUNT));
  const ixs_tensor scale = upload(ixs_vector(random_reals(&random, COUNT), IXS_F32, COUNT));
  const ixs_tensor all = new_matrix(IXS_F32, TOKENS, WIDTH), alone = new_matrix(IXS_F32, 1, WIDTH);
  RUN(ctx, embedding_bag_weighted, .weight = table, .indices = ids,
      .offsets = upload(ixs_vector(offsets, IXS_I64, TOKENS + 1)), .scale = scale, .out = all);
  RUN(ctx, embedding_bag_weighted, .weight = table, .indices = sliced(ids, 0, CHOSEN * EACH, EACH, 1),
      .offsets = I64(0, EACH), .scale = sliced(scale, 0, CHOSEN * EACH, EACH, 1), .out = alone);
  EXPECT_BYTES(sliced(all, 0, CHOSEN, 1, 1), download(alone));
}
