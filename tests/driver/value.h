/* What a generated reference is written in. Values carry their types, so one reference serves all cells. */
#ifndef DRIVER_VALUE_H
#define DRIVER_VALUE_H

#include "problem.h"

#include <math.h>

struct ref_value {
  uint64_t bits;   /* Of an element; else of a double if `is_real`, or of an int64_t. */
  ixs_dtype dtype; /* Of an element that has only been moved. IXS_NO_DTYPE once it is computed with. */
  bool is_real;
};

struct ref_state {
  const problem *problem;
  int64_t extent[MAX_SIZES], at[MAX_SIZES];
  int64_t dim_extents[MAX_SLOTS][IXS_MAX_RANK];
  bool is_bad; /* Set by a load with a bad index, which then gives 0. */
  bool has_terms;
  ref_value reduction;
};

static inline ref_value ref_integer(int64_t value) {
  return (ref_value){(uint64_t)value, IXS_NO_DTYPE, false};
}
ref_value ref_real(const ref_state *s, double value);
ref_value ref_promote(const ref_state *s, bool to_real, ref_value value);

bool ref_truth(ref_value value);
int64_t ref_as_integer(ref_value value);
double ref_as_real(const ref_state *s, ref_value value);
uint64_t ref_stored(const ref_state *s, ref_value value, ixs_dtype dtype);

bool ref_holds_floats(const ref_state *s, int slot);
ref_value ref_element(const ref_state *s, int slot, int64_t offset);
ref_value ref_scalar(const ref_state *s, int slot);
ref_value ref_load(ref_state *s, int slot, int count, const int64_t *subscripts);

/* These two answer -1 for a bad index, and for a term that lies in no segment. */
int64_t ref_index(const ref_state *s, ref_value index, int64_t bound, bool wraps);
int64_t ref_find_segment(const ref_state *s, int offsets, int64_t term);
ref_value ref_segment_of(ref_state *s, int offsets, int64_t term);

/* A test that met a bad index has no outcome, so it may hold. */
bool ref_may_hold(ref_state *s, bool test);

ref_value ref_add(const ref_state *s, ref_value a, ref_value b);
ref_value ref_sub(const ref_state *s, ref_value a, ref_value b);
ref_value ref_mul(const ref_state *s, ref_value a, ref_value b);
ref_value ref_div(const ref_state *s, ref_value a, ref_value b);
ref_value ref_minimum(const ref_state *s, ref_value a, ref_value b);
ref_value ref_maximum(const ref_state *s, ref_value a, ref_value b);
ref_value ref_neg(const ref_state *s, ref_value a);
ref_value ref_abs(const ref_state *s, ref_value a);
ref_value ref_sqrt(const ref_state *s, ref_value a);
ref_value ref_exp(const ref_state *s, ref_value a);
ref_value ref_log(const ref_state *s, ref_value a);

bool ref_eq(const ref_state *s, ref_value a, ref_value b);
bool ref_lt(const ref_state *s, ref_value a, ref_value b);
static inline bool ref_ne(const ref_state *s, ref_value a, ref_value b) {
  return !ref_eq(s, a, b);
}
static inline bool ref_gt(const ref_state *s, ref_value a, ref_value b) {
  return ref_lt(s, b, a);
}
static inline bool ref_ge(const ref_state *s, ref_value a, ref_value b) {
  return ref_lt(s, b, a) || ref_eq(s, a, b);
}
static inline bool ref_le(const ref_state *s, ref_value a, ref_value b) {
  return ref_ge(s, b, a);
}

/* Whether max (or min) would take `challenger` over `holder`, which came first. */
bool ref_beats(const ref_state *s, ref_value challenger, ref_value holder, bool is_max);

#endif
