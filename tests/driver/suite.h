/* The tables that the generator writes for each op (generator/reference/suite.py). */
#ifndef DRIVER_SUITE_H
#define DRIVER_SUITE_H

/* Ops are reached through the registry, so a change to one spec need not rebuild the others' tests. */
#ifndef IXSI_WITHOUT_OPS
#define IXSI_WITHOUT_OPS 1
#endif
#include <indexsmith.h>

/* A slot is an argument, numbered as in the registry, or a temporary. */
enum { MAX_SIZES = 12, MAX_SLOTS = 88, NO_SIZE = -1, NO_SLOT = -1 };

#define BIT(number) ((uint64_t)1 << (number))
#define BITS(...) ((const uint64_t[]){__VA_ARGS__})

typedef struct {
  int rank;
  int64_t extents[IXS_MAX_RANK];
} shape;

/* `N`, `B + 1`, or with NO_SIZE a plain number. */
typedef struct {
  int size;
  int64_t extra;
} suite_dim;

typedef struct ref_state ref_state;
typedef struct ref_value ref_value;

typedef struct {
  const char *name;
  ref_value (*rule)(ref_state *); /* Of a derived size, */
  uint64_t bases;                 /* with a bit for each size that it follows from. */
  bool variadic;
  bool innermost;  /* Kernels use vectors along it. */
  bool terms;      /* It counts the terms of a reduction or of bags. */
  bool segments;   /* It counts segments or bags. */
  bool reduced;    /* A reducer runs along it. */
  bool in_tensors; /* The tensors fix it, so a size argument may be left 0. */
} suite_size;

typedef enum { IS_TENSOR, IS_TEMPORARY, IS_SCALAR, IS_POSITION, IS_SIZE } slot_kind;
typedef enum { ROLE_VALUE, ROLE_CONDITION, ROLE_INDEX, ROLE_KEY, ROLE_OFFSETS } slot_role;

typedef struct {
  const char *name;
  slot_kind kind;
  slot_role role;
  int dim_count;
  suite_dim dims[IXS_MAX_RANK];
  suite_dim bound; /* Of an index; the terms that offsets count; the size that an IS_SIZE gives. */
  bool broadcast, sorted, inout, accumulable, optional;
  bool output, adds, takes_u8;
  uint64_t may_overwrite; /* The slots that this output may be the very same view as. */
  int partner;            /* The tensor that a scalar is compared with, or whose axes a position counts. */
  int partner_dim;
  ixs_scalar fallback; /* A scalar's default. */
} suite_slot;

/* One place where a line uses an index. */
typedef struct {
  int expression; /* Uses of one expression share its faults. */
  int axis_count;
  int axes[MAX_SIZES];
  suite_dim bound;
  bool wraps;
  ref_value (*index)(ref_state *);
  bool (*is_reached)(ref_state *);
} suite_use;

typedef enum {
  NO_REDUCER,
  REDUCE_SUM,
  REDUCE_MEAN,
  REDUCE_PROD,
  REDUCE_MAX,
  REDUCE_MIN,
  REDUCE_ARGMAX,
  REDUCE_ARGMIN,
  REDUCE_LAST
} suite_reducer;

typedef struct {
  int target;
  int axis_count;
  int axes[IXS_MAX_RANK];
  int64_t (*offset)(ref_state *); /* Of the target's element. */
  bool (*runs)(ref_state *);      /* In a loop: whether a turn writes that element. */
  ref_value (*value)(ref_state *);
  int use_count;
  const suite_use *uses;
  suite_reducer reducer; /* The fields below belong to it. */
  int axis, segment, offsets;
  int copies;                 /* Of a broadcast target: the temporary that holds the full result. */
  bool is_row;                /* Otherwise its terms are folded in leaves. */
  bool (*keeps)(ref_state *); /* With default=keep: whether evaluation reaches the reducer. */
  int64_t (*key)(ref_state *);
  bool (*is_kept)(ref_state *);
  ref_value (*term)(ref_state *);
} suite_line;

typedef struct {
  bool given;
  shape shape;
  const uint64_t *bits, *wanted;
} suite_array;

/* A call that the Python reference has evaluated. */
typedef struct {
  const char *name;
  shape sizes[MAX_SIZES];
  bool wrap_negative, accumulate;
  const suite_array *arrays; /* By slot. */
} suite_case;

/* A packed dtype, and a pool of its blocks. */
typedef struct {
  ixs_dtype dtype;
  int block, size, alignment; /* A block's values and bytes, and what its address is a multiple of. */
  int count, tame_count;      /* Those with small, finite values come first. */
  const uint8_t *bytes;
  const uint32_t *values;
} suite_packed;

/* One choice of types. */
typedef struct {
  ixs_dtype dtypes[MAX_SLOTS], variables[MAX_SLOTS]; /* A packed slot has the dtype of its values. */
  const suite_packed *packed[MAX_SLOTS];
  ixs_dtype real;
  int case_count;
  const suite_case *cases;
} suite_types;

typedef struct {
  const char *name;
  const suite_types *types;
} suite_cell;

/* A wrong shape or integer for one argument of a call that has the `sound_sizes`. */
typedef struct {
  int slot;
  shape shape;
  int64_t integer;
  uint64_t concerned; /* The message must name one of these slots. */
} suite_refusal;

typedef struct {
  const char *name, *gradient_of;
  bool keeps_bad, finite, accumulates, needs_no_workspace;
  bool approximate; /* It has functions like exp, where Python's bits may differ. */
  bool multiplies;  /* Its long products need terms near 1. */
  bool is_derived;  /* Its formula is. */
  bool rounds;      /* It casts to a narrow float. */
  int size_count, slot_count, arg_count, line_count, cell_count, refusal_count;
  suite_size sizes[MAX_SIZES];
  shape sound_sizes[MAX_SIZES];
  suite_slot slots[MAX_SLOTS];
  const suite_line *lines;
  const suite_cell *cells;
  const suite_refusal *refusals;
} suite_table;

/* Each generated file registers its suite before main. The last two answer NULL if there is none. */
void suite_register(const suite_table *suite);
const suite_table *suite_at(int number);
const suite_table *suite_find(const char *op);

#endif
