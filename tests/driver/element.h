/* The bits of each dtype, converted by code that the library does not share. */
#ifndef DRIVER_ELEMENT_H
#define DRIVER_ELEMENT_H

#include "suite.h"

typedef struct {
  int size; /* In bytes. */
  bool is_signed;
  int mantissa; /* Stored fraction bits; 0 for integers and bool. */
  bool has_infinity;
} element_format;

extern const element_format element_formats[IXS_F64 + 1];

static inline int element_size(ixs_dtype dtype) {
  return element_formats[dtype].size;
}
static inline bool element_is_float(ixs_dtype dtype) {
  return element_formats[dtype].mantissa > 0;
}

/* Of a dtype that is not a float. */
static inline int64_t element_integer(ixs_dtype dtype, uint64_t bits) {
  const int unused = 64 - 8 * element_size(dtype);
  if (dtype == IXS_BOOL) return bits != 0;
  return element_formats[dtype].is_signed ? (int64_t)(bits << unused) >> unused : (int64_t)bits;
}

static inline uint64_t element_low_bits(ixs_dtype dtype, uint64_t bits) {
  return bits & UINT64_MAX >> (64 - 8 * element_size(dtype));
}

/* Of any dtype. */
double element_real(ixs_dtype dtype, uint64_t bits);

/* To a float dtype: nearest, ties to even, and the positive quiet NaN. */
uint64_t element_round(ixs_dtype dtype, double value);

/* A scalar as its declared dtype holds it. */
uint64_t element_of_scalar(ixs_dtype dtype, ixs_scalar scalar);

/* The bits of the largest finite value of a float dtype. */
uint64_t element_largest(ixs_dtype dtype);

#endif
