/* f32 arithmetic is done in double and rounded after each step. For + - * / and sqrt that is exact, since a
 * double has more than twice the digits. */
#include "value.h"

#include "element.h"
#include "elementary.h"

#include <string.h>

static bool is_single(const ref_state *s) {
  return s->problem->real == IXS_F32;
}

ref_value ref_real(const ref_state *s, double value) {
  const double rounded = is_single(s) ? (float)value : value;
  uint64_t bits;
  memcpy(&bits, &rounded, sizeof bits);
  return (ref_value){bits, IXS_NO_DTYPE, true};
}

int64_t ref_as_integer(ref_value value) {
  return value.dtype ? element_integer(value.dtype, value.bits) : (int64_t)value.bits;
}

static bool holds_integer(ref_value value) {
  return value.dtype ? !element_is_float(value.dtype) : !value.is_real;
}

static double held_real(ref_value value) {
  double real;
  memcpy(&real, &value.bits, sizeof real);
  return value.dtype ? element_real(value.dtype, value.bits) : real;
}

double ref_as_real(const ref_state *s, ref_value value) {
  if (!holds_integer(value)) return held_real(value);
  return is_single(s) ? (float)ref_as_integer(value) : (double)ref_as_integer(value);
}

ref_value ref_promote(const ref_state *s, bool to_real, ref_value value) {
  if (!to_real || value.is_real) return value;
  return value.dtype ? (ref_value){value.bits, value.dtype, true} : ref_real(s, ref_as_real(s, value));
}

bool ref_truth(ref_value value) {
  return holds_integer(value) ? value.bits != 0 : held_real(value) != 0;
}

uint64_t ref_stored(const ref_state *s, ref_value value, ixs_dtype dtype) {
  if (value.dtype == dtype) return value.bits;
  if (element_is_float(dtype)) return element_round(dtype, ref_as_real(s, value));
  return dtype == IXS_BOOL ? ref_truth(value) : element_low_bits(dtype, (uint64_t)ref_as_integer(value));
}

bool ref_holds_floats(const ref_state *s, int slot) {
  return element_is_float(s->problem->arrays[slot].dtype);
}

ref_value ref_element(const ref_state *s, int slot, int64_t offset) {
  const problem_array *array = &s->problem->arrays[slot];
  return (ref_value){array->bits[offset], array->dtype, element_is_float(array->dtype)};
}

ref_value ref_scalar(const ref_state *s, int slot) {
  const problem_array *array = &s->problem->arrays[slot];
  const ixs_scalar fallback = s->problem->suite->slots[slot].fallback;
  if (array->given) return ref_element(s, slot, 0);
  if (fallback.kind == IXS_SCALAR_UNSET) return ref_real(s, NAN); /* Which equals nothing. */
  return (ref_value){element_of_scalar(array->dtype, fallback), array->dtype, element_is_float(array->dtype)};
}

ref_value ref_load(ref_state *s, int slot, int count, const int64_t *subscripts) {
  int64_t offset = 0;
  for (int i = 0; i < count; i++) {
    if (subscripts[i] < 0) {
      s->is_bad = true;
      return ref_integer(0);
    }
    offset = offset * s->dim_extents[slot][i] + subscripts[i];
  }
  return ref_element(s, slot, offset);
}

int64_t ref_index(const ref_state *s, ref_value index, int64_t bound, bool wraps) {
  int64_t position = ref_as_integer(index);
  if (position < 0 && wraps && s->problem->wrap_negative) position += bound;
  return position >= 0 && position < bound ? position : -1;
}

int64_t ref_find_segment(const ref_state *s, int offsets, int64_t term) {
  const int64_t count = s->problem->arrays[offsets].count;
  int64_t at_most = 0; /* How many offsets are at most `term`. */
  for (int64_t above = count; at_most < above;) {
    const int64_t middle = (at_most + above) / 2;
    if (ref_as_integer(ref_element(s, offsets, middle)) <= term)
      at_most = middle + 1;
    else
      above = middle;
  }
  return at_most < count ? at_most - 1 : -1;
}

ref_value ref_segment_of(ref_state *s, int offsets, int64_t term) {
  const int64_t segment = ref_find_segment(s, offsets, term);
  s->is_bad |= segment < 0;
  return ref_integer(segment);
}

bool ref_may_hold(ref_state *s, bool test) {
  const bool was_bad = s->is_bad;
  s->is_bad = false;
  return test || was_bad;
}

static uint64_t wrapping(ref_value value) {
  return (uint64_t)ref_as_integer(value);
}

ref_value ref_add(const ref_state *s, ref_value a, ref_value b) {
  if (a.is_real || b.is_real) return ref_real(s, ref_as_real(s, a) + ref_as_real(s, b));
  return ref_integer((int64_t)(wrapping(a) + wrapping(b)));
}

ref_value ref_sub(const ref_state *s, ref_value a, ref_value b) {
  if (a.is_real || b.is_real) return ref_real(s, ref_as_real(s, a) - ref_as_real(s, b));
  return ref_integer((int64_t)(wrapping(a) - wrapping(b)));
}

ref_value ref_mul(const ref_state *s, ref_value a, ref_value b) {
  if (a.is_real || b.is_real) return ref_real(s, ref_as_real(s, a) * ref_as_real(s, b));
  return ref_integer((int64_t)(wrapping(a) * wrapping(b)));
}

ref_value ref_div(const ref_state *s, ref_value a, ref_value b) {
  return ref_real(s, ref_as_real(s, a) / ref_as_real(s, b));
}

bool ref_beats(const ref_state *s, ref_value challenger, ref_value holder, bool is_max) {
  if (!challenger.is_real && !holder.is_real)
    return is_max ? ref_lt(s, holder, challenger) : ref_lt(s, challenger, holder);
  const double x = ref_as_real(s, challenger), y = ref_as_real(s, holder);
  if (isnan(x) || isnan(y)) return !isnan(y);
  if (x == y) return is_max ? !signbit(x) && signbit(y) : signbit(x) && !signbit(y);
  return (x > y) == is_max;
}

static ref_value extreme(const ref_state *s, ref_value a, ref_value b, bool is_max) {
  const ref_value winner = ref_beats(s, b, a, is_max) ? b : a;
  return a.is_real || b.is_real ? ref_real(s, ref_as_real(s, winner)) : ref_integer(ref_as_integer(winner));
}

ref_value ref_minimum(const ref_state *s, ref_value a, ref_value b) {
  return extreme(s, a, b, false);
}
ref_value ref_maximum(const ref_state *s, ref_value a, ref_value b) {
  return extreme(s, a, b, true);
}

ref_value ref_neg(const ref_state *s, ref_value a) {
  return a.is_real ? ref_real(s, -ref_as_real(s, a)) : ref_integer((int64_t)(0 - wrapping(a)));
}

ref_value ref_abs(const ref_state *s, ref_value a) {
  if (a.is_real) return ref_real(s, fabs(ref_as_real(s, a)));
  return ref_as_integer(a) < 0 ? ref_neg(s, a) : ref_integer(ref_as_integer(a));
}

ref_value ref_sqrt(const ref_state *s, ref_value a) {
  return ref_real(s, sqrt(ref_as_real(s, a)));
}

ref_value ref_exp(const ref_state *s, ref_value a) {
  const double x = ref_as_real(s, a);
  return ref_real(s, is_single(s) ? ixsi_exp_f32((float)x) : ixsi_exp_f64(x));
}

ref_value ref_log(const ref_state *s, ref_value a) {
  const double x = ref_as_real(s, a);
  return ref_real(s, is_single(s) ? ixsi_log_f32((float)x) : ixsi_log_f64(x));
}

bool ref_eq(const ref_state *s, ref_value a, ref_value b) {
  if (a.is_real || b.is_real) return ref_as_real(s, a) == ref_as_real(s, b);
  return ref_as_integer(a) == ref_as_integer(b);
}

bool ref_lt(const ref_state *s, ref_value a, ref_value b) {
  if (a.is_real || b.is_real) return ref_as_real(s, a) < ref_as_real(s, b);
  return ref_as_integer(a) < ref_as_integer(b);
}
