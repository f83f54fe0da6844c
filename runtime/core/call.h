/* A call, as it is checked step by step and then run. No step before ixsi_run_stages writes to the caller. */
#ifndef IXSI_CALL_H
#define IXSI_CALL_H

#include "core/op.h"
#include "core/sort.h"

/* What the arguments make of one size. */
typedef struct ixsi_extent {
  int32_t rank;   /* -1 while it is not known. */
  int32_t source; /* The argument that fixed it; else negative. */
  int64_t count;
  int64_t first; /* Where the outer axis of a split starts. Only that has one. */
  int64_t shape[IXS_MAX_RANK];
} ixsi_extent;

/* A tensor at its full declared rank, with strides in bytes, which are 0 where it broadcasts. With a packed
 * dtype, `base` and the strides count values, as an operand's do. */
typedef struct ixsi_view {
  ixsi_address base, low, high;
  int64_t stride[IXS_MAX_RANK];
  bool present;
} ixsi_view;

/* What a call knows of its GPU. All is 0 for the CPU. */
typedef struct ixsi_gpu {
  int32_t sm; /* The compute capability, as in sm_90. */
  int32_t multiprocessors, l2_bytes;
} ixsi_gpu;

/* For each sort and size, a bit for each batch axis along which the ids are the same; see expanded.c. */
typedef struct ixsi_expanded {
  uint8_t axes[IXSI_MAX_SORTS][IXSI_MAX_SIZES];
} ixsi_expanded;

typedef struct ixsi_call {
  const ixsi_op *op;
  const ixs_context *ctx;
  const char *args;
  const ixsi_arch *arch;
  const ixsi_cell *cell;
  bool no_workspace, uses_atomics;
  bool has_run; /* Whether any of its stages has. */
  ixsi_gpu gpu;
  ixs_variants forced, excluded;
  ixs_variants
      *dry_run;      /* If set, no kernel runs, and this gets the variants that each stage would launch. */
  ixsi_address gate; /* If set, a GPU kernel leaves at once unless all IXSI_GATE_BYTES there are 0. */
  uint32_t sorted;   /* A bit for each sort whose pairs are in the workspace. */
  uint32_t given;    /* A bit for each tensor that the caller has not left out. */
  const ixs_kept_sort *kept_sorts;
  int kept_sort_count;
  ixsi_expanded expanded;
  ixsi_extent size[IXSI_MAX_AXES];
  ixsi_view view[IXSI_MAX_ARGS + IXSI_MAX_TEMPORARIES];
  ixsi_groups groups; /* These two describe the stage that is running. */
  ixsi_nest nest;
} ixsi_call;

static inline int64_t ixsi_ceil_div(int64_t count, int64_t by) {
  return (count + by - 1) / by;
}

static inline const void *ixsi_field(const ixsi_call *call, int arg) {
  return call->args + call->op->args[arg].info.offset;
}

static inline const char *ixsi_arg_name(const ixsi_call *call, int arg) {
  return call->op->args[arg].info.name;
}

static inline bool ixsi_is_absent(const ixs_tensor *tensor) {
  return !tensor->dtype && !tensor->data;
}

/* The tensor that the caller gave; NULL if the argument is of another kind, or is left out. */
static inline const ixs_tensor *ixsi_given(const ixsi_call *call, int arg) {
  const ixs_arg *info = &call->op->args[arg].info;
  if (info->kind != IXS_ARG_TENSOR) return NULL;
  const ixs_tensor *tensor = ixsi_field(call, arg);
  return (info->flags & IXS_ARG_OPTIONAL) && ixsi_is_absent(tensor) ? NULL : tensor;
}

static inline int ixsi_rank_of(const ixsi_call *call, const ixs_dim *dim) {
  return dim->size < 0 ? 1 : call->size[dim->size].rank;
}

static inline const ixsi_program *ixsi_program_of(const ixsi_call *call, const ixsi_stage *stage) {
  return call->cell->programs[call->cell->signature->programs[stage - call->op->stages]];
}

/* Hands out aligned pieces of the workspace. With a base of 0 it only measures. */
typedef struct ixsi_arena {
  ixsi_address base;
  int64_t used;
  bool overflowed;
} ixsi_arena;

/* The size of a keyed reduction. Batch axes multiply both groups and terms. */
typedef struct ixsi_counts {
  int64_t groups, terms, columns;
} ixsi_counts;

#define IXSI_TRY(step)                                                                                       \
  do {                                                                                                       \
    const ixs_status tried = (step);                                                                         \
    if (tried != IXS_OK) return tried;                                                                       \
  } while (0)

/* error.c */
ixs_status ixsi_fail(ixs_status status, const char *who, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));
#define IXSI_REFUSE(call, status, ...) (ixsi_fail(status, (call)->op->info.name, __VA_ARGS__), (status))

typedef struct ixsi_text {
  char text[200];
} ixsi_text;

void ixsi_append(ixsi_text *to, const char *format, ...) __attribute__((format(printf, 2, 3), cold));
ixsi_text ixsi_shape_text(int rank, const int64_t *shape);

/* entry.c */
ixs_status ixsi_begin(ixsi_call *call, const ixs_op *op, const ixs_context *ctx, const void *args);

/* dispatch.c */
ixs_status ixsi_check_dtypes_agree(const ixsi_call *call);
ixs_status ixsi_choose_arch(ixsi_call *call);
ixs_status ixsi_choose_cell(ixsi_call *call);
ixs_status ixsi_check_cell(const ixsi_call *call);
ixs_status ixsi_check_hardware(ixsi_call *call);
const struct ixsi_backend *ixsi_backend_for(const char *who, ixs_device device, ixs_status *status);

/* ranks.c. `given` has a bit for each tensor that is present. */
ixs_status ixsi_check_rank(const ixsi_call *call, int arg);
int ixsi_solve_ranks(ixsi_call *call, uint32_t given);     /* Returns an argument that does not fit, or -1. */
int ixsi_declared_rank(const ixsi_call *call, int tensor); /* -1 if that of one of its sizes is not known. */
ixs_status ixsi_refuse_position(const ixsi_call *call, int arg, uint32_t given);

/* shapes.c */
void ixsi_open_sizes(ixsi_call *call);
ixs_status ixsi_bind_size_argument(ixsi_call *call, int arg);
ixs_status ixsi_refuse_shape(const ixsi_call *call, int arg);
ixs_status ixsi_bind_shapes(ixsi_call *call);
int ixsi_declared_shape(const ixsi_call *call, int tensor, int64_t shape[IXS_MAX_RANK]);

/* rules.c. The first gives whether no step has overflowed. The last sets the axes of a stage's split, if any.
 */
bool ixsi_apply_rule(const ixsi_call *call, const ixs_size_rule *rule, int64_t *value);
bool ixsi_can_apply_rule(const ixsi_call *call, const ixs_size_rule *rule);
typedef enum ixsi_part { IXSI_WHOLE_STRETCHES, IXSI_LAST_STRETCH, IXSI_ANY_STRETCHES } ixsi_part;
void ixsi_take_part(ixsi_call *call, const ixsi_stage *stage, ixsi_part part);

/* scalars.c */
ixs_status ixsi_bind_scalars(ixsi_call *call);
bool ixsi_try_scalars(ixsi_call *call);  /* The same, with no message. */
uint64_t ixsi_nan_bits(ixs_dtype dtype); /* 0 for an integer. */

/* views.c */
bool ixsi_place_view(ixsi_call *call, int arg, ixsi_address base);
ixs_status ixsi_bind_views(ixsi_call *call);
ixsi_ids ixsi_elements_of(const ixsi_call *call, int tensor); /* Its axes must be evenly spaced. */

/* overlap.c */
bool ixsi_axes_nest(const ixs_tensor *tensor);
ixs_status ixsi_check_overlap(const ixsi_call *call);

/* expanded.c. The second is for a call whose plan has found them, and whose views are bound. */
void ixsi_find_expanded_axes(ixsi_call *call);
ixs_status ixsi_check_expanded_axes(const ixsi_call *call);

/* copies.c */
typedef struct ixsi_broadcasts {
  uint8_t axes[IXSI_MAX_ARGS]; /* A bit for each axis of an output's full shape that is summed away. */
} ixsi_broadcasts;

ixsi_broadcasts ixsi_find_broadcasts(const ixsi_call *call);
ixs_status ixsi_check_broadcasts(const ixsi_call *call, const ixsi_broadcasts *planned);
void ixsi_lay_out_copies(ixsi_call *call, const ixsi_stage *stage);
void ixsi_fold_sizes(ixsi_call *call, const ixsi_stage *stage, ixsi_extent saved[IXSI_MAX_SIZES]);
void ixsi_unfold_sizes(ixsi_call *call, const ixsi_stage *stage, const ixsi_extent saved[IXSI_MAX_SIZES]);

/* loops.c */
ixs_status ixsi_check_term_axes(const ixsi_call *call);
bool ixsi_build_loops(ixsi_call *call, const ixsi_stage *stage);

bool ixsi_has_rows(const ixsi_stage *stage, const ixsi_nest *nest);
bool ixsi_reads_target_memory(const ixsi_stage *stage, const ixsi_nest *nest);
ixsi_counts ixsi_counts_of(const ixsi_call *call, const ixsi_stage *stage);
ixsi_keys ixsi_keys_of(const ixsi_call *call, const ixsi_stage *stage);

/* order.c */
bool ixsi_may_sort(const ixsi_call *call, const ixsi_stage *stage);
bool ixsi_is_updated(const ixsi_call *call, int arg);
bool ixsi_needs_gate(const ixsi_call *call);
bool ixsi_can_check_own_order(const ixsi_call *call);
ixs_status ixsi_check_order(const ixsi_call *call);

/* reorder.c */
int64_t ixsi_index_reach(const ixsi_call *call, const ixsi_access *access, const ixsi_operand *operand);
void ixsi_split_loop(ixsi_nest *nest, int operands, int loop, int64_t inner, int to);
void ixsi_swap_loops(ixsi_nest *nest, int operands, int a, int b);

/* workspace.c */
ixsi_arena ixsi_arena_in(void *workspace);
ixsi_address ixsi_take(ixsi_arena *arena, int64_t rows, int64_t columns, int64_t size);
void ixsi_take_turns(ixsi_arena *arena, const ixsi_arena *other); /* Leaves room for either. */
size_t ixsi_workspace_for(const ixsi_arena *arena);
ixs_status ixsi_check_workspace(const ixsi_call *call, size_t needed);
ixs_status ixsi_get_workspace(const ixsi_call *call, size_t needed, void **workspace);
void ixsi_put_workspace(const ixsi_call *call, void *workspace);

/* stages.c */
ixs_status ixsi_check_sort(const ixsi_call *call, int ids, int64_t terms, int64_t groups);
ixs_status ixsi_check_pairs(const ixsi_call *call, const ixs_kept_sort *sorted);
ixs_status ixsi_measure_workspace(ixsi_call *call, size_t *size);
bool ixsi_uses_workspace(const ixsi_call *call);

/* Fills the running stage's pairs, unless an earlier stage has. What it takes from `arena` is free again. */
ixs_status ixsi_sort_terms(ixsi_call *call, const ixsi_stage *stage, ixsi_arena arena);
ixs_status ixsi_run_stages(ixsi_call *call, void *workspace);

#endif
