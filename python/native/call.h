/* One call, and what is kept for later ones.
 *
 * Python works out a *pattern* for each set of dtypes, ranks, devices, positions and flags. From that, C
 * works out a *recipe* for each set of shapes and strides: the packed arguments, the outputs' shapes and the
 * plan.
 */
#ifndef INDEXSMITH_CALL_H
#define INDEXSMITH_CALL_H

#include "native.h"

/* The fields of _calls.py's Form and Pattern, and its Role. */
enum { OP_NAME, ARGS_SIZE, SLOTS, NAMES, SLOT_OF, POSITIONS, PATTERNS, RECIPES, PREPARE, REFUSE_NAMES };
enum { LIBRARY, BLOCKS, OUTPUTS, MAKERS, SHAPE_STEPS, MAKE_WORKSPACE, RAISE_ERROR };
enum { ARGUMENT, SIZE, SIZES, SWITCH, CHOICE };

/* The fields of a recipe. The last two hold the arguments for the pattern's makers. */
enum { PATTERN, TEMPLATE, PLAN, OUTPUT_SHAPES, WORKSPACE_SHAPE };

#define FIELD(tuple, field) PyTuple_GetItem(tuple, field)
#define BYTES(tuple, field) ((const void *)PyBytes_AsString(FIELD(tuple, field)))

/* _calls.py packs these three. A slot is an argument of the spec, or one that only the function has. */
typedef struct slot {
  const ixs_arg *arg;
  int64_t role;
} slot;

typedef struct output {
  int64_t slot, dtype;
} output;

typedef struct library {
  ixs_status (*plan)(const ixs_op *, const ixs_context *, const void *, ixs_plan *);
  size_t (*workspace_size)(const ixs_plan *);
  ixs_status (*run)(const ixs_op *, const ixs_plan *, const ixs_context *, const void *,
                    const ixs_kept_sort *, int);
  const ixs_op *op;
  long device;
  long takes_lengths; /* Its makers take each length as an argument, which PyTorch parses fastest. */
} library;

enum { MOST_ARGS_BYTES = 8192, MOST_SORTS = 8 };

typedef struct call {
  PyObject *form;
  const slot *slots;
  Py_ssize_t count;
  PyObject *values[MOST_SLOTS]; /* Borrowed. NULL where none is given. */
  int kinds[MOST_SLOTS];
  array arrays[MOST_SLOTS]; /* A size has its lengths here too, as a shape. */
  void *faults;
  long threads;
  ixs_kept_sort sorts[MOST_SORTS];
  int sort_count;
} call;

static inline bool is_tensor_slot(const slot *own) {
  return own->role == ARGUMENT && own->arg->kind == IXS_ARG_TENSOR;
}

static inline bool blame_slot(const call *c, Py_ssize_t at) {
  blame(FIELD(c->form, OP_NAME), PyTuple_GetItem(FIELD(c->form, NAMES), at));
  return false;
}

/* ---- arguments.c ---- */

/* Puts each argument in its slot. `args` may be NULL. */
bool begin(call *c, PyObject *form, PyObject *args, PyObject *kwargs);

/* These read the arrays and sizes, and give the key of the call's recipe or pattern. */
PyObject *recipe_key(call *c);
PyObject *pattern_key(call *c);

/* Writes an ixs_<op>_args, from arrays that have been read. */
bool put_arguments(const call *c, char *args);
void put_tensor(char *args, const ixs_arg *arg, const ixs_tensor *source);

/* ---- recipes.c ---- */

/* Gives a new reference, since another thread may drop the recipe while this one runs it. */
PyObject *find_recipe(call *c);

/* ---- launch.c ---- */

/* Runs `work` with the pattern's device as the current one, and raises for any status but IXS_OK. */
typedef ixs_status library_work(const call *, const library *, const ixs_context *, const char *args,
                                void *plan);
bool run_on_device(const call *c, PyObject *pattern, ixs_context *ctx, library_work *work, const char *args,
                   void *plan);

/* Makes the outputs, runs, and gives the outputs. */
PyObject *finish(call *c);

#endif
