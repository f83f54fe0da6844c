#include "reference.h"

#include "element.h"
#include "value.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
  LEAF = 128,             /* Terms in one leaf of any other reduction than a row reduce. */
  ROW_ACCUMULATORS = 128, /* Of a row reduce, */
  WHOLE_ROW = 16384,      /* which is cut up past this length, */
  ROW_PIECE = 2048        /* into multiples of this. */
};

/* ---- Positions ---- */

/* Sets the axes to their first position, if they have one. */
static bool first_position(ref_state *s, const int *axes, int count) {
  bool has_one = true;
  for (int i = 0; i < count; i++) {
    s->at[axes[i]] = 0;
    has_one &= s->extent[axes[i]] > 0;
  }
  return has_one;
}

static bool next_position(ref_state *s, const int *axes, int count) {
  for (int i = count - 1; i >= 0; i--) {
    if (++s->at[axes[i]] < s->extent[axes[i]]) return true;
    s->at[axes[i]] = 0;
  }
  return false;
}

/* ---- Reducers ---- */

/* A term that is left out keeps its place. */
typedef struct {
  int64_t position;
  bool counts;
  ref_value value;
} term;

static ref_value combine(suite_reducer reducer, ref_value a, ref_value b) {
  return reducer == REDUCE_PROD ? ref_mul(a, b) : ref_add(a, b);
}

/* Of terms[first], terms[first + step], ... below `end`. */
static ref_value fold(suite_reducer reducer, const term *terms, int64_t first, int64_t end, int64_t step) {
  ref_value total = ref_integer(reducer == REDUCE_PROD);
  for (int64_t i = first; i < end; i += step)
    if (terms[i].counts) total = combine(reducer, total, terms[i].value);
  return total;
}

static ref_value in_leaves(suite_reducer reducer, term *terms, int64_t count) {
  while (count > LEAF) {
    int64_t leaves = 0;
    for (int64_t first = 0; first < count; first += LEAF) {
      const ref_value total = fold(reducer, terms, first, first + LEAF < count ? first + LEAF : count, 1);
      terms[leaves++] = (term){.counts = true, .value = total};
    }
    count = leaves;
  }
  return fold(reducer, terms, 0, count, 1);
}

static ref_value across_accumulators(suite_reducer reducer, term *terms, int64_t count) {
  /* Those beyond a short row would hold the identity, which leaves a folded value as it is. */
  const int64_t used = count < ROW_ACCUMULATORS ? count : ROW_ACCUMULATORS;
  ref_value lanes[ROW_ACCUMULATORS];
  lanes[0] = fold(reducer, terms, 0, count, ROW_ACCUMULATORS);
  for (int lane = 1; lane < used; lane++) lanes[lane] = fold(reducer, terms, lane, count, ROW_ACCUMULATORS);
  for (int half = ROW_ACCUMULATORS / 2; half > 0; half /= 2)
    for (int lane = 0; lane < half && lane + half < used; lane++)
      lanes[lane] = combine(reducer, lanes[lane], lanes[lane + half]);
  return lanes[0];
}

static ref_value in_pieces(suite_reducer reducer, term *terms, int64_t count) {
  if (count <= WHOLE_ROW) return across_accumulators(reducer, terms, count);
  int64_t piece = ROW_PIECE, pieces = 0;
  while (piece * ROW_PIECE < count) piece += ROW_PIECE;
  for (int64_t first = 0; first < count; first += piece) {
    const ref_value total =
        across_accumulators(reducer, terms + first, count - first < piece ? count - first : piece);
    terms[pieces++] = (term){.counts = true, .value = total};
  }
  return across_accumulators(reducer, terms, pieces);
}

/* For the reducers that choose one term. NULL if none counts. */
static const term *choose(suite_reducer reducer, const term *terms, int64_t count) {
  const bool is_max = reducer == REDUCE_MAX || reducer == REDUCE_ARGMAX;
  const term *chosen = NULL;
  for (int64_t i = 0; i < count; i++) {
    if (!terms[i].counts) continue;
    if (!chosen || reducer == REDUCE_LAST || ref_beats(terms[i].value, chosen->value, is_max))
      chosen = &terms[i];
  }
  return chosen;
}

/* Evaluates the terms at the given positions, and leaves their reduction in the state. */
static void reduce(ref_state *s, const suite_line *line, term *terms, int64_t count) {
  const suite_reducer reducer = line->reducer;
  int64_t counted = 0;
  __int128 exact_sum = 0;
  for (int64_t i = 0; i < count; i++) {
    s->at[line->axis] = terms[i].position;
    s->is_bad = false;
    const bool is_kept = !line->is_kept || line->is_kept(s);
    if (is_kept) terms[i].value = line->term(s);
    terms[i].counts = is_kept && !s->is_bad;
    counted += terms[i].counts;
    if (terms[i].counts && !terms[i].value.is_real) exact_sum += ref_as_integer(terms[i].value);
  }
  s->has_terms = counted > 0;
  if (reducer == REDUCE_SUM || reducer == REDUCE_MEAN || reducer == REDUCE_PROD) {
    s->reduction = (line->is_row ? in_pieces : in_leaves)(reducer, terms, count);
    if (reducer == REDUCE_MEAN && counted)
      s->reduction = s->reduction.is_real ? ref_div(s->reduction, ref_integer(counted))
                                          : ref_quotient(exact_sum, counted);
    return;
  }
  const term *chosen = choose(reducer, terms, count);
  if (reducer == REDUCE_ARGMAX || reducer == REDUCE_ARGMIN)
    s->reduction = ref_integer(chosen ? chosen->position : -1);
  else if (!chosen)
    s->reduction = ref_integer(0);
  else /* max and min are arithmetic, so they drop a NaN's payload. */
    s->reduction = reducer == REDUCE_LAST ? chosen->value : ref_maximum(chosen->value, chosen->value);
}

/* ---- Lines ---- */

static bool keeps(ref_state *s, const suite_line *line) {
  s->is_bad = false;
  return line->keeps && line->keeps(s) && !s->is_bad;
}

static void store(ref_state *s, const suite_line *line) {
  const suite_slot *slot = &s->problem->suite->slots[line->target];
  const problem_array *array = &s->problem->arrays[line->target];
  if (line->runs && !line->runs(s)) return;
  if (line->reducer && !s->has_terms && (s->adds || keeps(s, line))) return;
  const int64_t offset = line->offset(s);
  s->is_bad = s->met_bad_element = false;
  ref_value value = line->value(s);
  s->bad_elements[line->target][offset] = s->is_bad || s->met_bad_element;
  if (s->is_bad && (s->adds || (s->problem->suite->keeps_bad && slot->kind != IS_TEMPORARY))) return;
  if (s->is_bad) value = ref_integer(0);
  if (s->adds) value = ref_add(ref_element(s, line->target, offset), value);
  array->bits[offset] = ref_stored(s, value, array->dtype);
}

static void reduce_range(ref_state *s, const suite_line *line, term *terms, int64_t first, int64_t end) {
  int64_t count = 0;
  if (end > s->extent[line->axis]) end = s->extent[line->axis];
  for (int64_t n = first > 0 ? first : 0; n < end; n++) terms[count++].position = n;
  reduce(s, line, terms, count);
  store(s, line);
}

static void reduce_by_offsets(ref_state *s, const suite_line *line, term *terms) {
  for (int64_t segment = 0; segment < s->extent[line->segment]; segment++) {
    s->at[line->segment] = segment;
    reduce_range(s, line, terms, ref_as_integer(ref_element(s, line->offsets, segment)),
                 ref_as_integer(ref_element(s, line->offsets, segment + 1)));
  }
}

/* Chains each segment's terms first, since testing every pair would be too slow for the large cases. */
static void reduce_by_key(ref_state *s, const suite_line *line, term *terms) {
  const int64_t segments = s->extent[line->segment], term_count = s->extent[line->axis];
  int64_t *first = must_have(malloc((size_t)(segments + term_count + 1) * sizeof *first));
  int64_t *next = first + segments;
  for (int64_t segment = 0; segment < segments; segment++) first[segment] = -1;
  for (int64_t n = term_count - 1; n >= 0; n--) {
    s->at[line->axis] = n;
    s->is_bad = false;
    const int64_t segment = line->key(s);
    if (segment < 0) continue;
    next[n] = first[segment];
    first[segment] = n;
  }
  for (int64_t segment = 0; segment < segments; segment++) {
    int64_t count = 0;
    s->at[line->segment] = segment;
    for (int64_t n = first[segment]; n >= 0; n = next[n]) terms[count++].position = n;
    reduce(s, line, terms, count);
    store(s, line);
  }
  free(first);
}

/* Each place of a broadcast output gets the sum of the elements that share it, in row-major order. */
static void sum_copies(ref_state *s, const suite_line *line) {
  problem_array *array = &((problem *)s->problem)->arrays[line->target], places = *array;
  const int64_t count = array_distinct_count(array), length = array->count / count;
  uint64_t *sums = must_have(calloc((size_t)count, sizeof *sums));
  int64_t *filled = must_have(calloc((size_t)count, sizeof *filled));
  term *terms = must_have(calloc((size_t)array->count, sizeof *terms));
  places.bits = must_have(calloc((size_t)array->count, sizeof *places.bits));
  for (int64_t i = 0; i < count; i++) sums[i] = (uint64_t)i;
  array_expand(&places, sums);
  for (int64_t i = 0; i < array->count; i++) {
    const int64_t place = (int64_t)places.bits[i];
    term *own = terms + place * length;
    own[filled[place]++] = (term){.counts = true, .value = ref_element(s, line->copies, i)};
    if (filled[place] < length) continue;
    const ref_value sum = in_leaves(REDUCE_SUM, own, length);
    sums[place] = ref_stored(s, s->adds ? ref_add(ref_element(s, line->target, i), sum) : sum, array->dtype);
  }
  array_expand(array, sums);
  free(places.bits);
  free(terms);
  free(filled);
  free(sums);
}

static void run_line(ref_state *s, const suite_line *line) {
  const suite_slot *target = &s->problem->suite->slots[line->target];
  s->adds = target->adds || (target->accumulable && s->problem->accumulate);
  if (s->problem->arrays[line->target].repeats) {
    sum_copies(s, line);
    return;
  }
  int axes[IXS_MAX_RANK], count = 0;
  for (int i = 0; i < line->axis_count; i++)
    if (!line->reducer || line->axes[i] != line->segment) axes[count++] = line->axes[i];
  term *terms = must_have(calloc(line->reducer ? (size_t)s->extent[line->axis] + 1 : 1, sizeof *terms));
  for (bool more = first_position(s, axes, count); more; more = next_position(s, axes, count)) {
    if (!line->reducer)
      store(s, line);
    else if (line->segment == NO_SIZE)
      reduce_range(s, line, terms, 0, INT64_MAX);
    else if (line->key)
      reduce_by_key(s, line, terms);
    else
      reduce_by_offsets(s, line, terms);
  }
  free(terms);
}

/* ---- Faults ---- */

static void note_fault(reference_faults *faults, int64_t position, int64_t value, int64_t bound) {
  if (!faults->tie_count || position < faults->position) {
    faults->position = position;
    faults->tie_count = 0;
  }
  if (position == faults->position && faults->tie_count < MAX_TIED_FAULTS) {
    faults->ties[faults->tie_count].value = value;
    faults->ties[faults->tie_count++].bound = bound;
  }
}

/* `counted` has a flag for each position of the use's expression, and is made by its first use. */
static void audit(ref_state *s, const suite_use *use, bool **counted, reference_faults *faults) {
  const int64_t bound = dim_extent(use->bound, s->problem->sizes);
  int64_t positions = 1;
  for (int i = 0; i < use->axis_count; i++) positions *= s->extent[use->axes[i]];
  if (!*counted) *counted = must_have(calloc((size_t)positions + 1, sizeof **counted));
  first_position(s, use->axes, use->axis_count);
  for (int64_t position = 0; position < positions; position++, next_position(s, use->axes, use->axis_count)) {
    s->is_bad = false;
    const ref_value index = use->index(s);
    if (s->is_bad || ref_index(s, index, bound, use->wraps) >= 0 || !use->is_reached(s)) continue;
    const int64_t value = ref_as_integer(index);
    note_fault(faults, position, value, bound);
    if (!(*counted)[position]) ++*(value < 0 ? &faults->negative : &faults->too_large);
    (*counted)[position] = true;
  }
}

/* Inputs that are left out may be those that tell what a bad index is. */
static bool is_audited(const problem *p) {
  bool has_optional_inputs = false, has_all_outputs = true;
  for (int slot = 0; slot < p->suite->arg_count; slot++) {
    const suite_slot *spec = &p->suite->slots[slot];
    has_optional_inputs |= spec->kind == IS_TENSOR && spec->optional && !spec->output;
    has_all_outputs &= !spec->output || p->arrays[slot].given;
  }
  return !has_optional_inputs || has_all_outputs;
}

reference_faults reference_run(problem *p) {
  const suite_table *suite = p->suite;
  ref_state s = {.problem = p};
  for (int size = 0; size < suite->size_count; size++) s.extent[size] = shape_count(&p->sizes[size]);
  for (int slot = 0; slot < suite->slot_count; slot++)
    for (int i = 0; i < suite->slots[slot].dim_count; i++)
      s.dim_extents[slot][i] = dim_extent(suite->slots[slot].dims[i], p->sizes);
  int use_count = 0;
  for (int i = 0; i < suite->line_count; i++) use_count += suite->lines[i].use_count;
  bool **counted = must_have(calloc((size_t)use_count + 1, sizeof *counted));
  reference_faults faults = {0};
  for (const suite_line *line = suite->lines; line < suite->lines + suite->line_count; line++) {
    for (int i = 0; i < line->use_count && is_audited(p); i++)
      audit(&s, &line->uses[i], &counted[line->uses[i].expression], &faults);
    s.bad_elements[line->target] = must_have(calloc((size_t)p->arrays[line->target].count + 1, sizeof(bool)));
    if (p->arrays[line->target].given) run_line(&s, line);
  }
  for (int i = 0; i < use_count; i++) free(counted[i]);
  free(counted);
  for (int slot = 0; slot < suite->slot_count; slot++) free(s.bad_elements[slot]);
  return faults;
}

/* ---- The Python reference's cases ---- */

/* A few last bits of exp or log can grow in later steps, and can tip the rounding at the store. */
static bool is_close(const problem *p, ixs_dtype dtype, uint64_t got_bits, uint64_t wanted_bits) {
  if (!p->suite->approximate || !element_is_float(dtype)) return false;
  const double got = element_real(dtype, got_bits), wanted = element_real(dtype, wanted_bits);
  const double computing = ldexp(256, -element_formats[p->real].mantissa) * fmax(1, fabs(wanted));
  const double storing = ldexp(fabs(wanted), -element_formats[dtype].mantissa) + element_real(dtype, 1);
  return isfinite(wanted) && fabs(got - wanted) <= computing + storing;
}

bool reference_check_case(const suite_table *suite, const suite_types *types, const suite_case *c,
                          test_report *report) {
  problem p;
  problem_open_case(&p, suite, types, c);
  reference_run(&p);
  bool agrees = true;
  for (int slot = 0; slot < suite->arg_count; slot++) {
    const problem_array *array = &p.arrays[slot];
    const uint64_t *wanted = c->arrays[slot].wanted;
    for (int64_t i = 0; agrees && wanted && i < array->count; i++)
      if (array->bits[i] != wanted[i] && !is_close(&p, array->dtype, array->bits[i], wanted[i]))
        agrees =
            report_failure(report,
                           "%s: element %" PRId64 " of %s is %.17g (0x%" PRIx64 ") by the C reference, "
                           "but %.17g (0x%" PRIx64 ") in Python",
                           c->name, i, suite->slots[slot].name, element_real(array->dtype, array->bits[i]),
                           array->bits[i], element_real(array->dtype, wanted[i]), wanted[i]);
  }
  problem_close(&p);
  return agrees;
}
