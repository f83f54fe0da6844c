/* A problem laid out in a device's memory, and the argument struct that points at it. */
#ifndef DRIVER_CALL_H
#define DRIVER_CALL_H

#include "buffer.h"
#include "far.h"

/* The cell that is being tested. */
typedef struct {
  const suite_table *suite;
  const suite_types *types;
  const ixs_op *op;
  const ixs_cell *cell;
  bool tight; /* No guard bytes, so that a memory checker sees every stray access. */
  rng random;
  long compared; /* Calls whose outputs were held against the reference. */
  test_report *report;
} subject;

/* Room for any ixs_<op>_args. */
typedef struct {
  ixs_tensor room[MAX_SLOTS];
} call_args;

typedef struct {
  subject *subject;
  problem *problem;
  const scenario *scenario;
  size_t guard;
  buffer buffers[MAX_SLOTS], workspace, faults;
  far_copy far;
  ixs_context ctx;
  call_args args;
} call;

void *args_field(call_args *args, const ixs_op *op, int number);
void args_set_scalar(call_args *args, const ixs_op *op, int number, const problem_array *array);

void call_open(call *c, subject *t, problem *p, const scenario *s, ixs_device device);
void call_close(call *c);

/* Plans from a copy of the arguments that has no data pointers. */
ixs_status call_plan(const call *c, ixs_plan *plan);

/* Gives the context `size` poisoned bytes, at any alignment. */
void call_lend_workspace(call *c, size_t size);

/* Notes that an output should end up with what the problem now holds for it. */
void call_want(call *c, int slot);

/* Replays the call's graph once with other ids and offsets, and then with every buffer as it was. */
void call_replay(call *c, void *graph);

/* Waits, then compares every buffer with what it should hold. */
bool call_check_buffers(call *c);

/* Fails unless `got` is `wanted`. */
bool call_expect(const call *c, const char *function, ixs_status got, ixs_status wanted);

/* Adds the scenario, the context and each argument to the report. */
void call_describe(call *c);

#endif
