/* Times the host's share of small planned calls, and counts their launches. Build it with bench/calls/build.
 */
#define _POSIX_C_SOURCE 200809L

#include <indexsmith.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#if IXSI_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

enum { ROWS = 1024, WIDTH = 64, BATCHES = 501 };

typedef struct call {
  const char *name;
  ixs_status (*run)(const struct call *call);
  const ixs_context *ctx;
  const void *args;
  ixs_plan plan;
  double nanoseconds[BATCHES]; /* Each batch records the mean time of one call. */
} call;

static void fail(const char *what, const char *why) {
  fprintf(stderr, "error: %s: %s\n", what, why);
  exit(EXIT_FAILURE);
}

static void check(const call *call, ixs_status status) {
  if (status != IXS_OK) fail(call->name, ixs_last_error());
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void time_batch(call *call, int batch, int size) {
  const double start = now();
  for (int i = 0; i < size; i++) check(call, call->run(call));
  call->nanoseconds[batch] = (now() - start) / size;
}

static int compare(const void *a, const void *b) {
  const double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static double median(call *call) {
  qsort(call->nanoseconds, BATCHES, sizeof(double), compare);
  return call->nanoseconds[BATCHES / 2];
}

static ixs_status run_lookup(const call *call) {
  return ixs_embedding_run(&call->plan, call->ctx, call->args);
}

static void time_cpu(void) {
  static float table[ROWS][WIDTH], out[WIDTH];
  const int64_t index = 7;
  for (int d = 0; d < WIDTH; d++) table[index][d] = (float)d + 1;

  const ixs_context ctx = {0};
  const ixs_embedding_args args = {
      .weight = ixs_matrix(table, IXS_F32, ROWS, WIDTH),
      .indices = ixs_vector(&index, IXS_I64, 1),
      .out = ixs_matrix(out, IXS_F32, 1, WIDTH),
  };
  call lookup = {.name = "embedding", .run = run_lookup, .ctx = &ctx, .args = &args};
  check(&lookup, ixs_embedding_plan(&ctx, &args, &lookup.plan));
  for (int batch = 0; batch < BATCHES; batch++) time_batch(&lookup, batch, 1000);
  for (int d = 0; d < WIDTH; d++)
    if (out[d] != table[index][d]) fail(lookup.name, "the row is wrong");
  printf("CPU, %s: a planned lookup of one row of %zu bytes takes %.1f ns.\n",
         ixs_plan_sku(&lookup.plan)->arch, sizeof out, median(&lookup));
}

#if IXSI_HAS_CUDA

/* The driver queues about a thousand launches. Past that, a call would wait for the GPU. */
enum { LAUNCHES_IN_BATCH = 64, INDICES = 64 };

const void *empty_kernel(void);

static void check_cuda(cudaError_t error) {
  if (error != cudaSuccess) fail("CUDA", cudaGetErrorString(error));
}

static ixs_status run_empty(const call *call) {
  const dim3 one = {1, 1, 1};
  check_cuda(cudaLaunchKernel(empty_kernel(), one, one, NULL, 0, call->ctx->stream));
  return IXS_OK;
}

static ixs_status run_select(const call *call) {
  return ixs_index_select_run(&call->plan, call->ctx, call->args);
}

static ixs_status run_where(const call *call) {
  return ixs_where_run(&call->plan, call->ctx, call->args);
}

/* The host's time does not depend on the values, and 0 is a good index. */
static ixs_tensor zeroed(ixs_tensor tensor) {
  size_t bytes = ixs_dtype_size(tensor.dtype);
  for (int axis = 0; axis < tensor.rank; axis++) bytes *= (size_t)tensor.shape[axis];
  check_cuda(cudaMalloc(&tensor.data, bytes));
  check_cuda(cudaMemset(tensor.data, 0, bytes));
  return tensor;
}

/* Kernels, fills and copies all count as launches. */
static size_t count_launches(const call *call) {
  cudaGraph_t graph = NULL;
  size_t nodes = 0;
  check_cuda(cudaStreamBeginCapture(call->ctx->stream, cudaStreamCaptureModeGlobal));
  check(call, call->run(call));
  check_cuda(cudaStreamEndCapture(call->ctx->stream, &graph));
  check_cuda(cudaGraphGetNodes(graph, NULL, &nodes));
  check_cuda(cudaGraphDestroy(graph));
  return nodes;
}

/* The first call is the bare launch. The calls are interleaved, so drift affects all alike. */
static void compare_calls(call *calls, int count) {
  for (int batch = 0; batch < BATCHES; batch++) {
    for (int i = 0; i < count; i++) {
      time_batch(&calls[i], batch, LAUNCHES_IN_BATCH);
      check_cuda(cudaStreamSynchronize(calls[i].ctx->stream));
    }
  }
  printf("%-20s%10s%12s%10s\n", "call", "host ns", "over bare", "launches");
  const double bare = median(&calls[0]);
  for (int i = 0; i < count; i++) {
    const double time = median(&calls[i]);
    printf("%-20s%10.0f%+12.0f%10zu\n", calls[i].name, time, time - bare, count_launches(&calls[i]));
  }
}

static void time_gpu(void) {
  struct cudaDeviceProp gpu;
  const cudaError_t missing = cudaGetDeviceProperties(&gpu, 0);
  if (missing != cudaSuccess) {
    printf("No GPU: %s.\n", cudaGetErrorString(missing));
    return;
  }
  cudaStream_t stream = NULL;
  check_cuda(cudaStreamCreate(&stream));
  const ixs_context ctx = {.device = IXS_CUDA, .stream = stream};

  const ixs_tensor table = zeroed(ixs_matrix(NULL, IXS_F32, ROWS, WIDTH));
  const ixs_tensor indices = zeroed(ixs_vector(NULL, IXS_I64, INDICES));
  const ixs_tensor out = zeroed(ixs_matrix(NULL, IXS_F32, INDICES, WIDTH));
  const ixs_embedding_args lookup = {.weight = table, .indices = indices, .out = out};
  const ixs_index_select_args select = {.src = table, .axis = 0, .indices = indices, .out = out};
  const ixs_where_args where = {
      .cond = zeroed(ixs_matrix(NULL, IXS_BOOL, INDICES, WIDTH)),
      .a = zeroed(out),
      .b = zeroed(out),
      .out = out,
  };
  call calls[] = {
      {.name = "cudaLaunchKernel", .run = run_empty, .ctx = &ctx},
      {.name = "embedding", .run = run_lookup, .ctx = &ctx, .args = &lookup},
      {.name = "index_select", .run = run_select, .ctx = &ctx, .args = &select},
      {.name = "where", .run = run_where, .ctx = &ctx, .args = &where},
  };
  check(&calls[1], ixs_embedding_plan(&ctx, &lookup, &calls[1].plan));
  check(&calls[2], ixs_index_select_plan(&ctx, &select, &calls[2].plan));
  check(&calls[3], ixs_where_plan(&ctx, &where, &calls[3].plan));

  printf("%s: planned calls on %d rows of %d f32, the median of %d batches of %d.\n", gpu.name, INDICES,
         WIDTH, BATCHES, LAUNCHES_IN_BATCH);
  compare_calls(calls, sizeof calls / sizeof calls[0]);
}

#endif

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  time_cpu();
#if IXSI_HAS_CUDA
  time_gpu();
#endif
  return EXIT_SUCCESS;
}
