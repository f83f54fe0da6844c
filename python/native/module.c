/* The module's functions, and the hooks by which it calls Python. */
#include "native.h"

python_hooks hooks;

static bool take(PyObject *source, const char *name, PyObject **hook) {
  PyObject *value = PyObject_GetAttrString(source, name), *old = *hook;
  if (!value) return false;
  *hook = value;
  Py_XDECREF(old);
  return true;
}

#define TAKE(name) take(source, #name, &hooks.name)

static PyObject *set_hooks(PyObject *Py_UNUSED(module), PyObject *source) {
  if (TAKE(kinds) && TAKE(dtype_numbers) && TAKE(describe_other) && TAKE(refusals) && TAKE(cautions) &&
      TAKE(tracers) && TAKE(kept_sorts) && TAKE(tracer_variables) && TAKE(is_grad_enabled) &&
      TAKE(get_num_threads) && TAKE(enter_device) && TAKE(leave_device)) {
    Py_RETURN_NONE;
  }
  return NULL;
}

static PyObject *set_exchange_api(PyObject *Py_UNUSED(module), PyObject *capsule) {
  return use_exchange_api(capsule) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *value) {
  array result;
  const int kind = kind_of(value);
  return kind >= 0 && read_array(value, kind, &result) ? describe_array(&result) : NULL;
}

#define FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL

static PyMethodDef functions[] = {
    {"set_hooks", set_hooks, METH_O, "Copies the fields of a Hooks."},
    {"set_exchange_api", set_exchange_api, METH_O, "Takes the capsule by which tensors are read."},
    {"describe", describe, METH_O, "Gives the fields of an array's Description."},
    {"route_of", route_of, METH_O, "Tells how autograd must see a call on a tuple of values."},
    {"pack", FAST(pack_args), "(form, values): gives an ixs_<op>_args, and the device of each tensor."},
    {"run", FAST(run_call), "(form, args, kwargs, faults): makes the outputs, runs, and gives the outputs."},
    {"attempt", FAST(attempt_call),
     "(form, args, kwargs[, record]): as run, or NotImplemented if Python has more to do."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_size = -1,
                                 .m_methods = functions};

/* NOLINTNEXTLINE: Python fixes this name. */
PyMODINIT_FUNC PyInit__native(void) {
  return prepare_arrays() ? PyModule_Create(&definition) : NULL;
}
