#include "refusals.h"

#include "draw.h"
#include "element.h"
#include "packed.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* A sound call, whose arguments each check spoils and `refuses` restores. */
typedef struct {
  call call;
  call_args sound;
  ixs_plan plan;
  scenario scenario;
} bench;

/* Which entry points can see what is wrong. */
enum { BY_CELL = 1, BY_NAME = 2, BY_PLAN = 4, BY_CAN_IMPLEMENT = 8, BY_RUN = 16 };
enum { IN_SHAPES = BY_CELL | BY_NAME | BY_PLAN, IN_DATA = BY_CELL | BY_NAME | BY_CAN_IMPLEMENT | BY_RUN };

static ixs_tensor *tensor(bench *b, int slot) {
  return args_field(&b->call.args, b->call.subject->op, slot);
}

static bool is_word_character(char c) {
  return isalnum((unsigned char)c) || c == '_';
}

static bool has_word(const char *text, const char *word) {
  for (const char *at = strstr(text, word); at; at = strstr(at + 1, word))
    if ((at == text || !is_word_character(at[-1])) && !is_word_character(at[strlen(word)])) return true;
  return false;
}

static bool check_answer(const call *c, const char *function, ixs_status got, ixs_status wanted,
                         uint64_t concerned) {
  if (!call_expect(c, function, got, wanted)) return false;
  const suite_table *suite = c->subject->suite;
  const char *message = ixs_last_error();
  bool names_one = !concerned;
  for (int slot = 0; slot < suite->arg_count; slot++)
    names_one |= concerned & BIT(slot) && has_word(message, suite->slots[slot].name);
  return (names_one && strstr(message, suite->name)) ||
         report_failure(c->subject->report, "the message of %s lacks the op or the argument: %s", function,
                        message);
}

static bool refuses(bench *b, const char *what, unsigned ways, ixs_status wanted, uint64_t concerned) {
  call *c = &b->call;
  const ixs_op *op = c->subject->op;
  snprintf(b->scenario.name, sizeof b->scenario.name, "a refusal of %s", what);
  ixs_plan plan;
  bool passed = true;
  if (ways & BY_CELL)
    passed = check_answer(c, "the cell", c->subject->cell->call(&c->ctx, &c->args), wanted, concerned);
  if (passed && ways & BY_NAME)
    passed = check_answer(c, "ixs_op_call", ixs_op_call(op, &c->ctx, &c->args), wanted, concerned);
  if (passed && ways & BY_PLAN) passed = check_answer(c, "plan", call_plan(c, &plan), wanted, concerned);
  if (passed && ways & BY_CAN_IMPLEMENT)
    passed = check_answer(c, "can_implement", ixs_op_can_implement(op, &b->plan, &c->ctx, &c->args), wanted,
                          concerned);
  if (passed && ways & BY_RUN)
    passed = check_answer(c, "run", ixs_op_run(op, &b->plan, &c->ctx, &c->args), wanted, concerned);
  /* Reading a GPU's buffers is slow, so there it is done once, at the end. */
  if (!passed || (c->ctx.device == IXS_CPU && !call_check_buffers(c))) return false;
  c->args = b->sound;
  return true;
}

static bool shape_rules(bench *b) {
  const subject *t = b->call.subject;
  for (int i = 0; i < t->suite->refusal_count; i++) {
    const suite_refusal *refusal = &t->suite->refusals[i];
    if (t->suite->slots[refusal->slot].kind == IS_TENSOR) {
      ixs_tensor *view = tensor(b, refusal->slot);
      *view = ixs_dense(view->data, view->dtype, refusal->shape.rank, refusal->shape.extents);
    } else {
      memcpy(args_field(&b->call.args, t->op, refusal->slot), &refusal->integer, sizeof refusal->integer);
    }
    if (!refuses(b, "a shape, axis or size", IN_SHAPES, IXS_INVALID, refusal->concerned)) return false;
  }
  return true;
}

static bool malformed_views(bench *b, int slot) {
  ixs_tensor *view = tensor(b, slot);
  view->rank = IXS_MAX_RANK + 1;
  if (!refuses(b, "too high a rank", IN_SHAPES, IXS_INVALID, BIT(slot))) return false;
  view->rank = -1;
  if (!refuses(b, "a negative rank", IN_SHAPES, IXS_INVALID, BIT(slot))) return false;
  for (int axis = 0; axis < view->rank; axis++) {
    view->shape[axis] = -1;
    if (!refuses(b, "a negative extent", IN_SHAPES, IXS_INVALID, BIT(slot))) return false;
    if (view->shape[axis] < 3 || !view->data) continue;
    view->strides[axis] = INT64_MAX;
    view->capacity = 0;
    if (!refuses(b, "a reach beyond 64 bits", IN_DATA, IXS_INVALID, BIT(slot))) return false;
    if (!b->call.subject->suite->slots[slot].output) continue;
    view->strides[axis] = 0;
    if (!refuses(b, "an output stride of 0", IN_DATA, IXS_INVALID, BIT(slot))) return false;
  }
  return true;
}

static bool bad_pointers(bench *b, int slot) {
  ixs_tensor *view = tensor(b, slot);
  const size_t reach = b->call.buffers[slot].reach;
  if (!view->data) return true;
  view->data = NULL;
  if (!refuses(b, "NULL data", IN_DATA, IXS_INVALID, BIT(slot))) return false;
  for (int shift = 1; shift < array_alignment(&b->call.problem->arrays[slot]); shift *= 2) {
    view->data = (char *)view->data + shift;
    if (!refuses(b, "a misaligned pointer", IN_DATA, IXS_MISALIGNED, BIT(slot))) return false;
  }
  if (reach == 1) return true; /* A capacity of 0 means that it is unknown. */
  view->capacity = reach - 1;
  return refuses(b, "a capacity one byte short", IN_DATA, IXS_BUFFER_TOO_SMALL, BIT(slot));
}

static bool cut_blocks(bench *b, int slot) {
  const suite_packed *packed = b->call.problem->arrays[slot].packed;
  ixs_tensor *view = tensor(b, slot);
  if (!packed || packed->block == 1 || !view->data) return true;
  view->shape[view->rank - 1]--;
  if (!refuses(b, "a width that is not whole blocks", IN_SHAPES, IXS_INVALID, BIT(slot))) return false;
  for (int axis = 0; axis < view->rank; axis++) {
    if (view->shape[axis] < 2) continue;
    view->strides[axis]--;
    if (!refuses(b, "a stride that cuts blocks", IN_DATA, IXS_INVALID, BIT(slot))) return false;
  }
  return true;
}

static bool overlaps(bench *b, int output) {
  const suite_table *suite = b->call.subject->suite;
  const buffer *buffers = b->call.buffers;
  for (int other = 0; other < suite->arg_count; other++) {
    if (other == output || !buffers[output].memory || !buffers[other].memory) continue;
    /* The smaller moves into the larger, so that a call that is not refused stays inside a buffer. */
    const int smaller = buffers[other].reach < buffers[output].reach ? other : output;
    char *data = buffer_data(&buffers[smaller == other ? output : other]);
    if (suite->slots[output].may_overwrite & BIT(other)) {
      if (b->call.problem->arrays[output].count < 2 || !b->call.guard) continue;
      data += array_alignment(&b->call.problem->arrays[smaller]);
    }
    tensor(b, smaller)->data = data;
    if (!refuses(b, "an overlap", IN_DATA, IXS_INVALID, BIT(output) | BIT(other))) return false;
  }
  return true;
}

static uint64_t tensors_of_type(const subject *t, int variable) {
  uint64_t slots = 0;
  for (int slot = 0; slot < t->suite->arg_count; slot++)
    if (t->suite->slots[slot].kind == IS_TENSOR && ixs_op_arg(t->op, slot)->type_variable == variable)
      slots |= BIT(slot);
  return slots;
}

static bool wrong_dtypes(bench *b, int slot) {
  const subject *t = b->call.subject;
  const int variable = ixs_op_arg(t->op, slot)->type_variable;
  const uint64_t alike = variable < 0 ? BIT(slot) : tensors_of_type(t, variable);
  ixs_tensor *view = tensor(b, slot);
  view->dtype = (ixs_dtype)99;
  if (!refuses(b, "a number that is no dtype", IN_SHAPES, IXS_INVALID, alike)) return false;
  bool is_needed = !t->suite->slots[slot].optional;
  for (int output = 0; output < t->suite->arg_count; output++)
    is_needed |= output != slot && ixs_op_arg(t->op, output)->needs >> slot & 1;
  if (is_needed) {
    *view = (ixs_tensor){0};
    if (!refuses(b, "a missing tensor", IN_SHAPES, IXS_INVALID, alike)) return false;
  }
  view->dtype = view->dtype == IXS_I8 ? IXS_U8 : IXS_I8;
  return refuses(b, "another dtype", alike == BIT(slot) ? BY_CELL : IN_SHAPES, IXS_INVALID, alike);
}

static bool dtype_with_no_cell(bench *b, int variable) {
  const subject *t = b->call.subject;
  const uint64_t alike = tensors_of_type(t, variable);
  uint64_t served = 0;
  if (t->cell->types[variable] > IXS_F64) return true;
  for (int i = 0; i < t->op->cell_count; i++) {
    const ixs_dtype dtype = ixs_op_cell(t->op, i)->types[variable];
    if (dtype <= IXS_F64) served |= BIT(dtype);
  }
  for (ixs_dtype dtype = IXS_I8; dtype <= IXS_F64; dtype++) {
    if (served & BIT(dtype) || element_size(dtype) > element_size(t->cell->types[variable])) continue;
    for (int slot = 0; slot < t->suite->arg_count; slot++)
      if (alike & BIT(slot)) tensor(b, slot)->dtype = dtype;
    return refuses(b, "a dtype with no cell", BY_NAME | BY_PLAN, IXS_UNSUPPORTED, alike);
  }
  return true;
}

static bool unset_scalar(bench *b, int slot) {
  const subject *t = b->call.subject;
  const suite_slot *spec = &t->suite->slots[slot];
  if (ixs_op_arg(t->op, slot)->kind != IXS_ARG_SCALAR || spec->optional || spec->fallback.kind) return true;
  memset(args_field(&b->call.args, t->op, slot), 0, sizeof(ixs_scalar));
  return refuses(b, "a required scalar that is unset", IN_DATA, IXS_INVALID, BIT(slot));
}

static bool argument_rules(bench *b) {
  const subject *t = b->call.subject;
  for (int slot = 0; slot < t->suite->arg_count; slot++) {
    const suite_slot *spec = &t->suite->slots[slot];
    if (!unset_scalar(b, slot)) return false;
    if (spec->kind == IS_TENSOR && (!malformed_views(b, slot) || !bad_pointers(b, slot) ||
                                    !cut_blocks(b, slot) || !wrong_dtypes(b, slot)))
      return false;
    if (spec->output && !overlaps(b, slot)) return false;
  }
  for (int variable = 0; variable < t->op->type_count; variable++)
    if (!dtype_with_no_cell(b, variable)) return false;
  return has_packed(t->types) || shape_rules(b); /* The generator chose its wrong shapes for narrower rows. */
}

static bool workspace_rules(bench *b) {
  ixs_context *ctx = &b->call.ctx;
  if (!ctx->workspace_size) return true;
  ctx->workspace_size--;
  if (!refuses(b, "a workspace one byte short", IN_DATA, IXS_WORKSPACE_TOO_SMALL, 0)) return false;
  ctx->workspace = NULL;
  ctx->workspace_size = 0;
  return refuses(b, "a run with no workspace", BY_RUN, IXS_WORKSPACE_TOO_SMALL, 0);
}

static bool on_bench(subject *t, const shape *sizes, bool (*rules)(bench *)) {
  bench b = {.scenario = scenario_plain(t->suite)};
  problem p;
  memcpy(b.scenario.sizes, sizes, sizeof b.scenario.sizes);
  snprintf(b.scenario.name, sizeof b.scenario.name, "refusals");
  b.scenario.all_given = true;
  b.scenario.route = ROUTE_PLANNED;
  draw_problem(&p, t->suite, t->types, &b.scenario, &t->random);
  call_open(&b.call, t, &p, &b.scenario, t->cell->device);
  /* The generator judged its wrong shapes beside explicit sizes, and axes counted from the front. */
  for (int slot = 0; slot < t->suite->arg_count; slot++) {
    const suite_slot *spec = &t->suite->slots[slot];
    const int64_t value = spec->kind == IS_SIZE ? dim_extent(spec->bound, p.sizes) : spec->partner_dim;
    if (spec->kind == IS_SIZE || spec->kind == IS_POSITION)
      memcpy(args_field(&b.call.args, t->op, slot), &value, sizeof value);
  }
  b.sound = b.call.args;
  bool passed = call_expect(&b.call, "plan", call_plan(&b.call, &b.plan), IXS_OK);
  if (passed) call_lend_workspace(&b.call, ixs_plan_workspace_size(&b.plan));
  passed = passed && rules(&b) && call_check_buffers(&b.call);
  if (!passed) call_describe(&b.call);
  call_close(&b.call);
  problem_close(&p);
  return passed;
}

bool check_refusals(subject *t) {
  scenario many_terms = scenario_plain(t->suite); /* A few terms may need no workspace. */
  for (int size = 0; size < t->suite->size_count; size++)
    many_terms.sizes[size].extents[0] = t->suite->sizes[size].terms ? 1500 : 2;
  scenario_shrink(&many_terms, t->suite, 0, 8000);
  return on_bench(t, t->suite->sound_sizes, argument_rules) && on_bench(t, many_terms.sizes, workspace_rules);
}
