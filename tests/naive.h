/* Random inputs, and the plainest code for the answers that hand-written tests expect. All on the host. */
#ifndef TESTS_NAIVE_H
#define TESTS_NAIVE_H

#include "arrays.h"

/* Of mixed signs and sizes, so that another order of summation gives other bits. */
float *random_reals(rng *random, int64_t count);

/* Small whole numbers, whose sums are exact in any order. */
float *random_wholes(rng *random, int64_t count);

/* From `low` up to `high`. */
int64_t *random_ids(rng *random, int64_t count, int64_t low, int64_t high);

/* Id k has a chance of about 1 / (k + 1). */
int64_t *zipf_ids(rng *random, int64_t count, int64_t bound);

/* The position that an id names, or -1. */
int64_t naive_position(int64_t id, int64_t bound, bool wraps);

ixs_faults naive_faults(const int64_t *ids, int64_t count, int64_t bound, bool wraps);

typedef struct {
  int64_t segments;
  int64_t *order, *offsets; /* As ixs_group defines them. */
} grouping;

grouping naive_group(const int64_t *ids, int64_t count, int64_t segments, bool wraps);

typedef enum { SUM, MEAN, MAX } reducer;

/* [segments, width], with sums in leaves of 128. The rows hold no NaN, and no zero if it is MAX. */
float *naive_reduce(reducer how, const float *rows, int64_t width, grouping groups);

#endif
