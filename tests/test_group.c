/* ixs_group against a counting sort. */
#include "each_arch.h"
#include "naive.h"

#include <string.h>

typedef struct {
  int64_t count, segments;
  ixs_dtype id_dtype, out_dtype;
  int64_t step; /* The stride of all three tensors. */
  bool wraps;
} layout;

/* A dense buffer with the values `step` apart, and poison between them. */
static ixs_tensor spread(const int64_t *values, int64_t count, ixs_dtype dtype, int64_t step) {
  const int64_t size = (int64_t)ixs_dtype_size(dtype), gap = step < 0 ? -step : step;
  char *bytes = HOST(char, count *gap *size);
  memset(bytes, POISON, (size_t)(count * gap * size));
  for (int64_t n = 0; n < count; n++)
    memcpy(bytes + (step < 0 ? count - 1 - n : n) * gap * size, &values[n], (size_t)size);
  return ixs_vector(bytes, dtype, count * gap);
}

static ixs_tensor view_of(ixs_tensor buffer, int64_t count, int64_t step) {
  return sliced(buffer, 0, step < 0 && count ? (1 - count) * step : 0, count, step);
}

static void check_ids(ixs_context ctx, layout l, const int64_t *ids) {
  describe_case("%ld %s ids, %ld segments, %s outputs, stride %ld%s", (long)l.count,
                ixs_dtype_name(l.id_dtype), (long)l.segments, ixs_dtype_name(l.out_dtype), (long)l.step,
                l.wraps ? ", wrapping" : "");
  const grouping wanted = naive_group(ids, l.count, l.segments, l.wraps);
  const ixs_tensor wanted_order = spread(wanted.order, l.count, l.out_dtype, l.step);
  const ixs_tensor wanted_offsets = spread(wanted.offsets, l.segments + 1, l.out_dtype, l.step);
  const ixs_tensor order = new_vector(l.out_dtype, wanted_order.shape[0]);
  const ixs_tensor offsets = new_vector(l.out_dtype, wanted_offsets.shape[0]);
  const ixs_group_args args = {.ids =
                                   view_of(upload(spread(ids, l.count, l.id_dtype, l.step)), l.count, l.step),
                               .order = view_of(order, l.count, l.step),
                               .offsets = view_of(offsets, l.segments + 1, l.step)};
  size_t size = 0;
  ctx.wrap_negative = l.wraps;
  MUST(ixs_group_workspace_size(&ctx, &args, &size));
  cr_assert(size <= 32 * (size_t)l.count + (1 << 20), "%zu bytes of workspace for %ld ids", size,
            (long)l.count);
  give_workspace(&ctx, size);
  give_faults(&ctx);
  MUST(ixs_group(&ctx, &args));
  EXPECT_BYTES(order, wanted_order.data);
  EXPECT_BYTES(offsets, wanted_offsets.data);
  expect_faults(&ctx, naive_faults(ids, l.count, l.segments, l.wraps), __FILE__, __LINE__);
  arrays_release();
}

/* Each would name a segment if its sign or its upper bits were lost. */
static int64_t odd_id(rng *random, layout l) {
  const int64_t narrow[] = {l.segments, -1, -l.segments, -l.segments - 1, INT32_MAX, INT32_MIN};
  const int64_t wide[] = {(int64_t)1 << 32, -((int64_t)1 << 32), INT64_MAX, INT64_MIN};
  const int64_t id =
      l.id_dtype == IXS_I64 && rng_one_in(random, 2) ? RNG_PICK(random, wide) : RNG_PICK(random, narrow);
  return l.id_dtype == IXS_U32 ? (uint32_t)id : id;
}

static void check_random(const ixs_context *ctx, rng *random, layout l) {
  int64_t *ids = random_ids(random, l.count, 0, l.segments);
  for (int64_t n = 0; n < l.count; n++) {
    if (rng_one_in(random, 50)) ids[n] = odd_id(random, l);
  }
  check_ids(*ctx, l, ids);
}

/* Around the sizes at which the GPU's sort changes its tiles, or how it adds up their counts. */
ON_EACH_ARCH(grouping, counts_around_each_threshold) {
  static const int64_t counts[] = {1, 32, 256, 2048, 4096, 131072, 262144};
  static const int64_t segments[] = {5, 1000, 70000};
  rng random = {1};
  for (int c = 0; c < COUNT_OF(counts); c++) {
    for (int64_t count = counts[c] - 1; count <= counts[c] + 1; count++) {
      for (int s = 0; s < COUNT_OF(segments); s++)
        check_random(ctx, &random, (layout){count, segments[s], IXS_I64, IXS_I32, 1, false});
    }
  }
}

ON_EACH_ARCH(grouping, millions_of_ids) {
  rng random = {2};
  check_random(ctx, &random, (layout){(1 << 22) + 4097, 300, IXS_I32, IXS_I32, 1, true});
  check_random(ctx, &random, (layout){(1 << 22) + 70001, (1 << 22) + 3, IXS_I32, IXS_I32, 1, false});
}

/* Bad ids take the key S, so the number of digits changes between 2^k - 1 and 2^k. */
ON_EACH_ARCH(grouping, keys_of_every_width) {
  rng random = {3};
  for (int bits = 0; bits <= 22; bits++) {
    for (int64_t segments = (1 << bits) - 1; segments <= 1 << bits; segments++)
      check_random(ctx, &random,
                   (layout){bits % 2 ? 1500 : 9001, segments, IXS_I32, IXS_I32, 1, bits % 3 == 0});
  }
}

ON_EACH_ARCH(grouping, dtypes_strides_and_wrapping) {
  static const ixs_dtype dtypes[] = {IXS_I32, IXS_I64, IXS_U32};
  static const int64_t steps[] = {1, 3, -1, -2};
  rng random = {4};
  for (int pair = 0; pair < 9; pair++) {
    for (int s = 0; s < COUNT_OF(steps); s++) {
      check_random(ctx, &random, (layout){5000, 777, dtypes[pair / 3], dtypes[pair % 3], steps[s], false});
      check_random(ctx, &random, (layout){5000, 777, dtypes[pair / 3], dtypes[pair % 3], steps[s], true});
    }
  }
}

ON_EACH_ARCH(grouping, skewed_and_ordered_ids) {
  enum { COUNT = 300000, SEGMENTS = 5000 };
  const layout l = {COUNT, SEGMENTS, IXS_I64, IXS_I64, 1, false};
  rng random = {5};
  check_ids(*ctx, l, zipf_ids(&random, COUNT, SEGMENTS));
  check_ids(*ctx, l, random_ids(&random, COUNT, SEGMENTS - 1, SEGMENTS));
  check_ids(*ctx, l, random_ids(&random, COUNT, -9, 0));
  for (int falls = 0; falls < 2; falls++) {
    int64_t *ids = HOST(int64_t, COUNT);
    for (int64_t n = 0; n < COUNT; n++) ids[falls ? COUNT - 1 - n : n] = n * SEGMENTS / COUNT;
    check_ids(*ctx, l, ids);
  }
}

ON_EACH_ARCH(grouping, borrows_a_workspace_and_reads_a_stride_of_zero) {
  const ixs_tensor order = new_vector(IXS_I64, 4), offsets = new_vector(IXS_I64, 4);
  RUN(ctx, group, I64(2, 7, 0, 2), order, offsets);
  EXPECT(order, 2, 0, 3, 1);
  EXPECT(offsets, 0, 1, 1, 3);
  RUN(ctx, group, sliced(I64(1), 0, 0, 4, 0), order, offsets);
  EXPECT(order, 0, 1, 2, 3);
  EXPECT(offsets, 0, 0, 4, 4);
}

ON_EACH_ARCH(grouping, refusals_write_nothing) {
  const ixs_tensor ids = I64(1, 0, 1, 0), order = new_vector(IXS_I64, 4), offsets = new_vector(IXS_I64, 3);
  REFUSED(IXS_INVALID, "args", ixs_group(ctx, NULL));
  REFUSED(IXS_INVALID, "offsets", CALL(ctx, group, .ids = ids, .order = order));
  REFUSED(IXS_UNSUPPORTED, "ids is f32", CALL(ctx, group, F32(1, 0, 1, 0), order, offsets));
  REFUSED(IXS_UNSUPPORTED, "order is u8",
          CALL(ctx, group, ids, new_vector(IXS_U8, 4), new_vector(IXS_U8, 3)));
  REFUSED(IXS_INVALID, "dtype of order", CALL(ctx, group, ids, order, new_vector(IXS_I32, 3)));
  REFUSED(IXS_INVALID, "ids has shape", CALL(ctx, group, SHAPED(ids, 2, 2), order, offsets));
  REFUSED(IXS_INVALID, "order has shape", CALL(ctx, group, ids, sliced(order, 0, 0, 3, 1), offsets));
  REFUSED(IXS_INVALID, "offsets has shape", CALL(ctx, group, ids, order, sliced(offsets, 0, 0, 0, 1)));
  REFUSED(IXS_INVALID, "order overlaps ids", CALL(ctx, group, order, order, offsets));
  REFUSED(IXS_INVALID, "overlaps", CALL(ctx, group, ids, order, sliced(order, 0, 1, 3, 1)));
  REFUSED(IXS_INVALID, "overlap itself", CALL(ctx, group, ids, sliced(order, 0, 0, 4, 0), offsets));
  REFUSED(IXS_INVALID, "NULL", CALL(ctx, group, ixs_vector(NULL, IXS_I64, 4), order, offsets));
  REFUSED(IXS_MISALIGNED, "ids",
          CALL(ctx, group, ixs_vector((char *)ids.data + 4, IXS_I64, 4), order, offsets));

  ixs_group_args args = {ids, order, offsets};
  args.order.capacity = 31;
  REFUSED(IXS_BUFFER_TOO_SMALL, "order", ixs_group(ctx, &args));
  args.order.capacity = 32;
  size_t size = 0;
  REFUSED(IXS_INVALID, "size", ixs_group_workspace_size(ctx, &args, NULL));
  MUST(ixs_group_workspace_size(ctx, &args, &size));
  give_workspace(ctx, size - 1);
  REFUSED(IXS_WORKSPACE_TOO_SMALL, "workspace", ixs_group(ctx, &args));
  ctx->no_workspace = true;
  REFUSED(IXS_UNSUPPORTED, "no_workspace", ixs_group(ctx, &args));
  EXPECT_POISON(order);
  EXPECT_POISON(offsets);
}

static ixs_status measure(const ixs_context *ctx, int64_t count, int64_t segments, ixs_dtype dtype) {
  size_t size = 0;
  return ixs_group_workspace_size(ctx,
                                  ARGS(group, ixs_vector(NULL, IXS_I64, count),
                                       ixs_vector(NULL, dtype, count), ixs_vector(NULL, dtype, segments + 1)),
                                  &size);
}

ON_EACH_ARCH(grouping, limits_are_known_from_shapes) {
  MUST(measure(ctx, INT32_MAX, 1, IXS_I32));
  REFUSED(IXS_INVALID, "order is i32", measure(ctx, (int64_t)INT32_MAX + 1, 1, IXS_I32));
  MUST(measure(ctx, UINT32_MAX, UINT32_MAX, IXS_U32));
  REFUSED(IXS_UNSUPPORTED, "2^32", measure(ctx, (int64_t)UINT32_MAX + 1, 1, IXS_I64));
  REFUSED(IXS_UNSUPPORTED, "2^32", measure(ctx, 1, (int64_t)UINT32_MAX + 1, IXS_I64));
}
