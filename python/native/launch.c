/* Runs a recipe on a call's own addresses and scalars. */
#include "call.h"

#include <string.h>

/* Makes a GPU the current one, and gives the one that was. */
static bool exchange_gpu(PyObject *hook, long *gpu) {
  PyObject *earlier = PyObject_CallFunction(hook, "l", *gpu);
  if (!earlier) return false;
  *gpu = PyLong_AsLong(earlier);
  Py_DECREF(earlier);
  return true;
}

static bool leave_gpu(long earlier) {
  PyObject *type = NULL, *value = NULL, *traceback = NULL;
  PyErr_Fetch(&type, &value, &traceback);
  const bool has_left = exchange_gpu(hooks.leave_device, &earlier);
  if (type) PyErr_Restore(type, value, traceback);
  return has_left;
}

bool run_on_device(const call *c, PyObject *pattern, ixs_context *ctx, library_work *work, const char *args,
                   void *plan) {
  const library *own = BYTES(pattern, LIBRARY);
  long earlier = own->device;
  ctx->faults = c->faults;
  ctx->threads = (int32_t)c->threads;
  if (own->device != ON_CPU) {
    ctx->device = IXS_CUDA;
    if (!find_current_stream(own->device, &ctx->stream) || !exchange_gpu(hooks.enter_device, &earlier))
      return false;
  }
  PyThreadState *state = PyEval_SaveThread();
  const ixs_status status = work(c, own, ctx, args, plan);
  PyEval_RestoreThread(state);
  if (status != IXS_OK) Py_XDECREF(PyObject_CallFunction(FIELD(pattern, RAISE_ERROR), "i", (int)status));
  return (earlier == own->device || leave_gpu(earlier)) && status == IXS_OK;
}

static PyObject *make_array(PyObject *maker, PyObject *shape, void **address) {
  PyObject *made = PyObject_Call(maker, shape, NULL);
  const int kind = made ? kind_of(made) : -1;
  if (kind < 0 || !find_address(made, kind, address)) Py_CLEAR(made);
  return made;
}

/* Gives a tuple of all the outputs, with None for any that is left out. */
static PyObject *make_outputs(call *c, PyObject *recipe) {
  PyObject *pattern = FIELD(recipe, PATTERN), *makers = FIELD(pattern, MAKERS),
           *shapes = FIELD(recipe, OUTPUT_SHAPES);
  const output *own = BYTES(pattern, OUTPUTS);
  const Py_ssize_t count = PyTuple_Size(makers);
  PyObject *results = PyTuple_New(count);
  for (Py_ssize_t number = 0; results && number < count; number++, own++) {
    PyObject *shape = PyTuple_GetItem(shapes, number), **value = &c->values[own->slot];
    if (shape != Py_None)
      *value = make_array(PyTuple_GetItem(makers, number), shape, &c->arrays[own->slot].tensor.data);
    PyObject *result = shape != Py_None ? *value : Py_NewRef(*value ? *value : Py_None);
    if (!result || PyTuple_SetItem(results, number, result)) Py_CLEAR(results);
  }
  return results;
}

static bool fill_args(const call *c, PyObject *template, char *args) {
  memcpy(args, PyBytes_AsString(template), (size_t)PyBytes_Size(template));
  for (Py_ssize_t at = 0; at < c->count; at++) {
    const slot *own = &c->slots[at];
    if (!c->values[at] || own->role != ARGUMENT) continue;
    if (is_tensor_slot(own)) {
      ((ixs_tensor *)(args + own->arg->offset))->data = c->arrays[at].tensor.data;
    } else if (own->arg->kind != IXS_ARG_SIZE &&
               own->arg->kind != IXS_ARG_POSITION) { /* The key fixes those. */
      if (!put_scalar(args, own->arg, c->values[at])) return blame_slot(c, at);
    }
  }
  return true;
}

static ixs_status run_op(const call *c, const library *own, const ixs_context *ctx, const char *args,
                         void *plan) {
  return own->run(own->op, plan, ctx, args, c->sorts, c->sort_count);
}

/* Finds those of _sorts.py, by the addresses of the call's tensors. */
static bool find_kept_sorts(call *c) {
  c->sort_count = 0;
  for (Py_ssize_t at = 0; PyDict_Size(hooks.kept_sorts) && at < c->count && c->sort_count < MOST_SORTS;
       at++) {
    if (!c->values[at] || !is_tensor_slot(&c->slots[at]) || c->kinds[at] != PLAIN_TENSOR) continue;
    PyObject *address = PyLong_FromVoidPtr(c->arrays[at].tensor.data);
    if (!address) return false;
    PyObject *kept = Py_XNewRef(PyDict_GetItem(hooks.kept_sorts, address));
    Py_DECREF(address);
    if (!kept) continue;
    PyObject *sorted = PyObject_CallNoArgs(kept);
    Py_DECREF(kept);
    if (!sorted) return false;
    if (sorted != Py_None) memcpy(&c->sorts[c->sort_count++], PyBytes_AsString(sorted), sizeof *c->sorts);
    Py_DECREF(sorted);
  }
  return true;
}

static bool launch(call *c, PyObject *recipe) {
  _Alignas(ixs_tensor) char args[MOST_ARGS_BYTES];
  PyObject *pattern = FIELD(recipe, PATTERN), *workspace = NULL;
  void *plan = FIELD(recipe, PLAN) == Py_None ? NULL : PyBytes_AsString(FIELD(recipe, PLAN));
  ixs_context ctx = {0};
  if (!fill_args(c, FIELD(recipe, TEMPLATE), args) || !find_kept_sorts(c)) return false;
  if (FIELD(recipe, WORKSPACE_SHAPE) != Py_None) {
    workspace = make_array(FIELD(pattern, MAKE_WORKSPACE), FIELD(recipe, WORKSPACE_SHAPE), &ctx.workspace);
    if (!workspace) return false;
    ctx.workspace_size = ((const library *)BYTES(pattern, LIBRARY))->workspace_size(plan);
  }
  const bool has_run = run_on_device(c, pattern, &ctx, run_op, args, plan);
  Py_XDECREF(workspace); /* PyTorch gives it to later work on this stream alone. */
  return has_run;
}

PyObject *finish(call *c) {
  PyObject *recipe = find_recipe(c);
  if (!recipe) return NULL;
  PyObject *outputs = make_outputs(c, recipe);
  if (outputs && !launch(c, recipe)) Py_CLEAR(outputs);
  Py_DECREF(recipe);
  if (!outputs || PyTuple_Size(outputs) != 1) return outputs;
  PyObject *only = Py_NewRef(PyTuple_GetItem(outputs, 0));
  Py_DECREF(outputs);
  return only;
}
