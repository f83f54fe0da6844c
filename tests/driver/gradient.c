/* The loss is the sum of grad_y * y over the forward op's outputs, so each grad_x should be its slope. */
#include "gradient.h"

#include "call.h"
#include "draw.h"
#include "element.h"
#include "packed.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 12, MAX_ELEMENTS = 100 };
static const double STEP = 0x1p-20, TOLERANCE = 1e-6;
static const char OLD[] = "old_";

/* One argument of the backward op. */
typedef struct {
  int forward; /* The forward op's argument that it is, or is the gradient of; or NO_SLOT. */
  bool is_gradient;
  bool is_old;    /* It has what the forward op's inout tensor held before. */
  double *values; /* Of a gradient. */
} pairing;

typedef struct {
  const suite_table *backward;
  const ixs_op *op;
  pairing pairs[MAX_SLOTS];
  call forward;
  int64_t slopes; /* How many that were not 0 have been compared. */
} experiment;

static int find_argument(const suite_table *suite, const char *name) {
  for (int slot = 0; slot < suite->arg_count; slot++)
    if (!strcmp(suite->slots[slot].name, name)) return slot;
  return NO_SLOT;
}

static bool pair_arguments(experiment *e, const suite_table *forward, test_report *report) {
  for (int slot = 0; slot < e->backward->arg_count; slot++) {
    const suite_slot *spec = &e->backward->slots[slot];
    pairing *pair = &e->pairs[slot];
    const char *owner = ixs_op_arg(e->op, slot)->gradient_of;
    pair->is_gradient = owner != NULL;
    pair->forward = find_argument(forward, owner ? owner : spec->name);
    pair->is_old = pair->forward == NO_SLOT && !strncmp(spec->name, OLD, strlen(OLD));
    if (pair->is_old) pair->forward = find_argument(forward, spec->name + strlen(OLD));
    const bool may_lack = spec->kind == IS_SIZE || spec->optional || spec->fallback.kind;
    if (pair->forward == NO_SLOT && !may_lack)
      return report_failure(report, "'%s' pairs with no argument of %s", spec->name, forward->name);
  }
  return true;
}

/* Whether the backward op has a cell for these types of the forward op, in which every gradient is f64. */
static bool has_matching_cell(const experiment *e, const suite_types *forward) {
  for (int i = 0; i < e->backward->cell_count; i++) {
    const ixs_dtype *dtypes = e->backward->cells[i].types->dtypes;
    bool matches = true;
    for (int slot = 0; slot < e->backward->arg_count; slot++) {
      const pairing *pair = &e->pairs[slot];
      if (pair->forward == NO_SLOT) continue;
      matches &=
          dtypes[slot] == forward->dtypes[pair->forward] && (!pair->is_gradient || dtypes[slot] == IXS_F64);
    }
    if (matches) return true;
  }
  return false;
}

/* Each run starts from the old contents of the outputs. */
static bool run_forward(experiment *e) {
  call *c = &e->forward;
  for (int slot = 0; slot < c->problem->suite->arg_count; slot++) {
    const problem_array *array = &c->problem->arrays[slot];
    if (c->problem->suite->slots[slot].kind == IS_SCALAR)
      args_set_scalar(&c->args, c->subject->op, slot, array);
    if (!c->buffers[slot].memory) continue;
    buffer_want(&c->buffers[slot], array);
    buffer_upload(&c->buffers[slot]);
  }
  return call_expect(c, "the forward op", ixs_op_call(c->subject->op, &c->ctx, &c->args), IXS_OK);
}

static bool run_backward(experiment *e, rng *random) {
  call *c = &e->forward;
  call_args args = {0};
  buffer olds[MAX_SLOTS] = {0};
  for (int slot = 0; slot < e->backward->arg_count; slot++) {
    pairing *pair = &e->pairs[slot];
    if (pair->forward == NO_SLOT) continue;
    const problem_array *array = &c->problem->arrays[pair->forward];
    const slot_kind kind = e->backward->slots[slot].kind;
    void *field = args_field(&args, e->op, slot);
    if (pair->is_gradient) {
      pair->values = must_have(calloc((size_t)array->count + 1, sizeof *pair->values));
      for (int64_t i = 0; i < array->count && !e->backward->slots[slot].output; i++)
        pair->values[i] = 2 * rng_fraction(random) - 1;
      *(ixs_tensor *)field = ixs_dense(pair->values, IXS_F64, array->full.rank, array->full.extents);
    } else if (pair->is_old) {
      olds[slot] = buffer_of_array(IXS_CPU, array, LAYOUT_DENSE, false, 0, random);
      buffer_upload(&olds[slot]);
      *(ixs_tensor *)field = buffer_view(&olds[slot], array);
    } else if (kind == IS_SCALAR) {
      args_set_scalar(&args, e->op, slot, array);
    } else {
      memcpy(field, args_field(&c->args, c->subject->op, pair->forward),
             kind == IS_TENSOR ? sizeof(ixs_tensor) : sizeof(int64_t));
    }
  }
  const ixs_status status = ixs_op_call(e->op, &c->ctx, &args);
  for (int slot = 0; slot < e->backward->arg_count; slot++) buffer_free(&olds[slot]);
  return call_expect(c, "the backward op", status, IXS_OK);
}

/* With one element of the forward op's arguments moved by `step`. */
static bool measure_loss(experiment *e, int moved, int64_t element, double step, double *loss) {
  problem *p = e->forward.problem;
  problem_array *array = &p->arrays[moved];
  const uint64_t old = array->bits[element];
  array->bits[element] = element_round(IXS_F64, element_real(IXS_F64, old) + step);
  array->scalar = ixs_scalar_bits(array->bits[element]);
  const bool ran = run_forward(e);
  array->bits[element] = old;
  array->scalar = ixs_scalar_bits(old);
  *loss = 0;
  for (int slot = 0; slot < e->backward->arg_count; slot++) {
    const pairing *pair = &e->pairs[slot];
    if (!pair->values || e->backward->slots[slot].output) continue;
    const double *results = buffer_data(&e->forward.buffers[pair->forward]);
    for (int64_t i = 0; i < p->arrays[pair->forward].count; i++) *loss += pair->values[i] * results[i];
  }
  return ran;
}

static bool compare_slopes(experiment *e, int slot) {
  const pairing *pair = &e->pairs[slot];
  for (int64_t i = 0; i < e->forward.problem->arrays[pair->forward].count; i++) {
    double above, middle, below;
    if (!measure_loss(e, pair->forward, i, STEP, &above) || !measure_loss(e, pair->forward, i, 0, &middle) ||
        !measure_loss(e, pair->forward, i, -STEP, &below))
      return false;
    const double slope = (above - below) / (2 * STEP), allowed = TOLERANCE * (1 + fabs(slope) + fabs(middle));
    /* At a kink, such as a tie for a maximum, the two sides differ and there is no slope to compare. */
    if (!(fabs(above - 2 * middle + below) / STEP <= 100 * allowed)) continue;
    /* The chain rule gives no number for the likes of sqrt(0 * x). */
    if (e->backward->is_derived && isnan(pair->values[i])) continue;
    if (!(fabs(pair->values[i] - slope) <= allowed))
      return report_failure(e->forward.subject->report,
                            "element %" PRId64 " of %s is %.12g, but finite differences give %.12g", i,
                            e->backward->slots[slot].name, pair->values[i], slope);
    e->slopes += slope != 0;
  }
  return true;
}

static bool run_round(experiment *e, subject *t, int round) {
  scenario s = scenario_random(t->suite, &t->random);
  snprintf(s.name, sizeof s.name, "round %d of the gradient test; these are the forward op's arguments",
           round);
  s.values = VALUES_SMOOTH;
  s.route = ROUTE_CELL;
  s.all_given = true;
  s.accumulate = s.counts_faults = false;
  scenario_shrink(&s, t->suite, 0, MAX_ELEMENTS);
  problem p;
  draw_problem(&p, t->suite, t->types, &s, &t->random);
  call_open(&e->forward, t, &p, &s, IXS_CPU);
  bool passed = run_forward(e) && run_backward(e, &t->random);
  for (int slot = 0; passed && slot < e->backward->arg_count; slot++)
    if (e->pairs[slot].values && e->backward->slots[slot].output) passed = compare_slopes(e, slot);
  if (!passed) call_describe(&e->forward);
  for (int slot = 0; slot < e->backward->arg_count; slot++) {
    free(e->pairs[slot].values);
    e->pairs[slot].values = NULL;
  }
  call_close(&e->forward);
  problem_close(&p);
  return passed;
}

bool check_gradient(const suite_table *backward, rng random, test_report *report) {
  experiment e = {.backward = backward, .op = ixs_op_find(backward->name)};
  subject t = {.suite = suite_find(backward->gradient_of), .op = ixs_op_find(backward->gradient_of)};
  t.random = random;
  t.report = report;
  if (!t.suite || !t.op) return report_skip(report, "%s is not in this build", backward->gradient_of);
  if (t.suite->rounds) return report_skip(report, "%s rounds, so it has no slope to measure", t.suite->name);
  if (!pair_arguments(&e, t.suite, report)) return false;
  for (int i = 0; i < t.suite->cell_count; i++)
    if (!has_packed(t.suite->cells[i].types) && has_matching_cell(&e, t.suite->cells[i].types))
      t.types = t.suite->cells[i].types;
  if (!t.types) return report_skip(report, "this build has no f64 cells that both ops share");
  for (int round = 1; round <= ROUNDS; round++)
    if (!run_round(&e, &t, round)) return false;
  /* A gradient op may test its inputs for ties, which random ones do not have. */
  if (!e.slopes && t.suite->gradient_of) return report_skip(report, "no slope differed from 0");
  return e.slopes || report_failure(report, "no output named grad_<argument> had a slope to compare");
}
