/* The part of the Python package that runs on every call: it reads arrays and scalars, and runs a plan.
 *
 * It knows an op only by the registry's structs, and an array only by DLPack or NumPy's array interface.
 * Whatever happens once for a set of dtypes and ranks is left to Python, in _calls.py. Functions here answer
 * false, NULL or -1 with a Python exception set.
 */
#ifndef INDEXSMITH_NATIVE_H
#define INDEXSMITH_NATIVE_H

#define Py_LIMITED_API 0x030A0000
#include <Python.h>

#define IXSI_WITHOUT_OPS
#include <indexsmith.h>

/* What _extension.py's `Hooks` holds, under the same names. */
typedef struct python_hooks {
  PyObject *kinds, *dtype_numbers, *describe_other, *refusals, *cautions, *tracers, *kept_sorts;
  PyObject *tracer_variables, *is_grad_enabled, *get_num_threads, *enter_device, *leave_device;
} python_hooks;

extern python_hooks hooks;

/* ---- arrays.c ---- */

/* As in _extension.py. Autograd may be bypassed for a plain tensor, but not for one of a subclass. */
typedef enum array_kind { OTHER, NUMPY, PLAIN_TENSOR, TENSOR_SUBCLASS, TENSOR_PROXY, DESCRIPTION } array_kind;

/* A device is a GPU's number, or one of these. */
enum { ON_CPU = -1, ON_SOME_GPU = -2, ELSEWHERE = -3 };

typedef struct array {
  ixs_tensor tensor; /* Axes past its rank are left unset. */
  long device;
  bool is_writable;
} array;

bool prepare_arrays(void);
bool use_exchange_api(PyObject *capsule);
int kind_of(PyObject *value);
bool read_array(PyObject *value, int kind, array *result);
PyObject *tuple_of(const int64_t *numbers, int count);
PyObject *describe_array(const array *source);
int requires_grad(PyObject *tensor);
int holds_its_values(PyObject *tensor); /* In plain memory, on a CPU or a GPU. */
bool find_current_stream(long gpu, void **stream);

/* For an array that was just allocated, and so needs no checks. */
bool find_address(PyObject *value, int kind, void **address);

/* ---- fields.c ---- */

bool read_integer(PyObject *value, int64_t *result);

/* Writes an argument that is not a tensor into an ixs_<op>_args. */
bool put_scalar(char *args, const ixs_arg *arg, PyObject *value);

/* Puts the names of the op and the argument before the message of the exception. */
void blame(PyObject *op_name, PyObject *arg_name);

/* ---- calls.c ---- */

PyObject *attempt_call(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *run_call(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *pack_args(PyObject *module, PyObject *const *args, Py_ssize_t count);

/* ---- routes.c ---- */

/* How autograd must see a call. As in _extension.py. */
typedef enum route { DIRECT, RECORDED, DISPATCHED } route;

int any_is_true(PyObject *functions);
int find_route(PyObject *const *values, const int *kinds, Py_ssize_t count);
PyObject *route_of(PyObject *module, PyObject *values);

enum { MOST_SLOTS = 128 };

#endif
