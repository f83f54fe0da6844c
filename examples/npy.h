/* Reads what numpy.save writes, for the examples. A file that is not as expected ends the program. */
#ifndef EXAMPLES_NPY_H
#define EXAMPLES_NPY_H

#include <indexsmith.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "buffers.h"
#include "fail.h"

/* The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (30522, 384), } */
static inline void read_npy_header(FILE *file, const char *path, char *header, size_t room) {
  unsigned char start[10];
  if (fread(start, 1, sizeof start, file) != sizeof start || memcmp(start, "\x93NUMPY\x01", 7) != 0)
    fail("%s is not a .npy file of version 1; write it with numpy.save", path);
  size_t length = start[8] + 256 * (size_t)start[9];
  if (length >= room || fread(header, 1, length, file) != length) fail("%s has a damaged header", path);
  header[length] = '\0';
}

static inline bool npy_has_dtype(const char *header, ixs_dtype dtype) {
  return (dtype == IXS_BOOL && strstr(header, "'|b1'")) || (dtype == IXS_I64 && strstr(header, "'<i8'")) ||
         (dtype == IXS_F32 && strstr(header, "'<f4'"));
}

/* The rank, or -1 if the header holds no shape that a tensor can have. */
static inline int parse_npy_shape(char *header, int64_t shape[IXS_MAX_RANK]) {
  static const char key[] = "'shape': (";
  char *next = strstr(header, key);
  if (!next) return -1;
  int rank = 0;
  for (next += strlen(key); *next >= '0' && *next <= '9' && rank < IXS_MAX_RANK; next += strspn(next, ", "))
    shape[rank++] = strtoll(next, &next, 10);
  return *next == ')' ? rank : -1;
}

/* `dtype` is IXS_BOOL, IXS_I64 or IXS_F32. The caller frees the data. */
static inline ixs_tensor read_npy(const char *folder, const char *name, ixs_dtype dtype, int rank) {
  char path[4096], header[1024];
  if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) fail("the path is too long");
  FILE *file = fopen(path, "rb");
  if (!file) fail("%s: %s", path, strerror(errno));

  int64_t shape[IXS_MAX_RANK];
  read_npy_header(file, path, header, sizeof header);
  if (!npy_has_dtype(header, dtype) || parse_npy_shape(header, shape) != rank)
    fail("%s must hold %s of rank %d, but its header is %.*s", path, ixs_dtype_name(dtype), rank,
         (int)strcspn(header, "}") + 1, header);
  if (strstr(header, "'fortran_order': True")) fail("%s is column-major; use numpy.ascontiguousarray", path);

  ixs_tensor tensor = new_like(IXS_CPU, ixs_dense(NULL, dtype, rank, shape));
  if (fread(tensor.data, 1, tensor.capacity, file) != tensor.capacity || fgetc(file) != EOF)
    fail("%s does not hold the %zu bytes that its shape needs", path, tensor.capacity);
  fclose(file);
  return tensor;
}

#endif
