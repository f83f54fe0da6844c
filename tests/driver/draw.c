#include "draw.h"

#include "element.h"
#include "packed.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Values ---- */

static uint64_t special_float(ixs_dtype dtype, rng *random) {
  const int mantissa = element_formats[dtype].mantissa;
  const uint64_t largest = element_largest(dtype), payload = rng_bits(random) & (BIT(mantissa) - 1);
  const uint64_t choices[] = {
      0, 0, 1, payload, BIT(mantissa), largest, largest + 1, (largest + 1) | payload, rng_bits(random)};
  const uint64_t magnitude = RNG_PICK(random, choices);
  return element_low_bits(dtype, magnitude | rng_bits(random) << (8 * element_size(dtype) - 1));
}

static uint64_t draw_float(ixs_dtype dtype, value_style style, bool near_one, rng *random) {
  static const double few[] = {-2, -1, -0.0, 0, 1, 1, 2},
                      scales[] = {-4, -1, -0.25, -0.03125, 0.03125, 0.25, 1, 4};
  const int size = element_size(dtype);
  switch (style) {
  case VALUES_FEW: return element_round(dtype, RNG_PICK(random, few));
  case VALUES_ZEROS: return rng_bits(random) & BIT(8 * size - 1);
  case VALUES_TINY: {
    const uint64_t bits = rng_bits(random), sign = BIT(8 * size - 1);
    return bits & (rng_one_in(random, 4) ? sign : sign | (BIT(element_formats[dtype].mantissa + 1) - 1));
  }
  case VALUES_FINITE: {
    const double limit = size == 8 ? 1024 : size == 1 ? 4 : dtype == IXS_F16 ? 16 : 128;
    return rng_one_in(random, 8) ? 0 : element_round(dtype, limit * (2 * rng_fraction(random) - 1));
  }
  case VALUES_SMOOTH: return element_round(dtype, 0.5 + rng_fraction(random));
  default: break;
  }
  const double scale = RNG_PICK(random, scales), fraction = rng_fraction(random);
  return element_round(dtype, near_one ? copysign(1 + (fraction - 0.5) / 16, scale) : scale * (1 + fraction));
}

static uint64_t draw_integer(ixs_dtype dtype, value_style style, bool odd, rng *random) {
  const bool is_small = style == VALUES_FEW || style == VALUES_FINITE || style == VALUES_SMOOTH;
  const uint64_t bits =
      is_small ? (uint64_t)(rng_below(random, 5) - element_formats[dtype].is_signed) : rng_bits(random);
  return element_low_bits(dtype, bits | (odd && !is_small));
}

static uint64_t special_integer(ixs_dtype dtype, rng *random) {
  const uint64_t top = BIT(8 * element_size(dtype) - 1), choices[] = {0, 1, UINT64_MAX, top, top - 1};
  return element_low_bits(dtype, RNG_PICK(random, choices));
}

static void draw_values(uint64_t *bits, int64_t count, ixs_dtype dtype, const suite_table *suite,
                        const scenario *s, rng *random) {
  const bool is_float = element_is_float(dtype);
  const int64_t rarity = rng_one_in(random, 2) ? 3 : 40; /* A long sum with many NaNs would show little. */
  for (int64_t i = 0; i < count; i++) {
    if (s->values == VALUES_SPECIAL && rng_one_in(random, rarity))
      bits[i] = (is_float ? special_float : special_integer)(dtype, random);
    else
      bits[i] = (is_float ? draw_float : draw_integer)(dtype, s->values, suite->multiplies, random);
  }
}

/* In runs as well as singly, so that whole vectors are true or false. */
static void make_some_false(uint64_t *bits, int64_t count, rng *random) {
  const int64_t run = rng_one_in(random, 4) ? 50 : 1;
  bool is_false = false;
  for (int64_t i = 0; i < count; i++) {
    if (rng_one_in(random, run)) is_false = rng_one_in(random, 2);
    if (is_false) bits[i] = 0;
  }
}

/* ---- Indices ---- */

static int compare(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void spread_ids(int64_t *ids, int64_t count, int64_t bound, id_spread spread, rng *random) {
  static const int64_t lengths[] = {1, 2, 63, 64, 65, 127, 128, 129, 255, 256, 257, 385};
  int64_t favourite = rng_below(random, bound), left_in_run = 0;
  for (int64_t i = 0; i < count; i++) {
    if (spread == SPREAD_LEAF_RUNS && left_in_run-- == 0) {
      left_in_run = RNG_PICK(random, lengths) - 1;
      favourite++;
    }
    ids[i] = favourite;
    if (spread == SPREAD_EVEN) ids[i] = rng_below(random, bound);
    if (spread == SPREAD_SKEWED) ids[i] += rng_below(random, bound) >> rng_below(random, 8);
    if (bound && ids[i] >= bound) ids[i] %= bound;
  }
  if (spread == SPREAD_LEAF_RUNS) rng_shuffle(random, ids, count);
}

static int64_t bad_index(int64_t bound, rng *random) {
  const int64_t choices[] = {
      -1,        -1,        -bound,    -bound - 1, bound,           bound,      bound + 1,
      INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX,  0x100000000 + 1, UINT32_MAX, (int64_t)rng_bits(random)};
  return RNG_PICK(random, choices);
}

static void draw_ids(int64_t *ids, int64_t count, const problem *p, int slot, const scenario *s,
                     rng *random) {
  const suite_slot *spec = &p->suite->slots[slot];
  const int64_t bound = dim_extent(spec->bound, p->sizes);
  /* Ids that wrap are out of order, and would keep a third of all calls from the kernels for sorted ids. */
  const bool stays_sorted = spec->sorted && s->order == ORDER_SORTED;
  const bool may_wrap = s->wrap_negative && !stays_sorted && element_formats[p->arrays[slot].dtype].is_signed;
  /* Bad keys would change the lengths that these two spreads are about. */
  const bool is_exact = spec->role == ROLE_KEY && s->spread >= SPREAD_ONE_SEGMENT;
  spread_ids(ids, count, bound, spec->role == ROLE_KEY ? s->spread : SPREAD_EVEN, random);
  for (int64_t i = 0; i < count; i++) {
    if (may_wrap && rng_one_in(random, 4)) ids[i] -= bound;
    if (s->bad_indices && !is_exact && rng_one_in(random, 7)) ids[i] = bad_index(bound, random);
  }
}

static void draw_offsets(int64_t *offsets, int64_t count, int64_t terms, const scenario *s, rng *random) {
  const bool is_ragged = s->bad_indices && s->spread < SPREAD_ONE_SEGMENT;
  const int64_t before = is_ragged ? rng_below(random, terms / 4 + 1) : 0;
  const int64_t inside = count > 1 ? terms - before - (is_ragged ? rng_below(random, terms / 4 + 1) : 0) : 0;
  int64_t *ids = must_have(malloc((size_t)(inside + 1) * sizeof *ids));
  spread_ids(ids, inside, count - 1, s->spread, random);
  offsets[0] = before;
  for (int64_t i = 0; i < inside; i++) offsets[ids[i] + 1]++;
  for (int64_t i = 1; i < count; i++) offsets[i] += offsets[i - 1];
  free(ids);
  for (int64_t i = 0; is_ragged && i < count; i++)
    if (rng_one_in(random, 2 * count)) offsets[i] = bad_index(terms + 1, random);
}

static void arrange(int64_t *values, int64_t count, id_order order, rng *random) {
  if (order == ORDER_SHUFFLED || order == ORDER_RUNS) rng_shuffle(random, values, count);
  const int64_t run = order == ORDER_SHUFFLED ? 1
                      : order == ORDER_RUNS   ? 1 + rng_below(random, count) / 2
                                              : count;
  for (int64_t first = 0; first < count; first += run)
    qsort(values + first, (size_t)(first + run < count ? run : count - first), sizeof *values, compare);
  int64_t at = rng_below(random, count);
  if (order == ORDER_PADDED)
    while (at < count) values[at++] = -1;
  if (order != ORDER_ONE_SWAP) return;
  while (at + 1 < count && values[at] == values[at + 1]) at++;
  const int64_t other = (at + 1) % count, kept = values[at];
  values[at] = values[other];
  values[other] = kept;
}

static void draw_indices(uint64_t *bits, int64_t count, const problem *p, int slot, const scenario *s,
                         rng *random) {
  const suite_slot *spec = &p->suite->slots[slot];
  const ixs_dtype dtype = p->arrays[slot].dtype;
  int64_t *values = must_have(calloc((size_t)count + 1, sizeof *values));
  if (spec->role == ROLE_OFFSETS)
    draw_offsets(values, count, dim_extent(spec->bound, p->sizes), s, random);
  else
    draw_ids(values, count, p, slot, s, random);
  for (int64_t i = 0; i < count && s->random_indices; i++)
    values[i] = (int64_t)rng_bits(random) >> (rng_one_in(random, 2) ? 0 : rng_below(random, 64));
  for (int64_t i = 0; i < count; i++)
    values[i] = element_integer(dtype, element_low_bits(dtype, (uint64_t)values[i]));
  if (spec->sorted && count) arrange(values, count, s->order, random);
  for (int64_t i = 0; i < count; i++) bits[i] = element_low_bits(dtype, (uint64_t)values[i]);
  free(values);
}

/* ---- Arguments ---- */

static void choose_repeats(problem_array *array, const suite_slot *spec, bool narrows, bool has_zero_strides,
                           rng *random) {
  const int rank = array->full.rank;
  narrows &= spec->broadcast;
  if ((spec->output && !(narrows && array->count)) || !rank || (spec->sorted && rank > 1)) return;
  if (narrows || has_zero_strides) array->repeats = 1U + (unsigned)rng_below(random, (int64_t)BIT(rank) - 1);
  if (!narrows) return;
  if (rng_one_in(random, 4)) array->repeats = (unsigned)BIT(rank) - 1;
  array->shown.rank = 0;
  for (int axis = 0; axis < rank; axis++) {
    const bool repeats = array->repeats >> axis & 1;
    if (repeats && !array->shown.rank && !rng_one_in(random, 3)) continue;
    array->shown.extents[array->shown.rank++] = repeats ? 1 : array->full.extents[axis];
  }
}

/* Along all axes of its last size, or now and then of its first, unless that size counts the terms. */
static void expand(problem_array *array, const suite_table *suite, const suite_slot *spec, const scenario *s,
                   rng *random) {
  if (spec->dim_count < 2 || spec->output || (spec->role != ROLE_INDEX && spec->role != ROLE_KEY)) return;
  const bool is_first = rng_one_in(random, 3);
  const int size = spec->dims[is_first ? 0 : spec->dim_count - 1].size;
  if (size == NO_SIZE || suite->sizes[size].reduced) return;
  const int rank = s->sizes[size].rank;
  array->repeats |= (unsigned)(BIT(rank) - 1) << (is_first ? 0 : array->full.rank - rank);
}

static void draw_tensor(problem *p, int slot, const scenario *s, rng *random) {
  const suite_slot *spec = &p->suite->slots[slot];
  problem_array *array = &p->arrays[slot];
  if (array->packed) {
    draw_blocks(array, s->values, random);
    return;
  }
  if (slot != s->overwritten)
    choose_repeats(array, spec, s->narrow & BIT(slot), s->layouts[slot] == LAYOUT_ZERO_STRIDES, random);
  if (slot != s->overwritten && s->expands_indices) expand(array, p->suite, spec, s, random);
  const int64_t count = array_distinct_count(array);
  uint64_t *bits = array->repeats ? must_have(calloc((size_t)count + 1, sizeof *bits)) : array->bits;
  const bool is_poisoned =
      spec->output && !spec->inout && !spec->adds && !(spec->accumulable && p->accumulate);
  if (is_poisoned && s->values != VALUES_FINITE && s->values != VALUES_SMOOTH) {
    for (int64_t i = 0; i < count; i++) bits[i] = element_low_bits(array->dtype, rng_bits(random));
  } else if (spec->role >= ROLE_INDEX && !element_is_float(array->dtype)) {
    draw_indices(bits, count, p, slot, s, random);
  } else {
    draw_values(bits, count, array->dtype, p->suite, s, random);
    if (spec->role == ROLE_CONDITION || array->dtype == IXS_BOOL) make_some_false(bits, count, random);
  }
  if (!array->repeats) return;
  array_expand(array, bits);
  free(bits);
}

static ixs_scalar draw_scalar(const problem *p, int slot, const scenario *s, rng *random) {
  const ixs_dtype dtype = p->arrays[slot].dtype;
  const int partner = p->suite->slots[slot].partner;
  if (partner != NO_SLOT && p->arrays[partner].count) {
    const problem_array *other = &p->arrays[partner];
    const uint64_t bits = other->bits[rng_below(random, other->count)];
    /* Padding that equals the only id would leave nothing to reduce. */
    const bool misses = s->spread == SPREAD_ONE_SEGMENT && p->suite->slots[partner].role == ROLE_KEY;
    if (element_is_float(dtype))
      return ixs_scalar_bits(element_round(dtype, element_real(other->dtype, bits)));
    if (!element_is_float(other->dtype))
      return ixs_scalar_bits(element_low_bits(dtype, (uint64_t)element_integer(other->dtype, bits) + misses));
  }
  if (s->values == VALUES_SPECIAL && dtype != IXS_BOOL)
    return ixs_scalar_bits((element_is_float(dtype) ? special_float : special_integer)(dtype, random));
  if (element_is_float(dtype) && !rng_one_in(random, 4))
    return ixs_scalar_real(0.25 + 2 * rng_fraction(random));
  if (dtype == IXS_BOOL) return ixs_scalar_integer(rng_below(random, 2));
  return ixs_scalar_integer(rng_below(random, 5) - element_formats[dtype].is_signed);
}

/* By the registry's word, so the trials show that this is enough. */
static void give_what_outputs_need(problem *p) {
  const ixs_op *op = ixs_op_find(p->suite->name);
  for (int output = 0; output < p->suite->arg_count; output++) {
    for (int slot = 0; slot < p->suite->arg_count && p->arrays[output].given; slot++)
      p->arrays[slot].given |= ixs_op_arg(op, output)->needs >> slot & 1;
  }
}

void draw_problem(problem *p, const suite_table *suite, const suite_types *types, const scenario *given,
                  rng *random) {
  scenario fitted = *given;
  const scenario *s = &fitted;
  fit_blocks(&fitted, suite, types);
  problem_open(p, suite, types, s->sizes);
  p->wrap_negative = s->wrap_negative;
  p->accumulate = s->accumulate;
  for (int slot = 0; slot < suite->arg_count; slot++) {
    if (suite->slots[slot].kind != IS_TENSOR) continue;
    draw_tensor(p, slot, s, random);
    if (suite->slots[slot].optional && !s->all_given && slot != s->overwriter && slot != s->overwritten)
      p->arrays[slot].given = !rng_one_in(random, 4);
  }
  give_what_outputs_need(p);
  if (s->overwriter != NO_SLOT) {
    const problem_array *input = &p->arrays[s->overwritten];
    memcpy(p->arrays[s->overwriter].bits, input->bits, (size_t)input->count * sizeof *input->bits);
  }
  for (int slot = 0; slot < suite->arg_count; slot++) {
    const suite_slot *spec = &suite->slots[slot];
    const bool may_lack = !s->all_given && (spec->optional || spec->fallback.kind != IXS_SCALAR_UNSET);
    if (spec->kind == IS_SCALAR && !(may_lack && rng_one_in(random, 3)))
      problem_set_scalar(p, slot, draw_scalar(p, slot, s, random));
  }
}
