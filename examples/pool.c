/* Turns token ids into sentence vectors: look up, mask, sum by sentence, select sentences.
 *
 * With no arguments it pools a small built-in input. fetch_minilm.py writes a folder with a real one.
 */
#include <indexsmith.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "buffers.h"
#include "devices.h"
#include "npy.h"

static const char usage[] =
    "usage: pool [--device cpu|cuda] [--arch NAME] [--output FILE] [FOLDER]\n" DEVICE_USAGE
    "  --output  write the vectors here, as raw f32\n"
    "  FOLDER    holds table.npy, tokens.npy, keep.npy, sentences.npy and picks.npy\n";

typedef struct input {
  ixs_tensor table;     /* f32 [V, D]: a vector for each word. */
  ixs_tensor tokens;    /* i64 [N]: the text, as rows of the table. */
  ixs_tensor keep;      /* bool [N]: false for tokens that should not count, such as punctuation. */
  ixs_tensor sentences; /* i64 [N]: the sentence that each token is in, sorted. */
  ixs_tensor picks;     /* i64 [K]: the sentences that are wanted. */
} input;

/* ---- The four ops. The library never owns a tensor: the caller brings the outputs too. ---- */

/* rows[n, d] = table[tokens[n], d] */
static ixs_tensor look_up(const ixs_context *ctx, ixs_tensor table, ixs_tensor tokens) {
  ixs_tensor rows = new_matrix(ctx->device, IXS_F32, tokens.shape[0], table.shape[1]);
  ixs_embedding_args args = {.weight = table, .indices = tokens, .out = rows};
  check(ixs_embedding(ctx, &args));
  return rows;
}

/* rows[n, d] = rows[n, d] if keep[n] else 0. The column and the zero broadcast, and `out` may be `a`. */
static void mask(const ixs_context *ctx, ixs_tensor rows, ixs_tensor keep) {
  ixs_tensor zero = new_matrix(ctx->device, IXS_F32, 1, 1);
  ixs_tensor column = ixs_matrix(keep.data, IXS_BOOL, keep.shape[0], 1);
  ixs_where_args args = {.cond = column, .a = rows, .b = zero, .out = rows};
  check(ixs_where(ctx, &args));
  free_tensor(ctx->device, zero);
}

/* sums[s, d] = sum(rows[n, d] for n in N if sentences[n] == s)
 *
 * ixs_segment_sum(ctx, &args) would do. A plan can be kept for later calls, runs without allocating, and
 * tells which kernels it chose.
 */
static ixs_tensor sum_sentences(const ixs_context *ctx, ixs_tensor rows, ixs_tensor sentences,
                                int64_t count) {
  ixs_tensor sums = new_matrix(ctx->device, IXS_F32, count, rows.shape[1]);
  ixs_segment_sum_args args = {.input = rows, .ids = sentences, .out = sums};
  ixs_plan plan;
  check(ixs_segment_sum_plan(ctx, &args, &plan));
  print_kernels(ctx, &plan);

  ixs_context planned = *ctx;
  planned.workspace_size = ixs_plan_workspace_size(&plan);
  planned.workspace = new_buffer(ctx->device, planned.workspace_size);
  check(ixs_segment_sum_run(&plan, &planned, &args));
  free_buffer(ctx->device, planned.workspace);
  return sums;
}

/* vectors[k, d] = sums[picks[k], d] */
static ixs_tensor pick(const ixs_context *ctx, ixs_tensor sums, ixs_tensor picks) {
  ixs_tensor vectors = new_matrix(ctx->device, IXS_F32, picks.shape[0], sums.shape[1]);
  ixs_index_select_args args = {.src = sums, .axis = 0, .indices = picks, .out = vectors};
  check(ixs_index_select(ctx, &args));
  return vectors;
}

/* The sentences must follow each other, so the last id tells how many there are. */
static int64_t count_sentences(ixs_tensor sentences) {
  const int64_t *ids = sentences.data;
  int64_t last = -1;
  for (int64_t n = 0; n < sentences.shape[0]; last = ids[n++]) {
    if (ids[n] < 0 || ids[n] < last || ids[n] == INT64_MAX)
      fail("sentence ids must count up from 0, but token %" PRId64 " has %" PRId64, n, ids[n]);
  }
  return last + 1;
}

/* Takes its input in host memory and gives the vectors there. The same code serves CPU and GPU. */
static ixs_tensor pool(ixs_context ctx, input text) {
  int64_t sentence_count = count_sentences(text.sentences);
  ixs_tensor *inputs[] = {&text.table, &text.tokens, &text.keep, &text.sentences, &text.picks, NULL};
  for (ixs_tensor **tensor = inputs; *tensor; tensor++) **tensor = copy_to_device(ctx.device, **tensor);

  /* A bad index never causes a stray access. To hear of one, give the kernels a record to count it in. */
  ctx.faults = new_buffer(ctx.device, sizeof(ixs_faults));

  ixs_tensor rows = look_up(&ctx, text.table, text.tokens);
  mask(&ctx, rows, text.keep);
  ixs_tensor sums = sum_sentences(&ctx, rows, text.sentences, sentence_count);
  ixs_tensor vectors = pick(&ctx, sums, text.picks);
  check(ixs_faults_check(&ctx));
  ixs_tensor result = copy_to_host(ctx.device, vectors);

  free_tensor(ctx.device, vectors);
  free_tensor(ctx.device, sums);
  free_tensor(ctx.device, rows);
  free_buffer(ctx.device, ctx.faults);
  for (ixs_tensor **tensor = inputs; *tensor; tensor++) free_tensor(ctx.device, **tensor);
  return result;
}

/* ---- Input and output ---- */

static input built_in_input(void) {
  enum { STOP, CATS, DOGS, CHASE, SLEEP, WORDS };
  static const float table[WORDS][4] = {
      [STOP] = {9, 9, 9, 9},  [CATS] = {1, 0, 0, 0},  [DOGS] = {0, 1, 0, 0},
      [CHASE] = {0, 0, 1, 0}, [SLEEP] = {0, 0, 0, 1},
  };
  static const int64_t tokens[] = {DOGS, CHASE, CATS, STOP, CATS, SLEEP, STOP, CATS, CHASE, CATS, STOP};
  static const bool keep[] = {1, 1, 1, 0, 1, 1, 0, 1, 1, 1, 0};
  static const int64_t sentences[] = {0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 2};
  static const int64_t picks[] = {2, 0};
  const int64_t count = sizeof tokens / sizeof *tokens;
  return (input){.table = ixs_matrix(table, IXS_F32, WORDS, 4),
                 .tokens = ixs_vector(tokens, IXS_I64, count),
                 .keep = ixs_vector(keep, IXS_BOOL, count),
                 .sentences = ixs_vector(sentences, IXS_I64, count),
                 .picks = ixs_vector(picks, IXS_I64, 2)};
}

static input read_input(const char *folder) {
  input text;
  text.table = read_npy(folder, "table.npy", IXS_F32, 2);
  text.tokens = read_npy(folder, "tokens.npy", IXS_I64, 1);
  text.keep = read_npy(folder, "keep.npy", IXS_BOOL, 1);
  text.sentences = read_npy(folder, "sentences.npy", IXS_I64, 1);
  text.picks = read_npy(folder, "picks.npy", IXS_I64, 1);
  if (text.keep.shape[0] != text.tokens.shape[0] || text.sentences.shape[0] != text.tokens.shape[0])
    fail("%s: tokens.npy, keep.npy and sentences.npy must have the same length", folder);
  return text;
}

static void free_input(input text) {
  free(text.table.data);
  free(text.tokens.data);
  free(text.keep.data);
  free(text.sentences.data);
  free(text.picks.data);
}

static void print_vectors(input text, ixs_tensor vectors) {
  enum { SHOWN = 5 };
  const int64_t count = vectors.shape[0], width = vectors.shape[1], *picks = text.picks.data;
  const float *values = vectors.data;
  printf("Pooled %" PRId64 " tokens into %" PRId64 " vectors of %" PRId64 " numbers:\n", text.tokens.shape[0],
         count, width);
  for (int64_t k = 0; k < count && k < SHOWN; k++) {
    printf("  sentence %" PRId64 ":", picks[k]);
    for (int64_t d = 0; d < width && d < SHOWN; d++) printf(" %g", values[k * width + d]);
    puts(width > SHOWN ? " ..." : "");
  }
  if (count > SHOWN) puts("  ...");
}

int main(int argc, char **argv) {
  options given = parse_options(argv + (argc > 0), usage, true);
  ixs_context ctx = {.device = choose_device(given.device, given.arch), .arch = given.arch};
  input text = given.folder ? read_input(given.folder) : built_in_input();

  ixs_tensor vectors = pool(ctx, text);
  print_vectors(text, vectors);
  if (given.output) write_raw(given.output, vectors);

  free(vectors.data);
  if (given.folder) free_input(text);
  return EXIT_SUCCESS;
}
