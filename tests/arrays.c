#include "arrays.h"

#include "driver/device.h"
#include "driver/element.h"
#include "driver/report.h"
#include "each_arch.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD = 256, CHUNK = 1 << 22 };

typedef struct allocation {
  struct allocation *next;
  unsigned char *memory;
  size_t front, size; /* The bytes of guard before the contents, which is 0 on the host, and of contents. */
} allocation;

static ixs_device device;
static allocation *allocations;
static char current_case[200];

void arrays_use(ixs_device chosen) {
  device = chosen;
}

void describe_case(const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(current_case, sizeof current_case, format, values);
  va_end(values);
}

/* ---- Memory ---- */

static void *remember(unsigned char *memory, size_t front, size_t size) {
  allocation *entry = must_have(malloc(sizeof *entry));
  *entry = (allocation){allocations, memory, front, size};
  allocations = entry;
  return memory + front;
}

void *host_bytes(size_t size) {
  return remember(must_have(calloc(size + 1, 1)), 0, size);
}

void copy_bytes(void *to, const void *from, size_t size) {
  if (size) device_copy(device, to, from, size);
}

void fill_bytes(void *to, int byte, size_t size) {
  static unsigned char chunk[CHUNK];
  memset(chunk, byte, size < CHUNK ? size : CHUNK);
  for (size_t done = 0; done < size; done += CHUNK)
    copy_bytes((char *)to + done, chunk, size - done < CHUNK ? size - done : CHUNK);
}

static void *guarded_bytes(size_t front, size_t size) {
  unsigned char *memory = device_allocate(device, front + size + GUARD);
  fill_bytes(memory, POISON, front);
  fill_bytes(memory + front + size, POISON, GUARD);
  return remember(memory, front, size);
}

void *unset_bytes(size_t size) {
  return guarded_bytes(GUARD, size);
}

void arrays_release(void) {
  const char *error = device_wait(device);
  cr_assert(!error, "%s: %s", current_case, error);
  while (allocations) {
    allocation *entry = allocations;
    allocations = entry->next;
    if (entry->front) {
      unsigned char *contents = entry->memory + entry->front;
      expect_bytes(ixs_vector(contents - GUARD, IXS_U8, GUARD), NULL, "the guard before an array", 0);
      expect_bytes(ixs_vector(contents + entry->size, IXS_U8, GUARD), NULL, "the guard after an array", 0);
    }
    device_free(entry->front ? device : IXS_CPU, entry->memory);
    free(entry);
  }
}

void give_workspace(ixs_context *ctx, size_t size) {
  ctx->workspace = guarded_bytes(GUARD + 1, size);
  ctx->workspace_size = size;
  fill_bytes(ctx->workspace, POISON, size);
}

void give_faults(ixs_context *ctx) {
  ctx->faults = unset_bytes(sizeof *ctx->faults);
  fill_bytes(ctx->faults, 0, sizeof *ctx->faults);
}

/* ---- Tensors ---- */

static size_t bytes_of(ixs_tensor dense) {
  size_t size = ixs_dtype_size(dense.dtype);
  for (int axis = 0; axis < dense.rank; axis++) size *= (size_t)dense.shape[axis];
  return size;
}

ixs_tensor new_vector(ixs_dtype dtype, int64_t length) {
  ixs_tensor vector = ixs_vector(unset_bytes((size_t)length * ixs_dtype_size(dtype)), dtype, length);
  fill_bytes(vector.data, POISON, bytes_of(vector));
  return vector;
}

ixs_tensor new_matrix(ixs_dtype dtype, int64_t rows, int64_t columns) {
  return SHAPED(new_vector(dtype, rows * columns), rows, columns);
}

ixs_tensor upload(ixs_tensor host) {
  ixs_tensor copy = ixs_dense(unset_bytes(bytes_of(host)), host.dtype, host.rank, host.shape);
  copy_bytes(copy.data, host.data, bytes_of(host));
  return copy;
}

void *download(ixs_tensor dense) {
  void *copy = host_bytes(bytes_of(dense));
  copy_bytes(copy, dense.data, bytes_of(dense));
  return copy;
}

static void *encode(ixs_dtype dtype, const double *numbers, int64_t count) {
  const size_t size = ixs_dtype_size(dtype);
  char *bytes = host_bytes((size_t)count * size);
  for (int64_t i = 0; i < count; i++) {
    const uint64_t bits =
        element_is_float(dtype) ? element_round(dtype, numbers[i]) : (uint64_t)(int64_t)numbers[i];
    memcpy(bytes + (size_t)i * size, &bits, size);
  }
  return bytes;
}

ixs_tensor vector_of(ixs_dtype dtype, const double *numbers, int64_t count) {
  return upload(ixs_vector(encode(dtype, numbers, count), dtype, count));
}

ixs_tensor shaped(ixs_tensor dense, int rank, const int64_t *shape) {
  const ixs_tensor view = ixs_dense(dense.data, dense.dtype, rank, shape);
  cr_assert(bytes_of(view) == bytes_of(dense), "%s: the test's shape does not fit its data", current_case);
  return view;
}

ixs_tensor column_of(ixs_tensor vector) {
  return SHAPED(vector, vector.shape[0], 1);
}

ixs_tensor sliced(ixs_tensor tensor, int axis, int64_t first, int64_t count, int64_t step) {
  tensor.data = (char *)tensor.data + first * tensor.strides[axis] * (int64_t)ixs_dtype_size(tensor.dtype);
  tensor.shape[axis] = count;
  tensor.strides[axis] *= step;
  return tensor;
}

/* ---- Checks ---- */

void expect_bytes(ixs_tensor dense, const void *wanted, const char *file, int line) {
  static unsigned char seen[CHUNK], poison[CHUNK];
  const size_t total = bytes_of(dense), size = ixs_dtype_size(dense.dtype);
  if (!wanted) memset(poison, POISON, total < CHUNK ? total : CHUNK);
  for (size_t done = 0; done < total; done += CHUNK) {
    const size_t length = total - done < CHUNK ? total - done : CHUNK;
    const unsigned char *right = wanted ? (const unsigned char *)wanted + done : poison;
    copy_bytes(seen, (const char *)dense.data + done, length);
    if (memcmp(seen, right, length) == 0) continue;
    size_t at = 0;
    while (memcmp(seen + at, right + at, size) == 0) at += size;
    uint64_t bits[2] = {0};
    memcpy(&bits[0], seen + at, size);
    memcpy(&bits[1], right + at, size);
    cr_assert_fail("%s:%d: %s: element %zu is %.9g (0x%" PRIx64 "), not %.9g (0x%" PRIx64 ")", file, line,
                   current_case, (done + at) / size, element_real(dense.dtype, bits[0]), bits[0],
                   element_real(dense.dtype, bits[1]), bits[1]);
  }
}

void expect_numbers(ixs_tensor dense, const double *numbers, int64_t count, const char *file, int line) {
  expect_bytes(SHAPED(dense, count), encode(dense.dtype, numbers, count), file, line);
}

void expect_faults(const ixs_context *ctx, ixs_faults wanted, const char *file, int line) {
  ixs_faults seen;
  copy_bytes(&seen, ctx->faults, sizeof seen);
  const bool has_any = wanted.negative || wanted.too_large;
  const bool same_first =
      seen.position == wanted.position && seen.value == wanted.value && seen.bound == wanted.bound;
  cr_assert(seen.negative == wanted.negative && seen.too_large == wanted.too_large &&
                (!has_any || same_first),
            "%s:%d: %s: the record has %" PRIu64 " negative, %" PRIu64 " too large, and first %" PRId64
            " at %" PRId64 " with the bound %" PRId64,
            file, line, current_case, seen.negative, seen.too_large, seen.value, seen.position, seen.bound);
  expect_status(ixs_faults_check(ctx), has_any ? IXS_BAD_INDEX : IXS_OK, "", file, line);
}
