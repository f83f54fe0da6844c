/* Trains three embedding tables with row-wise Adagrad, in two calls a step.
 *
 * The first call pools all tables. The second takes the gradient and updates the rows that were hit, so there
 * is no gradient of a table. The tables are f16, and are rounded at random, with the same bits everywhere.
 */
#include <indexsmith.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "buffers.h"
#include "devices.h"
#include "repeatable.h"

static const char usage[] =
    "usage: fused_step [--device cpu|cuda] [--arch NAME] [--output FILE]\n" DEVICE_USAGE
    "  --output  write the final tables here, as raw f16\n";

enum { FEATURES = 4, BATCH = 64, WIDTH = 16, LONGEST = 6, ROWS = 106000, STEPS = 40, REPORT_EVERY = 10 };
enum { BAGS = FEATURES * BATCH, OUTPUTS = BAGS * WIDTH };

/* The tables lie end to end. The first and the last feature share one. */
static int64_t first_rows[FEATURES] = {0, 100000, 105000, 0};
static int64_t row_counts[FEATURES] = {100000, 5000, 1000, 100000};

/* Bag b of feature f is number f * BATCH + b, and its ids count from the start of its own table. */
static void draw_bags(ixs_device device, ixs_tables_sum_args *pool) {
  static int64_t indices[BAGS * LONGEST], offsets[BAGS + 1];
  uint64_t state = 1;
  int64_t count = 0;
  for (int bag = 0; bag < BAGS; bag++) {
    for (int64_t left = 1 + random_below(&state, LONGEST); left > 0; left--)
      indices[count++] = random_below(&state, row_counts[bag / BATCH]);
    offsets[bag + 1] = count;
  }
  pool->indices = copy_to_device(device, ixs_vector(indices, IXS_I64, count));
  pool->offsets = copy_to_device(device, ixs_vector(offsets, IXS_I64, BAGS + 1));
}

/* Stands for the rest of a model: it wants a fixed pattern, and gives the gradient of its squared error. */
static double run_model(ixs_device device, ixs_tensor pooled, ixs_tensor gradient) {
  static float values[OUTPUTS];
  double loss = 0;
  copy_bytes(device, values, pooled.data, sizeof values);
  for (int at = 0; at < OUTPUTS; at++) {
    values[at] -= (float)(at % 7 - 3);
    loss += values[at] * values[at];
  }
  copy_bytes(device, gradient.data, values, sizeof values);
  return loss / OUTPUTS;
}

int main(int argc, char **argv) {
  const options given = parse_options(argv + (argc > 0), usage, false);
  const ixs_device device = choose_device(given.device, given.arch);
  const ixs_context ctx = {.device = device, .arch = given.arch};

  ixs_tables_sum_args pool = {
      .weight = new_matrix(device, IXS_F16, ROWS, WIDTH),
      .first_rows = copy_to_device(device, ixs_vector(first_rows, IXS_I64, FEATURES)),
      .row_counts = copy_to_device(device, ixs_vector(row_counts, IXS_I64, FEATURES)),
      .out = new_like(device, ixs_dense(NULL, IXS_F32, 3, (int64_t[]){BATCH, FEATURES, WIDTH}))};
  draw_bags(device, &pool);
  const ixs_tables_rowwise_adagrad_args update = {
      .weight = pool.weight,
      .squares = new_like(device, ixs_vector(NULL, IXS_F32, ROWS)),
      .first_rows = pool.first_rows,
      .row_counts = pool.row_counts,
      .indices = pool.indices,
      .offsets = pool.offsets,
      .scale = copy_to_device(device, ixs_vector(&(float){1}, IXS_F32, 1)),
      .grad_out = new_like(device, pool.out),
      .step = new_like(device, ixs_dense(NULL, IXS_I64, 0, NULL)),
      .rate = 0.2F};
  ixs_plan plan;
  check(ixs_tables_rowwise_adagrad_plan(&ctx, &update, &plan));
  print_kernels(&ctx, &plan);

  for (int64_t step = 0; step <= STEPS; step++) {
    check(ixs_tables_sum(&ctx, &pool));
    const double loss = run_model(device, pool.out, update.grad_out);
    if (step % REPORT_EVERY == 0) printf("step %2" PRId64 ": loss %.4f\n", step, loss);
    copy_bytes(device, update.step.data, &step, sizeof step); /* It seeds the rounding. */
    check(ixs_tables_rowwise_adagrad(&ctx, &update));
  }

  const ixs_tensor tables = copy_to_host(device, pool.weight);
  printf("checksum of the tables: %016" PRIx64 "\n", checksum(tables));
  if (given.output) write_raw(given.output, tables);
  free(tables.data);
  const ixs_tensor all[] = {pool.weight, pool.first_rows, pool.row_counts, pool.indices,    pool.offsets,
                            pool.out,    update.squares,  update.scale,    update.grad_out, update.step};
  for (size_t at = 0; at < sizeof all / sizeof *all; at++) free_tensor(device, all[at]);
  return EXIT_SUCCESS;
}
