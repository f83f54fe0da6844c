/* The tables in which the generator describes an op, and the entry points that its launcher calls. */
#ifndef IXSI_OP_H
#define IXSI_OP_H

#include "core/program.h"

/* The tensor whose axes a position counts, and the dim that it points at. */
typedef struct ixsi_anchor {
  int32_t tensor, dim;
} ixsi_anchor;

/* An argument, or a temporary. */
typedef struct ixsi_arg {
  ixs_arg info;
  uint32_t may_overwrite; /* A bit for each input that may be the very same view as this output. */
  int32_t slot;           /* A scalar's place in the frame. */
  ixs_scalar fallback;    /* A scalar's default. */
  ixsi_anchor anchor;     /* A position's. */
  bool is_local;          /* A temporary that stays within one pass of a loop; see turns.h. */
} ixsi_arg;

enum { IXSI_AXIS = -1, IXSI_POSITION = -2 };

/* One part of a subscript that is a sum: an axis times a rule, or with an axis of -1, the rule alone. */
typedef struct ixsi_stride {
  int32_t dim, axis;
  ixs_size_rule rule;
} ixsi_stride;

typedef struct ixsi_access {
  int32_t tensor;    /* Or IXSI_AXIS, or IXSI_POSITION: the row-major count over all of the stage's axes. */
  int32_t size;      /* Of an axis. */
  uint32_t indirect; /* A bit for each dim whose subscript is computed. */
  bool has_lanes;    /* If not, it is read once for a row of lanes. */
  bool in_terms;
  bool is_own_row;      /* In a loop: its one index is the turn's id. */
  int32_t stride_count; /* A dim that has none, and is not indirect, runs along its own axis. */
  const ixsi_stride *strides;
} ixsi_access;

typedef enum ixsi_schedule {
  IXSI_MAP,
  IXSI_AUDIT,
  IXSI_ROWS,
  IXSI_SEARCH, /* For `segment_of`. Its last access is to the offsets. */
  IXSI_UNIQUE, /* The head of a loop. These two have no program. */
  IXSI_EVENLY, /* Each group has all terms. From here on, a stage has groups. */
  IXSI_BY_OFFSETS,
  IXSI_BY_IDS,
  IXSI_BY_SORTING,
  IXSI_BY_TURNS /* Its groups are the turns of a loop, and it has no key. */
} ixsi_schedule;

typedef enum ixsi_when { IXSI_NEVER, IXSI_ALWAYS, IXSI_IF_ACCUMULATING } ixsi_when;

/* Some sums have two sets of stages, of which a call runs one. */
typedef enum ixsi_route { IXSI_EITHER, IXSI_ORDERED, IXSI_ATOMIC } ixsi_route;

/* A size that runs as two axes, which are numbered past the op's own. The inner one is `divisor` long. */
typedef struct ixsi_split {
  int32_t size, divisor; /* The divisor is 0 if there is none. */
} ixsi_split;

enum { IXSI_SPLIT_OUTER = IXSI_MAX_SIZES, IXSI_SPLIT_INNER, IXSI_MAX_AXES };

/* One pass over the data. Loops follow the strides of access 0. In a keyed reduction the last is the key. */
typedef struct ixsi_stage {
  ixsi_schedule schedule;
  ixsi_route route;
  int32_t target;   /* The tensor that it writes, or -1. */
  uint32_t serves;  /* A bit for each output that depends on it. */
  bool sums_copies; /* Its target is a broadcast output; see copies.c. */
  const int32_t *axes;
  int32_t axis_count;
  ixsi_split split;
  const ixsi_access *accesses;
  int32_t access_count;
  bool has_lanes;
  int32_t term_axis, segment_axis; /* Or -1. */
  uint32_t batch_axes; /* A bit for each size that tells groups apart, besides that of the segments. */
  int32_t sort;        /* Stages with the same number share one. */
  bool key_wraps;
  ixsi_when skips_empty;
  bool is_in_loop; /* Its first axis is then that of the turns, which are its segments. */
  int32_t place;   /* How many stages of its pass come before it. */
} ixsi_stage;

static inline bool ixsi_has_groups(const ixsi_stage *stage) {
  return stage->schedule >= IXSI_EVENLY;
}

typedef struct ixsi_signature {
  const ixs_dtype *dtypes; /* Of each argument and temporary. */
  const int16_t *programs; /* For each stage, a number within each arch's programs. */
  ixs_precision precision;
} ixsi_signature;

typedef struct ixsi_arch {
  const char *name;
  ixs_device device;
  const struct ixsi_backend *backend;
  bool (*cpu_has_it)(void);
  int32_t sm;
  bool has_ptx;
  const ixsi_gpu_tuning *tuning; /* NULL for a CPU. */
} ixsi_arch;

typedef struct ixsi_cell {
  ixs_cell info;
  ixs_sku sku;
  const ixsi_signature *signature;
  const ixsi_arch *arch;
  const ixsi_program *const *programs;
  const char *atomic_name; /* The SKU's name with atomics; NULL if the cell has no such route. */
} ixsi_cell;

typedef struct ixsi_op {
  ixs_op info;
  const ixsi_arg *args; /* Followed by the temporaries. */
  int32_t temporary_count;
  const ixs_size *sizes;
  const ixsi_stage *stages;
  int32_t stage_count;
  const ixsi_cell *cells;  /* For each signature, one for each of ixsi_archs. */
  int32_t accumulate_slot; /* Or -1. */
  uint32_t offsets;        /* A bit for each argument that holds offsets. */
  uint32_t audited; /* The outputs that a call must have, for its inputs to tell what is a bad index. */
} ixsi_op;

/* Generated. Each device's archs run from the plainest to the best. */
extern const ixsi_arch ixsi_archs[];
extern const int ixsi_arch_count;
extern const ixsi_op *const ixsi_registry[];
extern const int ixsi_registry_size;

ixs_status ixsi_call_cell(const ixsi_op *op, int cell, const ixs_context *ctx, const void *args);

#endif
