/* Memory for hand-written tests. It lasts until the test ends, and the guard bytes around it are then
 * checked. */
#ifndef TESTS_ARRAYS_H
#define TESTS_ARRAYS_H

#include <indexsmith.h>

#include "driver/rng.h"

enum { POISON = 0xa5 };

void arrays_use(ixs_device chosen);

/* Checks the guards and frees everything. Tests with many large cases call it between them. */
void arrays_release(void);

/* Zeroed, on the host. */
#define HOST(type, count) ((type *)host_bytes(sizeof(type) * (size_t)(count)))
void *host_bytes(size_t size);

/* The rest is on the device. Copies go either way, and are complete on return. */
void copy_bytes(void *to, const void *from, size_t size);
void fill_bytes(void *to, int byte, size_t size);

/* Its pages are not touched, so a large one costs little. */
void *unset_bytes(size_t size);

/* Dense tensors: of poison, or a copy of a dense one on the host. */
ixs_tensor new_vector(ixs_dtype dtype, int64_t length);
ixs_tensor new_matrix(ixs_dtype dtype, int64_t rows, int64_t columns);
ixs_tensor upload(ixs_tensor host);
void *download(ixs_tensor dense);

/* Exactly `size` poisoned bytes at an odd address, and a zeroed fault record. */
void give_workspace(ixs_context *ctx, size_t size);
void give_faults(ixs_context *ctx);

/* A vector from numbers that a double holds, and a check of any dense tensor's bits against such numbers. */
#define NUMBERS(...) (const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__}))
#define VECTOR(dtype, ...) vector_of(dtype, NUMBERS(__VA_ARGS__))
#define F32(...) VECTOR(IXS_F32, __VA_ARGS__)
#define I64(...) VECTOR(IXS_I64, __VA_ARGS__)
#define EXPECT(tensor, ...) expect_numbers(tensor, NUMBERS(__VA_ARGS__), __FILE__, __LINE__)
ixs_tensor vector_of(ixs_dtype dtype, const double *numbers, int64_t count);
void expect_numbers(ixs_tensor dense, const double *numbers, int64_t count, const char *file, int line);

/* `wanted` is on the host. */
#define EXPECT_BYTES(tensor, wanted) expect_bytes(tensor, wanted, __FILE__, __LINE__)
#define EXPECT_POISON(tensor) expect_bytes(tensor, NULL, __FILE__, __LINE__)
void expect_bytes(ixs_tensor dense, const void *wanted, const char *file, int line);

/* Compares the fault record with these fields, then zeroes it. */
#define EXPECT_FAULTS(ctx, ...) expect_faults(ctx, (ixs_faults){__VA_ARGS__}, __FILE__, __LINE__)
void expect_faults(const ixs_context *ctx, ixs_faults wanted, const char *file, int line);

/* Names the case that later failures belong to. */
__attribute__((format(printf, 1, 2))) void describe_case(const char *format, ...);

/* Other views of a dense tensor. */
#define SHAPED(tensor, ...)                                                                                  \
  shaped(tensor, COUNT_OF(((const int64_t[]){__VA_ARGS__})), (const int64_t[]){__VA_ARGS__})
ixs_tensor shaped(ixs_tensor dense, int rank, const int64_t *shape);
ixs_tensor column_of(ixs_tensor vector);

/* `count` positions along `axis`, from `first` on, `step` apart. The step may be 0 or negative. */
ixs_tensor sliced(ixs_tensor tensor, int axis, int64_t first, int64_t count, int64_t step);

#endif
