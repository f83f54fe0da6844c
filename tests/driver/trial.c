#include "trial.h"

#include "device.h"
#include "draw.h"
#include "element.h"
#include "order.h"
#include "reference.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
enum { FLUSH_MODES = 0x8040 }; /* Flush-to-zero and denormals-are-zero, as -ffast-math sets them. */
static unsigned flush_modes(void) {
  return _mm_getcsr() & FLUSH_MODES;
}
static void set_flush_modes(unsigned modes) {
  _mm_setcsr((_mm_getcsr() & ~(unsigned)FLUSH_MODES) | modes);
}
#else
enum { FLUSH_MODES = 0 };
static unsigned flush_modes(void) {
  return 0;
}
static void set_flush_modes(unsigned modes) {
  (void)modes;
}
#endif

/* ---- What the library may decline ---- */

static bool can_merge(const int64_t *extents, const int64_t *strides, int rank) {
  int inner = -1;
  for (int axis = rank - 1; axis >= 0; axis--) {
    if (extents[axis] == 1) continue;
    if (inner >= 0 && strides[axis] != strides[inner] * extents[inner]) return false;
    inner = axis;
  }
  return true;
}

static bool may_decline(const call *c) {
  const problem *p = c->problem;
  if (c->ctx.no_workspace && (!p->suite->needs_no_workspace || order_needs_workspace(c))) return true;
  for (int slot = 0; slot < p->suite->arg_count; slot++) {
    const suite_slot *spec = &p->suite->slots[slot];
    const buffer *b = &c->buffers[slot == c->scenario->overwriter ? c->scenario->overwritten : slot];
    for (int i = 0; i < spec->dim_count && p->arrays[slot].given; i++) {
      const int size = spec->dims[i].size;
      if (size != NO_SIZE && p->suite->sizes[size].reduced &&
          !can_merge(p->sizes[size].extents, b->strides + slot_rank(spec, i, p->sizes), p->sizes[size].rank))
        return true;
    }
  }
  return false;
}

/* ---- The ways in ---- */

/* Such a call may not tell all its types, and any cell that agrees with the rest will do. */
static bool lacks_an_input(const problem *p) {
  for (int slot = 0; slot < p->suite->arg_count; slot++) {
    const suite_slot *spec = &p->suite->slots[slot];
    if (spec->kind == IS_TENSOR && !spec->output && !p->arrays[slot].given) return true;
  }
  return false;
}

static bool check_plan(const call *c, const ixs_plan *plan) {
  const subject *t = c->subject;
  const ixs_sku *sku = ixs_plan_sku(plan);
  const ixs_precision *precision = ixs_plan_precision(plan);
  char name[256];
  snprintf(name, sizeof name, "%s_%s%s", t->op->name, t->cell->name, c->ctx.allow_atomics ? "_atomic" : "");
  if (!sku || strcmp(sku->arch, t->cell->arch) != 0 ||
      (strcmp(sku->name, name) != 0 && !lacks_an_input(c->problem)))
    return report_failure(t->report, "the plan's SKU is %s, not %s", sku ? sku->name : "NULL", name);
  if (!precision || precision->deterministic == c->ctx.allow_atomics ||
      precision->bit_stable == c->ctx.allow_atomics)
    return report_failure(t->report, "the plan must promise the same bits everywhere, unless it has atomics");
  return !c->ctx.no_workspace || !ixs_plan_workspace_size(plan) ||
         report_failure(t->report, "a plan made with no_workspace asks for a workspace");
}

static bool launches_forced(const call *c, const ixs_plan *plan) {
  const ixs_variants forced = c->scenario->forced;
  ixs_variants launched = 0;
  return call_expect(c, "ixs_op_variants",
                     ixs_op_variants(c->subject->op, plan, &c->ctx, &c->args, &launched), IXS_OK) &&
         ((launched & forced) == forced ||
          report_failure(c->subject->report, "the plan would not launch what was forced"));
}

/* False if the test has failed. Else `status` is the answer of `function`, the last one called. */
static bool enter(call *c, const char **function, ixs_status *status) {
  const subject *t = c->subject;
  const call_route route = c->scenario->forced ? ROUTE_PLANNED : c->scenario->route;
  ixs_plan plan;
  if (route != ROUTE_CELL) {
    *function = "plan";
    *status = call_plan(c, &plan);
    if (*status != IXS_OK) return true;
    if (!check_plan(c, &plan) || (c->scenario->forced && !launches_forced(c, &plan))) return false;
    call_lend_workspace(c, ixs_plan_workspace_size(&plan));
  }
  if (route == ROUTE_PLANNED) {
    *function = "can_implement";
    *status = ixs_op_can_implement(t->op, &plan, &c->ctx, &c->args);
    if (*status != IXS_OK) return true;
  }
  const unsigned usual = flush_modes(), modes = c->scenario->flushes_to_zero ? FLUSH_MODES : usual;
  const bool in_graph = c->scenario->in_graph && c->ctx.device == IXS_CUDA;
  if (in_graph) device_begin_graph();
  set_flush_modes(modes);
  *function = "the call";
  *status = route == ROUTE_CELL      ? t->cell->call(&c->ctx, &c->args)
            : route == ROUTE_PLANNED ? ixs_op_run(t->op, &plan, &c->ctx, &c->args)
                                     : ixs_op_call(t->op, &c->ctx, &c->args);
  const bool is_restored = flush_modes() == modes;
  set_flush_modes(usual);
  if (in_graph) {
    void *graph = device_end_graph();
    call_replay(c, graph);
    device_free_graph(graph);
  }
  return is_restored || report_failure(t->report, "the call changed the caller's flush-to-zero mode");
}

/* ---- Checks ---- */

static bool check_faults(call *c, const reference_faults *wanted) {
  test_report *report = c->subject->report;
  ixs_faults got;
  device_copy(c->ctx.device, &got, c->ctx.faults, sizeof got);
  bool has_lowest = !wanted->tie_count;
  for (int i = 0; i < wanted->tie_count; i++)
    has_lowest |= got.position == wanted->position && got.value == wanted->ties[i].value &&
                  got.bound == wanted->ties[i].bound;
  if (got.negative != wanted->negative || got.too_large != wanted->too_large || !has_lowest) {
#define FAULTS                                                                                               \
  "%" PRIu64 " negative, %" PRIu64 " too large, position %" PRId64 ", value %" PRId64 ", bound %" PRId64
    return report_failure(report, "the fault record has " FAULTS "; wanted " FAULTS, got.negative,
                          got.too_large, got.position, got.value, got.bound, wanted->negative,
                          wanted->too_large, wanted->position, wanted->ties[0].value, wanted->ties[0].bound);
#undef FAULTS
  }
  const ixs_status status = ixs_faults_check(&c->ctx);
  return call_expect(c, "ixs_faults_check", status, wanted->tie_count ? IXS_BAD_INDEX : IXS_OK) &&
         buffer_check_bytes(&c->faults, false, "the fault record, after ixs_faults_check,", report);
}

static bool check_finite(const problem *p, test_report *report) {
  for (int slot = 0; slot < p->suite->arg_count; slot++) {
    const problem_array *array = &p->arrays[slot];
    for (int64_t i = 0; p->suite->slots[slot].output && i < array->count; i++)
      if (!isfinite(element_real(array->dtype, array->bits[i])))
        return report_failure(report, "the spec says 'finite', but element %" PRId64 " of %s is %g", i,
                              p->suite->slots[slot].name, element_real(array->dtype, array->bits[i]));
  }
  return true;
}

/* Atomics give another NaN, and flush what is subnormal in f32. */
static bool suits_atomics(const problem *p) {
  for (int slot = 0; slot < p->suite->arg_count; slot++) {
    const problem_array *array = &p->arrays[slot];
    for (int64_t i = 0; p->suite->slots[slot].output && i < array->count; i++) {
      const double size = fabs(element_real(array->dtype, array->bits[i]));
      if (size != 0 && !(size >= FLT_MIN)) return false;
    }
  }
  return true;
}

static bool check_out_of_order(call *c, const char *function, ixs_status status, int64_t position) {
  test_report *report = c->subject->report;
  if (c->ctx.device == IXS_CPU) {
    return call_expect(c, function, status, IXS_INVALID) && call_check_buffers(c) &&
           buffer_check_bytes(&c->faults, false, "the fault record", report);
  }
  order_want_poisoned(c);
  if (!call_expect(c, function, status, IXS_OK) || !call_check_buffers(c)) return false;
  if (!c->ctx.faults) return true;
  char words[64];
  snprintf(words, sizeof words, "at position %" PRId64 ":", position);
  return call_expect(c, "ixs_faults_check", ixs_faults_check(&c->ctx), IXS_BAD_INDEX) &&
         (strstr(ixs_last_error(), words) ||
          report_failure(report, "'%s' lacks '%s'", ixs_last_error(), words));
}

static bool check(call *c) {
  problem *p = c->problem;
  const scenario *s = c->scenario;
  const char *function;
  ixs_status status;
  if (!enter(c, &function, &status)) return false;
  if (status == IXS_UNSUPPORTED && may_decline(c)) return call_check_buffers(c);
  const int64_t out_of_order = order_first_fault(c);
  if (out_of_order >= 0) return check_out_of_order(c, function, status, out_of_order);
  if (!call_expect(c, function, status, IXS_OK)) return false;
  const reference_faults faults = reference_run(p);
  if (s->allows_atomics && !suits_atomics(p)) return true;
  c->subject->compared++;
  for (int slot = 0; slot < p->suite->arg_count; slot++)
    if (p->suite->slots[slot].output && p->arrays[slot].given) call_want(c, slot);
  return call_check_buffers(c) && (!c->ctx.faults || check_faults(c, &faults)) &&
         (s->values != VALUES_FINITE || check_finite(p, c->subject->report));
}

/* Closes the problem. */
static bool try_problem(subject *t, const scenario *s, problem *p) {
  call c;
  call_open(&c, t, p, s, t->cell->device);
  const bool passed = check(&c);
  if (!passed) call_describe(&c);
  call_close(&c);
  problem_close(p);
  return passed;
}

bool trial_drawn(subject *t, const scenario *s) {
  problem p;
  draw_problem(&p, t->suite, t->types, s, &t->random);
  return try_problem(t, s, &p);
}

bool trial_case(subject *t, const scenario *s, const suite_case *c) {
  problem p;
  problem_open_case(&p, t->suite, t->types, c);
  return try_problem(t, s, &p);
}
