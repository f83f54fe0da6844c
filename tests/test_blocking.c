/* Large maps, whose loops the back ends tile, reorder or stage. */
#include "arrays.h"
#include "each_arch.h"

#include <string.h>

/* A tensor on the host, and the same view of a copy on the device. */
typedef struct twin {
  ixs_tensor host, device;
} twin;

static twin twin_of(ixs_tensor host) {
  return (twin){host, upload(host)};
}

/* `skipped` elements in front move it off every alignment. */
static twin random_twin(rng *random, ixs_dtype dtype, const int64_t shape[3], int64_t skipped) {
  const int64_t count = shape[0] * shape[1] * shape[2];
  const size_t words = (size_t)(count + skipped) * ixs_dtype_size(dtype) / 8 + 1;
  uint64_t *bits = HOST(uint64_t, words);
  for (size_t i = 0; i < words; i++)
    bits[i] = rng_bits(random) & (dtype == IXS_BOOL ? 0x0101010101010101 : ~0ULL);
  const twin whole = twin_of(ixs_vector(bits, dtype, count + skipped));
  return (twin){shaped(sliced(whole.host, 0, skipped, count, 1), 3, shape),
                shaped(sliced(whole.device, 0, skipped, count, 1), 3, shape)};
}

static ixs_tensor swapped(ixs_tensor tensor, int a, int b) {
  const ixs_tensor old = tensor;
  tensor.shape[a] = old.shape[b], tensor.strides[a] = old.strides[b];
  tensor.shape[b] = old.shape[a], tensor.strides[b] = old.strides[a];
  return tensor;
}

/* With the last axis and axis `with` the other way round in memory. */
static twin transposed_twin(rng *random, ixs_dtype dtype, const int64_t shape[3], int with) {
  const twin stored = random_twin(random, dtype, swapped(ixs_dense(NULL, dtype, 3, shape), with, 2).shape, 0);
  return (twin){swapped(stored.host, with, 2), swapped(stored.device, with, 2)};
}

/* Some are bad, on either side. */
static twin random_indices(rng *random, const int64_t shape[3], int64_t bound) {
  const int64_t count = shape[0] * shape[1] * shape[2];
  int32_t *indices = HOST(int32_t, count);
  for (int64_t i = 0; i < count; i++) indices[i] = (int32_t)rng_below(random, bound + 4) - 2;
  return twin_of(ixs_dense(indices, IXS_I32, 3, shape));
}

static const ixs_dtype dtypes[] = {IXS_U8, IXS_F16, IXS_F32, IXS_F64};

/* Of a tensor of rank 3 on the host, which may broadcast. */
static char *element(const ixs_tensor *tensor, int64_t a, int64_t b, int64_t c) {
  const int64_t at[3] = {a, b, c};
  int64_t offset = 0;
  for (int axis = 0; axis < 3; axis++)
    offset += tensor->shape[axis] > 1 ? at[axis] * tensor->strides[axis] : 0;
  return (char *)tensor->data + offset * (int64_t)ixs_dtype_size(tensor->dtype);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the names are declared here.
#define EACH_ELEMENT(shape, a, b, c)                                                                         \
  for (int64_t a = 0; a < (shape)[0]; a++)                                                                   \
    for (int64_t b = 0; b < (shape)[1]; b++)                                                                 \
      for (int64_t c = 0; c < (shape)[2]; c++)

// NOLINTEND(bugprone-macro-parentheses)

typedef struct select_case {
  const char *what;
  int64_t outer, size, inner, picks, skipped;
  bool is_transposed;
  int64_t crowd; /* If not 0, only this many first rows are picked. */
} select_case;

static void check_selects(const ixs_context *ctx, const select_case *cases, int count) {
  rng random = {1};
  for (int number = 0; number < count * COUNT_OF(dtypes); number++) {
    const ixs_dtype dtype = dtypes[number % COUNT_OF(dtypes)];
    const select_case *c = &cases[number / COUNT_OF(dtypes)];
    const int64_t from[3] = {c->outer, c->size, c->inner}, to[3] = {c->outer, c->picks, c->inner};
    describe_case("%s, %s", c->what, ixs_dtype_name(dtype));
    const twin src = c->is_transposed ? transposed_twin(&random, dtype, from, 1)
                                      : random_twin(&random, dtype, from, c->skipped);
    const twin indices =
        random_indices(&random, (const int64_t[]){1, 1, c->picks}, c->crowd ? c->crowd : c->size);
    const twin out = random_twin(&random, dtype, to, 0);
    RUN(ctx, index_select, src.device, 1, SHAPED(indices.device, c->picks), out.device);
    EACH_ELEMENT(to, i, j, k) {
      const int32_t index = ((const int32_t *)indices.host.data)[j];
      if (index >= 0 && index < c->size)
        memcpy(element(&out.host, i, j, k), element(&src.host, i, index, k), ixs_dtype_size(dtype));
    }
    EXPECT_BYTES(out.device, out.host.data);
    arrays_release();
  }
}

ON_EACH_CPU(blocking, selects) {
  static const select_case cases[] = {
      {"slices", 67, 1003, 1, 777, 1, false, 0},
      {"rows of many strips", 1, 5, 20011, 3, 1, false, 0},
      {"many rows of a few strips", 2, 30, 9001, 41, 0, false, 0},
      {"a transposed table", 2, 301, 333, 703, 0, true, 0},
  };
  check_selects(ctx, cases, COUNT_OF(cases));
}

ON_GPU(blocking, larger_selects) {
  static const select_case cases[] = {
      {"slices", 1031, 5003, 1, 4099, 1, false, 0},
      {"slices over 48 KiB", 520, 11003, 1, 8111, 3, false, 0},
      {"slices with few picks", 2051, 10007, 1, 2053, 1, false, 0},
      {"slices with few picks, close together", 2051, 10007, 1, 2053, 1, false, 3001},
      {"slices of short rows", 701, 1501, 3, 2003, 0, false, 0},
      {"batches of slices, the last of them short", 6003, 1001, 1, 703, 1, false, 0},
      {"batches of slices of short rows", 2802, 301, 3, 503, 3, false, 0},
      {"slices too large to stage", 9, 200003, 3, 160001, 0, false, 0},
      {"picks across rows", 250007, 13, 1, 17, 1, false, 0},
      {"picks of pairs across rows", 70001, 29, 2, 31, 0, false, 0},
      {"wide rows in stretches", 1, 300, 3072, 4601, 0, false, 0},
      {"wide rows off alignment", 2, 300, 3072, 2301, 1, false, 0},
      {"a transposed table", 1, 3001, 2056, 2503, 0, true, 0},
      {"a transposed table in parts", 2, 9008, 531, 4001, 0, true, 0},
      {"a transposed table with few picks", 1, 40009, 2056, 2047, 0, true, 0},
      {"a transposed table with odd rows", 2, 1001, 1031, 2503, 0, true, 0},
      {"a transposed table with more picks in a part than a list holds", 1, 9008, 1031, 20011, 0, true, 50},
      {"a transposed table with several tiles for a block", 1, 20011, 4099, 5003, 0, true, 0},
      {"rows in pairs of elements", 1, 1000, 50, 90001, 2, false, 0},
      {"rows in fours of elements", 1, 1000, 300, 15001, 4, false, 0},
  };
  check_selects(ctx, cases, COUNT_OF(cases));
}

ON_GPU(blocking, an_index_for_each_element_of_a_slice) {
  rng random = {2};
  const int64_t shape[3] = {1031, 4099, 1};
  const twin src = random_twin(&random, IXS_F16, (const int64_t[]){1031, 3001, 1}, 1);
  const twin indices = random_indices(&random, shape, 3001), out = random_twin(&random, IXS_F16, shape, 0);
  RUN(NULL, gather, src.host, 1, indices.host, out.host);
  RUN(ctx, gather, src.device, 1, indices.device, out.device);
  EXPECT_BYTES(out.device, out.host.data);
}

typedef struct where_case {
  int64_t shape[3], cond[3];
  int transposed_with;
} where_case;

static void check_wheres(const ixs_context *ctx, const where_case *cases, int count) {
  rng random = {3};
  for (int number = 0; number < count * COUNT_OF(dtypes); number++) {
    const ixs_dtype dtype = dtypes[number % COUNT_OF(dtypes)];
    const where_case *c = &cases[number / COUNT_OF(dtypes)];
    describe_case("case %d, %s", (int)(c - cases), ixs_dtype_name(dtype));
    const twin cond = random_twin(&random, IXS_BOOL, c->cond, 0),
               a = random_twin(&random, dtype, c->shape, 0);
    const twin b = transposed_twin(&random, dtype, c->shape, c->transposed_with);
    const twin out = random_twin(&random, dtype, c->shape, 0);
    RUN(ctx, where, cond.device, a.device, b.device, out.device);
    EACH_ELEMENT(c->shape, i, j, k) {
      const ixs_tensor *chosen = *element(&cond.host, i, j, k) ? &a.host : &b.host;
      memcpy(element(&out.host, i, j, k), element(chosen, i, j, k), ixs_dtype_size(dtype));
    }
    EXPECT_BYTES(out.device, out.host.data);
    arrays_release();
  }
}

ON_EACH_CPU(blocking, transposed_inputs) {
  static const where_case cases[] = {{{1, 601, 333}, {1, 601, 1}, 1}, {{301, 3, 130}, {301, 1, 130}, 0}};
  check_wheres(ctx, cases, COUNT_OF(cases));
}

ON_GPU(blocking, transposed_and_repeated_inputs) {
  static const where_case cases[] = {
      {{1, 2051, 2096}, {1, 2051, 2096}, 1},
      {{1, 2051, 2099}, {1, 2051, 1}, 1},
      {{131, 33, 1040}, {131, 1, 1040}, 0},
      {{1, 13, 1 << 20}, {1, 1, 1 << 20}, 2},
      {{1, 3, (1 << 22) + 4112}, {1, 1, (1 << 22) + 4112}, 2},
  };
  check_wheres(ctx, cases, COUNT_OF(cases));
}

/* The output is the middle third of a tensor, so that it starts anywhere in a word, and has neighbours. */
static void check_odd_where(const ixs_context *ctx, rng *random, ixs_dtype dtype, int64_t rows,
                            int64_t width) {
  describe_case("%d rows of %d %s", (int)rows, (int)width, ixs_dtype_name(dtype));
  const int64_t shape[3] = {1, rows, width};
  const twin cond =
      random_twin(random, IXS_BOOL, (const int64_t[]){1, rows, rng_one_in(random, 2) ? width : 1}, 1);
  const twin a = random_twin(random, dtype, shape, rng_below(random, 8));
  const twin b = random_twin(random, dtype, (const int64_t[]){1, 1, width}, 0);
  const twin whole = random_twin(random, dtype, (const int64_t[]){3, rows, width}, rng_below(random, 8));
  RUN(ctx, where, cond.device, a.device, b.device, sliced(whole.device, 0, 1, 1, 1));
  EACH_ELEMENT(shape, i, j, k) {
    const ixs_tensor *chosen = *element(&cond.host, i, j, k) ? &a.host : &b.host;
    memcpy(element(&whole.host, 1, j, k), element(chosen, i, j, k), ixs_dtype_size(dtype));
  }
  EXPECT_BYTES(whole.device, whole.host.data);
  arrays_release();
}

ON_EACH_ARCH(blocking, rows_that_start_within_a_word) {
  static const int64_t widths[] = {63, 64, 65, 66, 67, 69, 71, 2041, 2045, 2047, 2049, 6151};
  rng random = {4};
  for (int number = 0; number < COUNT_OF(widths); number++) {
    for (int64_t rows = 1; rows < 100; rows = 4 * rows + 1) {
      check_odd_where(ctx, &random, IXS_U8, rows, widths[number]);
      check_odd_where(ctx, &random, IXS_F16, rows, widths[number]);
    }
  }
}

/* Kernels step in 32 bits, so the host takes these steps. */
ON_GPU(blocking, a_stride_of_over_2_gib) {
  const int64_t stride = ((int64_t)1 << 29) + 8;
  const ixs_tensor all =
      ixs_vector(unset_bytes((size_t)(2 * stride + 1) * sizeof(float)), IXS_F32, 2 * stride + 1);
  const ixs_tensor far = sliced(all, 0, 0, 3, stride), out = new_vector(IXS_F32, 3);
  RUN(ctx, where, VECTOR(IXS_BOOL, 1, 0, 1), F32(1, 2, 3), F32(4, 5, 6), far);
  RUN(ctx, where, VECTOR(IXS_BOOL, 1, 1, 1), sliced(far, 0, 2, 3, -1), F32(0), out);
  EXPECT(out, 3, 5, 1);
}
