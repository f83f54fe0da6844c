/* Folds groups of consecutive terms with a stage's kernels. The caller finds the groups, and deals them out.
 *
 * Threads may share the leaves of a long group. Their results wait in slots, placed as in
 * cuda/reduce/partition.cuh.
 */
#ifndef IXSI_CPU_REDUCTION_H
#define IXSI_CPU_REDUCTION_H

#include "cpu/schedules.h"

enum { IXSI_MOST_LISTED = 64 }; /* Short groups that go to a kernel together. */

typedef struct ixsi_reduction {
  const ixsi_cpu_launch *launch;
  const ixsi_cpu_program *program;
  ixsi_variant variant;
  int operands, strip;
  int64_t rows, strips; /* Of columns in one group, and of those in one row. */
  int most_listed;      /* Groups whose strips fit in one state. */
  int64_t listed_terms;
  ixsi_groups_kernel *fold, *finish;
  ixsi_merge_kernel *merge;
  ixsi_address slots;
} ixsi_reduction;

/* Some of a group's columns. */
typedef struct ixsi_strip {
  ixsi_address at[IXSI_MAX_OPERANDS];
  int64_t column; /* Counted through all rows. */
  int count;
} ixsi_strip;

IXSI_INLINE void ixsi_find_strip(const ixsi_reduction *r, int64_t group, int64_t number, ixsi_strip *s) {
  const ixsi_cpu_launch *launch = r->launch;
  const ixsi_frame *frame = &launch->frame;
  const int64_t row = r->rows > 1 ? number / r->strips : 0, first = (number - row * r->strips) * r->strip;
  const bool has_batches = frame->loops > frame->columns + 1;
  for (int k = 0; k < r->operands; k++) {
    const int64_t *stride = launch->operand[k].stride;
    s->at[k] = launch->operand[k].base +
               (uint64_t)(first * stride[0] + (has_batches ? 0 : group * stride[frame->columns]));
  }
  if (has_batches) ixsi_cpu_locate(launch, r->operands, frame->columns, frame->loops, group, s->at);
  if (row) ixsi_cpu_locate(launch, r->operands, 1, frame->columns, row, s->at);
  s->column = row * frame->extent[0] + first;
  s->count = (int)ixsi_clamp(frame->extent[0] - first, 1, r->strip);
}

static inline int64_t ixsi_strips_of(const ixsi_reduction *r) {
  return r->rows * r->strips;
}

static inline int64_t ixsi_leaves_in(int64_t terms) {
  return ixsi_ceil_div(terms, IXSI_LEAF);
}

/* Chooses the kernels of the running stage, and takes its slots. */
ixsi_reduction ixsi_open_reduction(const ixsi_call *call, const ixsi_stage *stage,
                                   const ixsi_cpu_launch *launch, ixsi_arena *arena);

/* Several groups of one leaf at most, or one of any length. */
void ixsi_reduce_groups(const ixsi_reduction *r, const ixsi_span *groups, int count, int64_t first_strip,
                        int64_t end_strip);

/* Short groups, in rising order, that wait to be reduced together. */
typedef struct ixsi_list {
  int64_t first_strip, end_strip;
  int64_t terms, end; /* A kernel steps from group to group along one loop, which stops before `end`. */
  int count;
  ixsi_span *groups; /* With room for IXSI_MOST_LISTED. */
} ixsi_list;

IXSI_INLINE void ixsi_reduce_list(const ixsi_reduction *r, ixsi_list *list) {
  ixsi_reduce_groups(r, list->groups, list->count, list->first_strip, list->end_strip);
  list->terms = list->count = 0;
}

IXSI_INLINE void ixsi_add_to_list(const ixsi_reduction *r, ixsi_list *list, ixsi_span group) {
  if (__builtin_expect(group.group >= list->end, 0)) {
    const ixsi_frame *frame = &r->launch->frame;
    const int64_t steps = frame->loops > frame->columns + 1 ? frame->extent[frame->columns] : INT64_MAX;
    ixsi_reduce_list(r, list);
    list->end = group.group - group.group % steps + steps;
  }
  list->groups[list->count++] = group;
  list->terms += group.length;
  if (list->count == r->most_listed || list->terms >= r->listed_terms) ixsi_reduce_list(r, list);
}

/* Fills the slots of the leaves that start from `low` up to `high`, counted from the group's start. */
void ixsi_fold_leaves(const ixsi_reduction *r, const ixsi_span *group, int64_t low, int64_t high,
                      int64_t first_strip, int64_t end_strip);

/* Merges one strip of up to 128 results, each of `node` leaves, from the leaf `first` on. The result goes to
 * the first one's slot, or to the output if it is the whole group's. */
void ixsi_merge_slots(const ixsi_reduction *r, const ixsi_span *group, int64_t node, int64_t first,
                      int64_t number);

/* The same for all strips and levels. */
void ixsi_finish_from_slots(const ixsi_reduction *r, const ixsi_span *group);

#endif
