/* Trains a bag-of-words classifier on made-up documents, by gradient descent.
 *
 * Each word has a score for each topic, and a document's scores are the mean of its words'. All the
 * arithmetic that reaches the weights is the library's, so they end with the same bits on every CPU and GPU.
 */
#include <indexsmith.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "buffers.h"
#include "devices.h"
#include "repeatable.h"

static const char usage[] =
    "usage: train_step [--device cpu|cuda] [--arch NAME] [--output FILE]\n" DEVICE_USAGE
    "  --output  write the final weights here, as raw f32\n";

enum { WORDS = 2000, TOPICS = 8, DOCUMENTS = 512, LONGEST = 60, STEPS = 100, REPORT_EVERY = 20 };

/* The step size, over the number of documents that the loss is a mean of. */
static const double RATE = 128.0 / DOCUMENTS;

typedef struct corpus {
  ixs_tensor tokens;  /* i64 [N]: the words of all documents, end to end. */
  ixs_tensor offsets; /* i64 [DOCUMENTS + 1]: where each document starts. */
  ixs_tensor topics;  /* i64 [DOCUMENTS]: the right answers. */
} corpus;

typedef struct model {
  ixs_tensor weights, grad_weights;        /* f32 [WORDS, TOPICS] */
  ixs_tensor scores, chances, grad_scores; /* f32 [DOCUMENTS, TOPICS] */
  ixs_tensor zero;                         /* i64 [1] */
} model;

/* ---- Views that let ops on indices do dense work ---- */

static ixs_tensor transposed(ixs_tensor matrix) {
  ixs_tensor view = ixs_matrix(matrix.data, matrix.dtype, matrix.shape[1], matrix.shape[0]);
  view.strides[0] = matrix.strides[1];
  view.strides[1] = matrix.strides[0];
  return view;
}

static ixs_tensor repeated(ixs_tensor element, int64_t count) {
  ixs_tensor view = ixs_vector(element.data, element.dtype, count);
  view.strides[0] = 0;
  return view;
}

static ixs_tensor as_one_row(ixs_tensor matrix) {
  return ixs_matrix(matrix.data, matrix.dtype, 1, matrix.shape[0] * matrix.shape[1]);
}

/* sum += alpha * term, as an index_add of one row to row 0. */
static void add_scaled(const ixs_context *ctx, const model *m, ixs_tensor sum, double alpha,
                       ixs_tensor term) {
  ixs_index_add_args args = {
      .src = as_one_row(term), .indices = m->zero, .alpha = IXS_SOME(alpha), .out = as_one_row(sum)};
  check(ixs_index_add(ctx, &args));
}

/* ---- One step ---- */

static ixs_embedding_bag_mean_args scoring(const model *m, const corpus *text) {
  return (ixs_embedding_bag_mean_args){
      .weight = m->weights, .indices = text->tokens, .offsets = text->offsets, .out = m->scores};
}

static void forward(const ixs_context *ctx, const model *m, const corpus *text) {
  ixs_embedding_bag_mean_args mean = scoring(m, text);
  check(ixs_embedding_bag_mean(ctx, &mean));

  /* Transposed, the topics are the rows of one segment, and each document is a column. */
  ixs_segment_softmax_args softmax = {.input = transposed(m->scores),
                                      .ids = repeated(m->zero, TOPICS),
                                      .num_segments = 1,
                                      .out = transposed(m->chances)};
  check(ixs_segment_softmax(ctx, &softmax));
}

/* The cross-entropy falls fastest along one_hot(topic) - chances, so both gradients are kept negated. */
static void backward(const ixs_context *ctx, const model *m, const corpus *text) {
  ixs_one_hot_args truth = {.indices = text->topics, .out = m->grad_scores};
  check(ixs_one_hot(ctx, &truth));
  add_scaled(ctx, m, m->grad_scores, -1, m->chances);

  ixs_embedding_bag_mean_backward_args spread = {.grad_out = m->grad_scores,
                                                 .indices = text->tokens,
                                                 .offsets = text->offsets,
                                                 .grad_weight = m->grad_weights};
  check(ixs_embedding_bag_mean_backward(ctx, &spread));
}

/* It is only printed, so the host's own log will do. */
static double loss(const ixs_context *ctx, const model *m, const corpus *text) {
  ixs_gather_args pick = {.src = m->chances,
                          .axis = 1,
                          .indices = ixs_matrix(text->topics.data, IXS_I64, DOCUMENTS, 1),
                          .out = new_matrix(ctx->device, IXS_F32, DOCUMENTS, 1)};
  check(ixs_gather(ctx, &pick));
  float chances[DOCUMENTS] = {0};
  copy_bytes(ctx->device, chances, pick.out.data, sizeof chances);
  free_tensor(ctx->device, pick.out);

  double total = 0;
  for (int document = 0; document < DOCUMENTS; document++) total -= logf(chances[document]);
  return total / DOCUMENTS;
}

/* Gives the final weights, in host memory. */
static ixs_tensor train(const ixs_context *ctx, const corpus *text) {
  model m = {.weights = new_matrix(ctx->device, IXS_F32, WORDS, TOPICS),
             .grad_weights = new_matrix(ctx->device, IXS_F32, WORDS, TOPICS),
             .scores = new_matrix(ctx->device, IXS_F32, DOCUMENTS, TOPICS),
             .chances = new_matrix(ctx->device, IXS_F32, DOCUMENTS, TOPICS),
             .grad_scores = new_matrix(ctx->device, IXS_F32, DOCUMENTS, TOPICS),
             .zero = new_like(ctx->device, ixs_vector(NULL, IXS_I64, 1))};
  ixs_embedding_bag_mean_args first = scoring(&m, text);
  ixs_plan plan;
  check(ixs_embedding_bag_mean_plan(ctx, &first, &plan));
  print_kernels(ctx, &plan);

  for (int step = 0; step <= STEPS; step++) {
    forward(ctx, &m, text);
    if (step % REPORT_EVERY == 0) printf("step %3d: loss %.4f\n", step, loss(ctx, &m, text));
    if (step == STEPS) break;
    backward(ctx, &m, text);
    add_scaled(ctx, &m, m.weights, RATE, m.grad_weights);
  }

  ixs_tensor weights = copy_to_host(ctx->device, m.weights);
  ixs_tensor *all[] = {&m.weights, &m.grad_weights, &m.scores, &m.chances, &m.grad_scores, &m.zero, NULL};
  for (ixs_tensor **tensor = all; *tensor; tensor++) free_tensor(ctx->device, **tensor);
  return weights;
}

/* ---- Input and output ---- */

/* Low words are by far the most frequent, and one word in three is moved to one of its topic's own. */
static corpus make_corpus(ixs_device device) {
  static int64_t tokens[DOCUMENTS * LONGEST], offsets[DOCUMENTS + 1], topics[DOCUMENTS];
  uint64_t state = 1;
  int64_t count = 0;
  for (int document = 0; document < DOCUMENTS; document++) {
    topics[document] = random_below(&state, TOPICS);
    for (int64_t left = 1 + random_below(&state, LONGEST); left > 0; left--) {
      int64_t word = random_below(&state, 1 + (WORDS - 1) / (1 + random_below(&state, 100)));
      if (random_below(&state, 3) == 0) word += topics[document] - word % TOPICS;
      tokens[count++] = word;
    }
    offsets[document + 1] = count;
  }
  return (corpus){.tokens = copy_to_device(device, ixs_vector(tokens, IXS_I64, count)),
                  .offsets = copy_to_device(device, ixs_vector(offsets, IXS_I64, DOCUMENTS + 1)),
                  .topics = copy_to_device(device, ixs_vector(topics, IXS_I64, DOCUMENTS))};
}

int main(int argc, char **argv) {
  options given = parse_options(argv + (argc > 0), usage, false);
  ixs_context ctx = {.device = choose_device(given.device, given.arch), .arch = given.arch};
  corpus text = make_corpus(ctx.device);

  ixs_tensor weights = train(&ctx, &text);
  printf("checksum of the weights: %016" PRIx64 "\n", checksum(weights));
  if (given.output) write_raw(given.output, weights);

  free(weights.data);
  free_tensor(ctx.device, text.tokens);
  free_tensor(ctx.device, text.offsets);
  free_tensor(ctx.device, text.topics);
  return EXIT_SUCCESS;
}
