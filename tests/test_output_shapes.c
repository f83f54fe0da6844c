/* What the registry tells of sizes, and of the shapes of outputs that do not exist yet. */
#include "driver/rng.h"
#include "each_arch.h"

#include <stdio.h>
#include <string.h>

/* Tensors with a shape and no data. */
#define LENGTHS(...)                                                                                         \
  COUNT_OF(((const int64_t[]){__VA_ARGS__})), (const int64_t[]) {                                            \
    __VA_ARGS__                                                                                              \
  }
#define LIKE(...) like(LENGTHS(__VA_ARGS__))

static ixs_tensor like(int rank, const int64_t *shape) {
  ixs_tensor tensor = {.dtype = IXS_F32, .rank = rank};
  for (int axis = 0; axis < rank; axis++) tensor.shape[axis] = shape[axis];
  return tensor;
}

static int number_of(const ixs_op *op, const char *name) {
  int number = 0;
  while (strcmp(ixs_op_arg(op, number)->name, name) != 0) number++;
  return number;
}

static const ixs_arg *arg_of(const char *op, const char *name) {
  return ixs_op_arg(ixs_op_find(op), number_of(ixs_op_find(op), name));
}

static char answer[400];

#define SAY(...) snprintf(answer + strlen(answer), sizeof answer - strlen(answer), __VA_ARGS__)

/* The shape as "2 3", or the reason for a refusal. */
static const char *shape_of(const char *name, const void *args, const char *output) {
  const ixs_op *op = ixs_op_find(name);
  int32_t rank = 0;
  int64_t shape[IXS_MAX_RANK];
  if (ixs_op_output_shape(op, args, number_of(op, output), &rank, shape) != IXS_OK) return ixs_last_reason();
  answer[0] = 0;
  for (int axis = 0; axis < rank; axis++) SAY("%s%lld", axis ? " " : "", (long long)shape[axis]);
  return answer;
}

/* The sources as "B0=offsets0-1", or the reason for a refusal. */
static const char *sources_of(const char *name, const void *args, int32_t *ranks) {
  const ixs_op *op = ixs_op_find(name);
  ixs_source sources[8 * IXS_MAX_RANK];
  int32_t count = 0;
  cr_assert(op->arg_count <= 8);
  if (ixs_op_size_sources(op, args, ranks, sources, &count) != IXS_OK) return ixs_last_reason();
  answer[0] = 0;
  for (const ixs_source *s = sources; s < sources + count; s++) {
    SAY("%s%s%d=%s%d", s > sources ? " " : "", ixs_op_size(op, s->size)->name, s->size_axis,
        ixs_op_arg(op, s->arg)->name, s->axis);
    if (s->extra) SAY("-%d", s->extra);
  }
  return answer;
}

#define SHAPE(op, output, ...) shape_of(#op, ARGS(op, __VA_ARGS__), #output)
#define SOURCES(op, ...) sources_of(#op, ARGS(op, __VA_ARGS__), (int32_t[]){-1, -1, -1, -1})
#define SAYS(text, wanted)                                                                                   \
  do {                                                                                                       \
    const char *said = (text);                                                                               \
    cr_expect(!strcmp(said, wanted), "%s", said);                                                            \
  } while (0)

Test(registry, lists_sizes_and_dims) {
  const ixs_op *op = ixs_op_find("csr_sum");
  const ixs_arg *offsets = arg_of("csr_sum", "offsets"), *out = arg_of("csr_sum", "out");
  cr_assert(op->size_count == 3 && offsets->dim_count == 1 && out->dim_count == 2);
  cr_expect(!ixs_op_size(op, -1) && !ixs_op_size(op, 3) && !ixs_op_size(NULL, 0));
  const ixs_size *segments = ixs_op_size(op, out->dims[0].size),
                 *columns = ixs_op_size(op, out->dims[1].size);
  cr_expect(!strcmp(segments->name, "S") && !segments->variadic);
  cr_expect(!strcmp(columns->name, "D") && columns->variadic);
  cr_expect(offsets->dims[0].size == out->dims[0].size && offsets->dims[0].extra == 1 && out->size == -1);
  SAYS(ixs_op_size(ixs_op_find("gather"), arg_of("gather", "axis")->size)->name, "V");
  SAYS(ixs_op_size(ixs_op_find("segment_softmax"), arg_of("segment_softmax", "num_segments")->size)->name,
       "S");
}

Test(registry, tells_what_autograd_needs) {
  cr_expect(arg_of("index_add", "out")->flags & IXS_ARG_ADDED_TO);
  cr_expect(!(arg_of("scatter_max", "out")->flags & IXS_ARG_ADDED_TO));
  cr_expect(!(arg_of("embedding_backward", "grad_weight")->flags & IXS_ARG_ADDED_TO));
  SAYS(arg_of("embedding_backward", "grad_weight")->gradient_of, "weight");
  SAYS(arg_of("embedding_backward", "grad_out")->gradient_of, "out");
  cr_expect(!arg_of("embedding_backward", "indices")->gradient_of);
}

Test(output_shapes, come_from_the_inputs) {
  SAYS(SHAPE(embedding, out, .weight = LIKE(9, 4), .indices = LIKE(2, 3)), "2 3 4");
  SAYS(SHAPE(embedding, out, .weight = LIKE(9, 0), .indices = like(0, NULL)), "0");
  SAYS(SHAPE(csr_sum, out, .input = LIKE(9, 4, 5), .offsets = LIKE(3)), "2 4 5");
  SAYS(SHAPE(embedding_bag_max, argmax, .weight = LIKE(9, 4), .indices = LIKE(7), .offsets = LIKE(3)), "2 4");
  SAYS(SHAPE(segment_softmax, out, .input = LIKE(9, 4), .ids = LIKE(9), .num_segments = 3), "9 4");
}

Test(output_shapes, leave_open_what_no_argument_tells) {
  SAYS(SHAPE(segment_sum, out, .input = LIKE(9, 4), .ids = LIKE(9)), "-1 4");
  SAYS(SHAPE(segment_sum, out, .input = LIKE(9, 4), .ids = LIKE(9), .out = LIKE(5, 4)), "5 4");
  SAYS(SHAPE(csr_sum, out, .input = LIKE(9, 4)), "-1 4");
}

Test(output_shapes, follow_positions_from_either_end) {
  const char *const picked[] = {"5 6 3 4", "2 5 6 4", "2 3 5 6"}, *const spread[] = {"-1 4 5", "2 -1 5",
                                                                                     "2 3 -1"};
  for (int axis = -3; axis < 3; axis++) {
    SAYS(SHAPE(index_select, out, .src = LIKE(2, 3, 4), .axis = axis, .indices = LIKE(5, 6)),
         picked[(axis + 3) % 3]);
    SAYS(SHAPE(index_select_backward, grad_src, .grad_out = LIKE(2, 3, 4, 5), .axis = axis,
               .indices = LIKE(1, 1)),
         spread[(axis + 3) % 3]);
  }
}

Test(output_shapes, of_broadcast_inputs_are_numpys) {
  SAYS(SHAPE(where, out, .cond = LIKE(2, 1), .a = LIKE(3, 1, 1), .b = LIKE(0)), "3 2 0");
  SAYS(SHAPE(where, out, .cond = LIKE(1), .a = LIKE(1, 1), .b = like(0, NULL)), "1 1");
  SAYS(SHAPE(masked_fill, out, .input = LIKE(1, 3), .mask = LIKE(3)), "1 3");
}

Test(output_shapes, are_refused_if_ranks_or_positions_do_not_fit) {
  SAYS(SHAPE(embedding, out, .weight = LIKE(9), .indices = LIKE(2)),
       "weight has the shape [9], whose rank does not fit the others; it is T[V, D]");
  SAYS(SHAPE(masked_fill, out, .input = LIKE(3), .mask = LIKE(1, 3)),
       "mask has the shape [1, 3], whose rank does not fit the others; it is bool[X...] broadcast");
  SAYS(SHAPE(embedding, out, .weight = LIKE(9, 4)),
       "its inputs do not tell the ranks within out; pass the outputs too");
  SAYS(SHAPE(embedding, out, .indices = LIKE(1, 1, 1, 1, 1, 1, 1, 1)), "out would have over 8 axes");
  SAYS(SHAPE(embedding, out, .indices = {.dtype = IXS_I64, .rank = 9}),
       "indices has rank 9, but a rank is 0 to 8");
  SAYS(SHAPE(csr_sum, out, .input = LIKE(9), .offsets = LIKE(0)),
       "offsets has shape [0] of rank 1, but must be I[S + 1] sorted");
  SAYS(SHAPE(embedding, weight, .indices = LIKE(2)), "argument 0 is not an output");
  const int64_t positions[] = {2, -3, 9, INT64_MAX, INT64_MIN};
  for (int i = 0; i < COUNT_OF(positions); i++) {
    const int64_t axis = positions[i];
    cr_expect(strstr(SHAPE(index_select, out, .src = LIKE(2, 3), .axis = axis, .indices = LIKE(4)),
                     "must be the position(V) in src"));
    cr_expect(strstr(
        SHAPE(index_select_backward, grad_src, .grad_out = LIKE(2, 3), .axis = axis, .indices = LIKE(4)),
        "which is no axis"));
  }
}

Test(output_shapes, null_pointers_are_refused) {
  const ixs_op *op = ixs_op_find("where");
  const ixs_where_args args = {.a = LIKE(2)};
  int32_t rank = -1;
  int64_t shape[IXS_MAX_RANK];
  REFUSED(IXS_INVALID, "op is NULL", ixs_op_output_shape(NULL, &args, 3, &rank, shape));
  REFUSED(IXS_INVALID, "args is NULL", ixs_op_output_shape(op, NULL, 3, &rank, shape));
  REFUSED(IXS_INVALID, "argument 4 is not", ixs_op_output_shape(op, &args, 4, &rank, shape));
  REFUSED(IXS_INVALID, "shape is NULL", ixs_op_output_shape(op, &args, 3, &rank, NULL));
  REFUSED(IXS_INVALID, "where: ranks, sources or", ixs_op_size_sources(op, &args, &rank, NULL, NULL));
}

Test(size_sources, need_no_lengths) {
  SAYS(SOURCES(embedding, .weight = LIKE(-1, -1), .indices = LIKE(-1, -1)),
       "V0=weight0 D0=weight1 N0=indices0 N1=indices1");
  SAYS(SOURCES(csr_sum, .input = LIKE(-1), .offsets = LIKE(-1)), "N0=input0 S0=offsets0-1");
  SAYS(SOURCES(segment_sum, .input = LIKE(-1, -1), .ids = LIKE(-1)), "N0=input0 D0=input1");
  SAYS(SOURCES(embedding, .weight = LIKE(-1, 4, -1)),
       "weight has the shape [?, 4, ?], whose rank does not fit the others; it is T[V, D]");
}

Test(size_sources, are_several_only_if_all_broadcast) {
  SAYS(SOURCES(where, .cond = LIKE(-1), .a = LIKE(-1, -1)), "X0=cond-1 X0=a0 X1=cond0 X1=a1");
  SAYS(SOURCES(where, .cond = LIKE(-1), .a = LIKE(-1), .out = LIKE(-1, -1)), "X0=out0 X1=out1");
}

Test(size_sources, take_and_give_ranks) {
  const ixs_embedding_args args = {.weight = LIKE(9, 4)};
  int32_t open[] = {-1, -1, -1}, chosen[] = {-1, -1, 3}, too_many[] = {-1, -1, 9};
  SAYS(sources_of("embedding", &args, open), "V0=weight0 D0=weight1");
  cr_expect(open[0] == 1 && open[1] == 1 && open[2] == -1);
  SAYS(sources_of("embedding", &args, chosen), "V0=weight0 D0=weight1");
  cr_expect(chosen[2] == 3);
  SAYS(sources_of("embedding", &args, too_many), "N has rank 9, but a rank is 0 to 8");
}
