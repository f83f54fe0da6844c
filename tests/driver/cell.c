#include "cell.h"

#include "device.h"
#include "draw.h"
#include "gradient.h"
#include "refusals.h"
#include "scenarios.h"
#include "variants.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool find_cell(subject *t, const char *name) {
  for (int i = 0; i < t->suite->cell_count; i++)
    if (!strcmp(t->suite->cells[i].name, name)) t->types = t->suite->cells[i].types;
  for (int i = 0; i < t->op->cell_count; i++)
    if (!strcmp(ixs_op_cell(t->op, i)->name, name)) t->cell = ixs_op_cell(t->op, i);
  if (t->types && t->cell) return true;
  report_failure(t->report, "the registry has no cell %s", name);
  return false;
}

/* Arguments are filled in at the registry's offsets, so it must list what the spec does. */
static bool check_registry(const subject *t) {
  const suite_table *suite = t->suite;
  if (t->op->arg_count != suite->arg_count + suite->accumulates || t->op->cell_count != suite->cell_count ||
      t->op->args_size > sizeof(call_args))
    return report_failure(t->report, "the registry lists %d arguments and %d cells, unlike the spec",
                          t->op->arg_count, t->op->cell_count);
  for (int slot = 0; slot < suite->arg_count; slot++) {
    const suite_slot *spec = &suite->slots[slot];
    const ixs_arg *arg = ixs_op_arg(t->op, slot);
    const uint32_t flags = spec->output * IXS_ARG_OUTPUT | spec->optional * IXS_ARG_OPTIONAL |
                           spec->broadcast * IXS_ARG_BROADCAST | spec->sorted * IXS_ARG_SORTED |
                           spec->accumulable * IXS_ARG_ACCUMULABLE;
    const ixs_dtype dtype = arg->type_variable < 0 ? arg->dtype : t->cell->types[arg->type_variable];
    const ixs_dtype wanted = t->types->packed[slot] ? t->types->packed[slot]->dtype : t->types->dtypes[slot];
    const bool is_tensor = spec->kind == IS_TENSOR;
    if (strcmp(arg->name, spec->name) != 0 || is_tensor != (arg->kind == IXS_ARG_TENSOR) ||
        (is_tensor && (arg->flags & ~(uint32_t)(IXS_ARG_INOUT | IXS_ARG_UPDATED | IXS_ARG_ADDED_TO |
                                                IXS_ARG_PACKED | IXS_ARG_DIFFERENTIABLE)) != flags) ||
        (wanted && dtype != wanted))
      return report_failure(t->report, "the registry describes '%s' unlike the spec", spec->name);
  }
  return true;
}

/* A sound call. With no GPU it points at host memory, which the library must not get as far as using. */
static ixs_status probe(subject *t, hardware_state hardware) {
  scenario s = scenario_plain(t->suite);
  problem p;
  call c;
  draw_problem(&p, t->suite, t->types, &s, &t->random);
  call_open(&c, t, &p, &s, hardware == HARDWARE_NO_GPU ? IXS_CPU : t->cell->device);
  c.ctx.device = t->cell->device;
  const ixs_status status = t->cell->call(&c.ctx, &c.args);
  call_close(&c);
  problem_close(&p);
  return status;
}

static bool has_usable_gpu(const ixs_op *op) {
  for (int i = 0; i < op->cell_count; i++)
    if (ixs_op_cell(op, i)->device == IXS_CUDA && device_hardware(op, ixs_op_cell(op, i)) == HARDWARE_PRESENT)
      return true;
  return false;
}

/* Where the hardware is known to be there, no answer of the library leads to a skip. */
static bool can_run(subject t) {
  const hardware_state hardware = device_hardware(t.op, t.cell);
  if (hardware == HARDWARE_PRESENT) return true;
  const ixs_status status = probe(&t, hardware);
  if (status != IXS_UNSUPPORTED && status != IXS_NO_DEVICE)
    return hardware == HARDWARE_UNCERTAIN ||
           report_failure(t.report, "the hardware is missing, yet the cell answers %s",
                          ixs_status_name(status));
  const char *required = getenv("IXS_TEST_REQUIRE_GPU");
  if (t.cell->device == IXS_CUDA && required && !strcmp(required, "1") && !has_usable_gpu(t.op))
    return report_failure(t.report, "IXS_TEST_REQUIRE_GPU is set: %s", ixs_last_error());
  return report_skip(t.report, "%s", ixs_last_error());
}

static rng rng_for(const suite_table *suite, const char *name) {
  const char *seed = getenv("IXS_TEST_SEED");
  rng random = {0};
  rng_stir(&random, suite->name);
  rng_stir(&random, name);
  rng_stir(&random, seed ? seed : "");
  return random;
}

test_report run_random_calls(const suite_table *suite, const char *name, bool tight, long calls) {
  test_report report = {TEST_PASSED, ""};
  subject t = {.suite = suite, .op = ixs_op_find(suite->name), .tight = tight, .report = &report};
  if (!t.op) report_failure(&report, "the registry has no op %s", suite->name);
  if (!t.op || !find_cell(&t, name) || !can_run(t)) return report;
  char types[256];
  snprintf(types, sizeof types, "%.*s", (int)(strlen(name) - strlen(t.cell->arch)), name);
  t.random = rng_for(suite, types);
  run_random_scenarios(&t, calls);
  return report;
}

static void test_cell(subject *t) {
  if (can_run(*t)) {
    if (run_all_scenarios(t) && try_every_variant(t, true)) check_refusals(t);
    return;
  }
  if (t->report->outcome == TEST_FAILED || !variants_are_required()) return;
  const test_report skip = *t->report;
  *t->report = (test_report){TEST_PASSED, ""};
  if (try_every_variant(t, false)) *t->report = skip;
}

test_report run_cell_test(const suite_table *suite, const char *name, bool tight) {
  test_report report = {TEST_PASSED, ""};
  subject t = {.suite = suite,
               .op = ixs_op_find(suite->name),
               .tight = tight,
               .random = rng_for(suite, name),
               .report = &report};
  if (!t.op)
    report_failure(&report, "the registry has no op %s", suite->name);
  else if (!strcmp(name, GRADIENT_TEST))
    check_gradient(suite, t.random, &report);
  else if (find_cell(&t, name) && check_registry(&t))
    test_cell(&t);
  return report;
}
