#include "call.h"

#include "device.h"
#include "element.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 256 };

void *args_field(call_args *args, const ixs_op *op, int number) {
  return (char *)args + ixs_op_arg(op, number)->offset;
}

void args_set_scalar(call_args *args, const ixs_op *op, int number, const problem_array *array) {
  if (!array->given) return;
  if (ixs_op_arg(op, number)->kind == IXS_ARG_SCALAR)
    memcpy(args_field(args, op, number), &array->scalar, sizeof array->scalar);
  else
    memcpy(args_field(args, op, number), array->bits, (size_t)element_size(array->dtype));
}

static void place_tensor(call *c, int slot) {
  const scenario *s = c->scenario;
  const problem_array *array = &c->problem->arrays[slot];
  const suite_slot *spec = &c->problem->suite->slots[slot];
  rng *random = &c->subject->random;
  buffer *b = &c->buffers[slot];
  *b = buffer_of_array(c->ctx.device, array, s->layouts[slot], s->shifted & BIT(slot), c->guard, random);
  buffer_upload(b);
  ixs_tensor view = buffer_view(b, array);
  if (rng_one_in(random, 2)) view.capacity = b->reach;
  if (spec->takes_u8 && slot != s->overwritten && rng_one_in(random, 3)) view.dtype = IXS_U8;
  if (s->far & BIT(slot)) c->far = far_spread(c->ctx.device, &view);
  *(ixs_tensor *)args_field(&c->args, c->subject->op, slot) = view;
}

static int64_t integer_argument(const problem *p, const suite_slot *spec, rng *random) {
  if (spec->kind == IS_SIZE) {
    const bool may_lack = p->suite->sizes[spec->bound.size].in_tensors;
    return may_lack && rng_one_in(random, 2) ? 0 : dim_extent(spec->bound, p->sizes);
  }
  const int position = slot_rank(&p->suite->slots[spec->partner], spec->partner_dim, p->sizes);
  return rng_one_in(random, 2) ? position - p->arrays[spec->partner].full.rank : position;
}

/* Replaces the library's own. */
static bool is_as_if_large;
bool ixsi_treats_all_as_large(void) {
  return is_as_if_large;
}

/* In one thread, since waking real ones for every small trial would take far longer than the trials. */
static void run_tasks_in_turn(void *pool, int32_t count, ixs_task *task, void *data) {
  (void)pool;
  while (count--) task(data, count);
}

void call_open(call *c, subject *t, problem *p, const scenario *s, ixs_device device) {
  const suite_table *suite = p->suite;
  *c = (call){.subject = t, .problem = p, .scenario = s};
  is_as_if_large = s->as_if_large;
  c->guard = t->tight || rng_one_in(&t->random, 4) ? 0 : GUARD_BYTES;
  c->ctx = (ixs_context){.device = device,
                         .stream = device_stream(device),
                         .arch = s->route == ROUTE_CELL ? NULL : t->cell->arch,
                         .threads = s->threads,
                         .parallel_for = s->as_if_large ? run_tasks_in_turn : NULL,
                         .wrap_negative = p->wrap_negative,
                         .no_workspace = s->route == ROUTE_NO_WORKSPACE,
                         .allow_atomics = s->allows_atomics};
  for (int slot = 0; slot < suite->arg_count; slot++) {
    switch (suite->slots[slot].kind) {
    case IS_TENSOR:
      if (p->arrays[slot].given && slot != s->overwriter) place_tensor(c, slot);
      break;
    case IS_SCALAR: args_set_scalar(&c->args, t->op, slot, &p->arrays[slot]); break;
    default: {
      const int64_t value = integer_argument(p, &suite->slots[slot], &t->random);
      memcpy(args_field(&c->args, t->op, slot), &value, sizeof value);
    }
    }
  }
  if (s->overwriter != NO_SLOT)
    memcpy(args_field(&c->args, t->op, s->overwriter), args_field(&c->args, t->op, s->overwritten),
           sizeof(ixs_tensor));
  if (suite->accumulates) memcpy(args_field(&c->args, t->op, suite->arg_count), &p->accumulate, sizeof(bool));
  if (s->counts_faults) {
    c->faults = buffer_of_bytes(device, sizeof(ixs_faults), 0, c->guard, &t->random);
    memset(c->faults.wanted + c->faults.origin, 0, sizeof(ixs_faults));
    buffer_upload(&c->faults);
    c->ctx.faults = buffer_data(&c->faults);
  }
}

void call_close(call *c) {
  is_as_if_large = false;
  for (int slot = 0; slot < MAX_SLOTS; slot++) buffer_free(&c->buffers[slot]);
  buffer_free(&c->workspace);
  buffer_free(&c->faults);
}

ixs_status call_plan(const call *c, ixs_plan *plan) {
  const subject *t = c->subject;
  call_args args = c->args;
  ixs_context ctx = c->ctx;
  ctx.arch = t->cell->arch;
  /* With neither data nor strides, ids would not count as expanded, and another variant might run. */
  for (int slot = 0; slot < t->suite->arg_count && !c->scenario->forced; slot++)
    if (t->suite->slots[slot].kind == IS_TENSOR) ((ixs_tensor *)args_field(&args, t->op, slot))->data = NULL;
  return ixs_op_plan_with(t->op, &ctx, &args, c->scenario->forced, 0, plan);
}

void call_lend_workspace(call *c, size_t size) {
  static const size_t shifts[] = {0, 0, 1, 4, 8, 255};
  if (!size) return;
  rng *random = &c->subject->random;
  c->workspace = buffer_of_bytes(c->ctx.device, size, RNG_PICK(random, shifts), c->guard, random);
  buffer_upload(&c->workspace);
  c->ctx.workspace = buffer_data(&c->workspace);
  c->ctx.workspace_size = size;
}

void call_want(call *c, int slot) {
  const scenario *s = c->scenario;
  buffer_want(&c->buffers[slot == s->overwriter ? s->overwritten : slot], &c->problem->arrays[slot]);
}

/* Zeros are in order, and ids that count down are not. So the first replay takes the other path. */
static void upload_other_ids(const call *c, int slot) {
  const buffer *b = &c->buffers[slot];
  problem_array array = c->problem->arrays[slot];
  array.bits = must_have(calloc((size_t)array.count + 1, sizeof *array.bits));
  for (int64_t i = 0; c->scenario->order == ORDER_SORTED && i < array.count; i++)
    array.bits[i] = (uint64_t)(array.count - i) % 7;
  buffer other = *b;
  other.wanted = must_have(calloc(b->size + 1, 1));
  buffer_want(&other, &array);
  buffer_upload(&other);
  free(other.wanted);
  free(array.bits);
}

void call_replay(call *c, void *graph) {
  const suite_table *suite = c->problem->suite;
  for (int slot = 0; slot < suite->arg_count; slot++)
    if (suite->slots[slot].sorted) upload_other_ids(c, slot);
  device_launch_graph(graph);
  for (int slot = 0; slot < suite->arg_count; slot++) buffer_upload(&c->buffers[slot]);
  buffer_upload(&c->faults);
  device_launch_graph(graph);
}

bool call_check_buffers(call *c) {
  const suite_table *suite = c->problem->suite;
  test_report *report = c->subject->report;
  const char *error = device_wait(c->ctx.device);
  if (error) return report_failure(report, "the GPU reports: %s", error);
  far_bring_back(&c->far);
  for (int slot = 0; slot < suite->arg_count; slot++) {
    const int owner = slot == c->scenario->overwritten ? c->scenario->overwriter : slot;
    if (!buffer_check_array(&c->buffers[slot], &c->problem->arrays[slot], suite->slots[owner].name, report))
      return false;
  }
  return buffer_check_bytes(&c->workspace, true, "the workspace", report);
}

bool call_expect(const call *c, const char *function, ixs_status got, ixs_status wanted) {
  return got == wanted ||
         report_failure(c->subject->report, "%s answered %s, not %s: %s", function, ixs_status_name(got),
                        ixs_status_name(wanted), got == IXS_OK ? "nothing was refused" : ixs_last_error());
}

static void describe_list(test_report *report, const char *title, const int64_t *values, int count) {
  report_add(report, " %s [", title);
  for (int i = 0; i < count && i < IXS_MAX_RANK; i++)
    report_add(report, "%s%" PRId64, i ? ", " : "", values[i]);
  report_add(report, "]");
}

static void describe_tensor(const ixs_tensor *view, const problem_array *array, test_report *report) {
  enum { SHOWN_VALUES = 12 };
  const char *dtype = ixs_dtype_name(view->dtype);
  report_add(report, "%s", dtype ? dtype : "no dtype");
  describe_list(report, "shape", view->shape, view->rank);
  describe_list(report, "strides", view->strides, view->rank);
  report_add(report, " data %p capacity %zu:", view->data, view->capacity);
  for (int64_t i = 0; i < array->count && i < SHOWN_VALUES; i++)
    report_add(report, " %g", element_real(array->dtype, array->bits[i]));
  if (array->count > SHOWN_VALUES) report_add(report, " ...");
}

void call_describe(call *c) {
  static const char *const routes[] = {"the cell's function", "ixs_op_call", "a plan", "no_workspace"};
  const suite_table *suite = c->problem->suite;
  const scenario *s = c->scenario;
  test_report *report = c->subject->report;
  report_add(report, "\n  scenario: %s\n  through %s, threads %d, workspace %p (%zu bytes)%s%s%s%s%s%s",
             s->name, routes[s->route], s->threads, c->ctx.workspace, c->ctx.workspace_size,
             c->ctx.wrap_negative ? ", wrap_negative" : "", c->problem->accumulate ? ", accumulate" : "",
             c->ctx.faults ? ", a fault record" : "", s->flushes_to_zero ? ", flush-to-zero" : "",
             s->as_if_large ? ", as if large" : "", s->in_graph ? ", in a graph" : "");
  for (int slot = 0; slot < suite->arg_count; slot++) {
    const problem_array *array = &c->problem->arrays[slot];
    const void *field = args_field(&c->args, c->subject->op, slot);
    const slot_kind kind = suite->slots[slot].kind;
    report_add(report, "\n  %s: ", suite->slots[slot].name);
    if (!array->given)
      report_add(report, "left out");
    else if (kind == IS_TENSOR)
      describe_tensor(field, array, report);
    else if (kind == IS_SCALAR)
      report_add(report, "%.17g", element_real(array->dtype, array->bits[0]));
    else
      report_add(report, "%" PRId64, *(const int64_t *)field);
  }
}
