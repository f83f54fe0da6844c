#include "order.h"

#include "element.h"

#include <math.h>

static int64_t first_decrease(const problem_array *array, int64_t count, int64_t least) {
  for (int64_t at = 0; at < count; at++) {
    const int64_t value = element_integer(array->dtype, array->bits[at]);
    if (value < least) return at;
    least = value;
  }
  return -1;
}

static bool are_offsets(const suite_slot *spec, ixs_dtype dtype) {
  const bool has_their_shape =
      spec->dim_count == 1 && spec->dims[0].size != NO_SIZE && spec->dims[0].extra == 1;
  return spec->sorted && has_their_shape && (dtype == IXS_I32 || dtype == IXS_I64 || dtype == IXS_U32);
}

static bool is_sorted_key(const suite_slot *spec) {
  return spec->sorted && spec->role == ROLE_KEY;
}

int64_t order_first_fault(const call *c) {
  const problem *p = c->problem;
  int64_t lowest = -1;
  for (int slot = 0; slot < p->suite->arg_count; slot++) {
    const suite_slot *spec = &p->suite->slots[slot];
    const bool are_ids = c->ctx.no_workspace && is_sorted_key(spec);
    const bool is_whole = are_offsets(spec, p->arrays[slot].dtype);
    if (!are_ids && !is_whole) continue;
    const int64_t count = is_whole ? p->arrays[slot].count : shape_count(&p->sizes[spec->dims[0].size]);
    const int64_t at = first_decrease(&p->arrays[slot], count, are_ids && p->wrap_negative ? 0 : INT64_MIN);
    if (at >= 0 && (lowest < 0 || at < lowest)) lowest = at;
  }
  return lowest;
}

static bool is_updated(const call *c, const suite_line *line) {
  const suite_table *suite = c->problem->suite;
  const suite_slot *spec = &suite->slots[line->target];
  /* Whether this line can meet a bad index is the one thing that is taken from the registry. */
  const bool keeps_bad =
      suite->keeps_bad && ixs_op_arg(c->subject->op, line->target)->flags & IXS_ARG_UPDATED;
  return spec->inout || spec->adds || (spec->accumulable && c->problem->accumulate) || line->keeps ||
         line->runs || keeps_bad;
}

bool order_needs_workspace(const call *c) {
  const suite_table *suite = c->problem->suite;
  const suite_line *line = suite->lines;
  if (c->ctx.device == IXS_CPU || !(is_updated(c, line) || suite->slots[line->target].accumulable))
    return false;
  for (int slot = 0; slot < suite->arg_count; slot++) {
    const suite_slot *spec = &suite->slots[slot];
    const bool is_key = is_sorted_key(spec) || (line->reducer && !line->key && slot == line->offsets);
    if (!is_key && are_offsets(spec, c->problem->arrays[slot].dtype)) return true;
  }
  return false;
}

void order_want_poisoned(call *c) {
  const suite_table *suite = c->problem->suite;
  for (const suite_line *line = suite->lines; line < suite->lines + suite->line_count; line++) {
    problem_array *array = &c->problem->arrays[line->target];
    if (!suite->slots[line->target].output || !array->given || is_updated(c, line)) continue;
    for (int64_t i = 0; i < array->count; i++)
      array->bits[i] = element_is_float(array->dtype) ? element_round(array->dtype, NAN) : 0;
    call_want(c, line->target);
  }
}
