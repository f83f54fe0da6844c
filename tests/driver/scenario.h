/* The choices behind one trial: sizes, kinds of values, layouts, and the way into the library. */
#ifndef DRIVER_SCENARIO_H
#define DRIVER_SCENARIO_H

#include "rng.h"
#include "suite.h"

typedef enum {
  VALUES_ORDINARY,
  VALUES_FEW,     /* So that there are ties. */
  VALUES_SPECIAL, /* NaNs with payloads, infinities, -0, extremes. */
  VALUES_ZEROS,   /* +0 and -0 alone, so that their order decides a maximum. */
  VALUES_TINY,    /* Zeros and subnormals. */
  VALUES_FINITE,  /* Large enough to overflow a careless exp, but not a product of two. */
  VALUES_SMOOTH   /* Distinct and away from 0, for finite differences. */
} value_style;

/* How terms fall into segments. */
typedef enum { SPREAD_EVEN, SPREAD_SKEWED, SPREAD_ONE_SEGMENT, SPREAD_LEAF_RUNS, SPREAD_COUNT } id_spread;

/* Of every tensor that is declared sorted. */
typedef enum {
  ORDER_SORTED,
  ORDER_SHUFFLED,
  ORDER_ONE_SWAP,
  ORDER_PADDED, /* With -1 at the end. */
  ORDER_RUNS,   /* Several sorted lists, one after the other. */
  ORDER_COUNT
} id_order;

typedef enum {
  LAYOUT_DENSE,
  LAYOUT_PADDED,  /* One element more after a row or plane. */
  LAYOUT_PITCHED, /* Rows are padded, and stay aligned. */
  LAYOUT_STEPPED, /* No two elements are neighbours. */
  LAYOUT_REVERSED,
  LAYOUT_TRANSPOSED,
  LAYOUT_ZERO_STRIDES, /* For inputs. */
  LAYOUT_MIXED,
  LAYOUT_COUNT
} tensor_layout;

typedef enum {
  ROUTE_CELL,         /* The cell's function, which borrows its scratch memory. */
  ROUTE_WORKSPACE,    /* ixs_op_call, with exactly the plan's workspace. */
  ROUTE_PLANNED,      /* Plan with no data, can_implement, run. */
  ROUTE_NO_WORKSPACE, /* ctx.no_workspace */
  ROUTE_COUNT
} call_route;

typedef struct {
  char name[128];
  shape sizes[MAX_SIZES];
  value_style values;
  id_spread spread;
  id_order order;
  bool bad_indices, wrap_negative, accumulate, counts_faults, flushes_to_zero;
  bool random_indices;  /* Random bits of any width, for indices, ids and offsets. */
  bool in_graph;        /* A GPU call is captured, and first replayed with other ids. */
  bool as_if_large;     /* Takes the paths that the library keeps for large calls. */
  bool expands_indices; /* Indices and ids have a stride of 0 along one of their sizes, if they have several.
                         */
  bool all_given;       /* Leaves out no optional argument. */
  uint64_t narrow;      /* The slots that broadcast, */
  uint64_t shifted;     /* and those that start one element past an aligned address. */
  uint64_t far;         /* One dense slot whose outermost axis reaches past 2^32 bytes. */
  tensor_layout layouts[MAX_SLOTS];
  int overwriter, overwritten; /* An output that is the very same view as an input, or NO_SLOT. */
  call_route route;
  ixs_variants forced; /* If there are any, the call goes through a plan. */
  bool allows_atomics;
  int threads;
} scenario;

/* Dense, aligned and free of bad indices, with every size 1. */
scenario scenario_plain(const suite_table *suite);

/* Plain in its layouts and values, but with small random sizes, flags and route. */
scenario scenario_random(const suite_table *suite, rng *random);

void scenario_vary_layouts(scenario *s, const suite_table *suite, rng *random);

/* The most axes that a size can have beside the others. */
int scenario_rank_limit(const scenario *s, const suite_table *suite, int size);

/* Spreads `extent` over the size's axes. */
void scenario_set_extent(scenario *s, int size, int64_t extent, rng *random);

/* Shrinks the sizes that are not `pinned` (a bit for each) until no tensor or loop is over `limit`. */
void scenario_shrink(scenario *s, const suite_table *suite, uint64_t pinned, int64_t limit);

#endif
