/* Makes a call's recipe from its pattern, and keeps both. Python words whatever is wrong with the lengths. */
#include "call.h"

#include <string.h>

enum { MOST_KEPT = 128, MOST_STACKED = 256 };

/* As in _shapes.py. The kinds before these are those of an ixs_size_step. */
enum { STEP_LENGTH = IXS_STEP_DIVIDE + 1, STEP_BROADCAST, STEP_AT_LEAST };

typedef struct step {
  int64_t kind, value; /* A length's value is its slot times IXS_MAX_RANK, plus its axis. */
} step;

/* A dtype of 0 stands for an array that is taken as it is. */
typedef struct blocks {
  int64_t dtype, values, bytes;
} blocks;

static PyObject *ask_python(call *c) {
  PyObject *values = PyDict_New();
  for (Py_ssize_t at = 0; values && at < c->count; at++) {
    PyObject *name = PyTuple_GetItem(FIELD(c->form, NAMES), at);
    if (c->values[at] && PyDict_SetItem(values, name, c->values[at])) Py_CLEAR(values);
  }
  return PyObject_CallFunction(FIELD(c->form, PREPARE), "N", values);
}

static bool refuse_lengths(call *c) {
  PyObject *pattern = ask_python(c);
  if (pattern) PyErr_Format(PyExc_ValueError, "%U: its sizes are too large", FIELD(c->form, OP_NAME));
  Py_XDECREF(pattern);
  return false;
}

/* From bytes to values. */
static bool read_as_blocks(ixs_tensor *tensor, const blocks *format) {
  const int last = tensor->rank - 1;
  bool is_empty = false, is_whole = tensor->shape[last] < 2 || tensor->strides[last] == 1;
  for (int axis = 0; axis <= last; axis++) is_empty |= !tensor->shape[axis];
  for (int axis = 0; axis < last; axis++) {
    const int64_t stride = tensor->shape[axis] > 1 ? tensor->strides[axis] : 0;
    is_whole &= stride % format->bytes == 0;
    tensor->strides[axis] = stride / format->bytes * format->values;
  }
  if (tensor->shape[last] % format->bytes || !(is_whole || is_empty)) return false;
  tensor->shape[last] = tensor->shape[last] / format->bytes * format->values;
  tensor->strides[last] = 1;
  tensor->dtype = (ixs_dtype)format->dtype;
  return true;
}

/* Answers false for an overflow. */
static bool combine(int64_t kind, int64_t *a, int64_t b) {
  if (kind == IXS_STEP_ADD) return !__builtin_add_overflow(*a, b, a);
  if (kind == IXS_STEP_SUBTRACT) return !__builtin_sub_overflow(*a, b, a);
  if (kind == IXS_STEP_MULTIPLY) return !__builtin_mul_overflow(*a, b, a);
  if (kind == IXS_STEP_DIVIDE && *a == INT64_MIN) return false;
  if (kind == IXS_STEP_DIVIDE) *a = b ? *a / b - (*a % b && (*a < 0) != (b < 0)) : 0;
  if (kind == STEP_BROADCAST && *a == 1) *a = b;
  if (kind == STEP_AT_LEAST && *a < b) *a = b;
  return true;
}

/* The steps leave the lengths on their stack. The strides are dense. */
static bool find_shape(const call *c, PyObject *steps, ixs_tensor *result) {
  const step *first = (const step *)PyBytes_AsString(steps),
             *end = first + PyBytes_Size(steps) / sizeof *first;
  int64_t stack[MOST_STACKED];
  int depth = 0;
  for (const step *own = first; own < end; own++) {
    if (own->kind == IXS_STEP_NUMBER || own->kind == STEP_LENGTH) {
      if (depth == MOST_STACKED) return false;
      const int64_t at = own->value / IXS_MAX_RANK, axis = own->value % IXS_MAX_RANK;
      stack[depth++] = own->kind == STEP_LENGTH ? c->arrays[at].tensor.shape[axis] : own->value;
    } else {
      if (depth < 2 || !combine(own->kind, &stack[depth - 2], stack[depth - 1])) return false;
      depth--;
    }
  }
  if (depth > IXS_MAX_RANK) return false;
  result->rank = depth;
  for (int64_t stride = 1; depth--;) {
    const int64_t length = result->shape[depth] = stack[depth];
    result->strides[depth] = stride;
    if (length < 0 || __builtin_mul_overflow(stride, length ? length : 1, &stride)) return false;
  }
  return true;
}

static PyObject *maker_arguments(const library *own, const int64_t *shape, int rank) {
  PyObject *lengths = tuple_of(shape, rank);
  return own->takes_lengths && rank ? lengths : Py_BuildValue("(N)", lengths);
}

/* Describes an output that is to be made, or checks one that is given. Gives its maker's arguments, or None.
 */
static PyObject *shape_output(call *c, PyObject *pattern, Py_ssize_t number, char *args) {
  const output *own = (const output *)BYTES(pattern, OUTPUTS) + number;
  PyObject *steps = PyTuple_GetItem(FIELD(pattern, SHAPE_STEPS), number);
  ixs_tensor wanted = {.dtype = (ixs_dtype)own->dtype};
  if (steps == Py_None) Py_RETURN_NONE;
  if (!find_shape(c, steps, &wanted)) return refuse_lengths(c), NULL;
  if (c->values[own->slot]) {
    const size_t size = (size_t)wanted.rank * sizeof *wanted.shape;
    if (memcmp(wanted.shape, c->arrays[own->slot].tensor.shape, size) != 0) return refuse_lengths(c), NULL;
    Py_RETURN_NONE;
  }
  put_tensor(args, c->slots[own->slot].arg, &wanted);
  return maker_arguments(BYTES(pattern, LIBRARY), wanted.shape, wanted.rank);
}

static PyObject *shape_outputs(call *c, PyObject *pattern, char *args) {
  const Py_ssize_t count = PyTuple_Size(FIELD(pattern, MAKERS));
  PyObject *shapes = PyTuple_New(count);
  for (Py_ssize_t number = 0; shapes && number < count; number++) {
    PyObject *shape = shape_output(c, pattern, number, args);
    if (!shape || PyTuple_SetItem(shapes, number, shape)) Py_CLEAR(shapes);
  }
  return shapes;
}

static ixs_status make_plan(const call *Py_UNUSED(c), const library *own, const ixs_context *ctx,
                            const char *args, void *plan) {
  return own->plan(own->op, ctx, args, plan);
}

static PyObject *make_recipe(call *c, PyObject *pattern) {
  _Alignas(ixs_tensor) char args[MOST_ARGS_BYTES];
  const library *own = BYTES(pattern, LIBRARY);
  const blocks *formats = BYTES(pattern, BLOCKS);
  for (Py_ssize_t at = 0; at < c->count; at++) {
    if (formats[at].dtype && !read_as_blocks(&c->arrays[at].tensor, &formats[at]))
      return refuse_lengths(c), NULL;
  }
  PyObject *shapes = put_arguments(c, args) ? shape_outputs(c, pattern, args) : NULL;
  PyObject *plan = shapes ? PyBytes_FromStringAndSize(NULL, sizeof(ixs_plan)) : NULL, *recipe = NULL;
  ixs_context ctx = {0};
  if (plan && run_on_device(c, pattern, &ctx, make_plan, args, PyBytes_AsString(plan))) {
    const int64_t size = (int64_t)own->workspace_size((const ixs_plan *)PyBytes_AsString(plan));
    /* On a CPU the library borrows a workspace itself, and only if the data needs one. It then takes no plan.
     */
    const bool borrows = size && own->device == ON_CPU;
    recipe = Py_BuildValue("ONOON", pattern,
                           PyBytes_FromStringAndSize(args, PyLong_AsSsize_t(FIELD(c->form, ARGS_SIZE))),
                           borrows ? Py_None : plan, shapes,
                           size && !borrows ? maker_arguments(own, &size, 1) : Py_NewRef(Py_None));
  }
  Py_XDECREF(shapes);
  Py_XDECREF(plan);
  return recipe;
}

/* Takes over the reference to the key, which may be NULL. */
static PyObject *recall(call *c, int table, PyObject *key, PyObject *(*make)(call *)) {
  if (!key) return NULL;
  PyObject *kept = FIELD(c->form, table), *value = Py_XNewRef(PyDict_GetItemWithError(kept, key));
  if (!value && !PyErr_Occurred()) {
    value = make(c);
    if (value && PyDict_Size(kept) >= MOST_KEPT) PyDict_Clear(kept);
    if (value && PyDict_SetItem(kept, key, value)) Py_CLEAR(value);
  }
  Py_DECREF(key);
  return value;
}

static PyObject *new_recipe(call *c) {
  PyObject *pattern = recall(c, PATTERNS, pattern_key(c), ask_python);
  PyObject *recipe = pattern ? make_recipe(c, pattern) : NULL;
  Py_XDECREF(pattern);
  return recipe;
}

PyObject *find_recipe(call *c) {
  return recall(c, RECIPES, recipe_key(c), new_recipe);
}
