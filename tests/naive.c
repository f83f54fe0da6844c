#include "naive.h"

#include <math.h>

enum { LEAF = 128 };

float *random_reals(rng *random, int64_t count) {
  float *values = HOST(float, count);
  for (int64_t i = 0; i < count; i++) {
    const uint64_t bits = rng_bits(random);
    values[i] = (float)(int32_t)(bits >> 32 | 1) * 0x1p-31F * (float)(1 << (bits & 7));
  }
  return values;
}

float *random_wholes(rng *random, int64_t count) {
  float *values = HOST(float, count);
  for (int64_t i = 0; i < count; i++) values[i] = (float)(rng_below(random, 201) - 100);
  return values;
}

int64_t *random_ids(rng *random, int64_t count, int64_t low, int64_t high) {
  int64_t *ids = HOST(int64_t, count);
  for (int64_t i = 0; i < count; i++) ids[i] = low + rng_below(random, high - low);
  return ids;
}

int64_t *zipf_ids(rng *random, int64_t count, int64_t bound) {
  int64_t *ids = HOST(int64_t, count);
  const double top = log((double)bound + 1);
  for (int64_t i = 0; i < count; i++) ids[i] = ((int64_t)exp(top * rng_fraction(random)) - 1) % bound;
  return ids;
}

int64_t naive_position(int64_t id, int64_t bound, bool wraps) {
  if (id >= bound || id < (wraps ? -bound : 0)) return -1;
  return id < 0 ? id + bound : id;
}

ixs_faults naive_faults(const int64_t *ids, int64_t count, int64_t bound, bool wraps) {
  ixs_faults faults = {.bound = bound};
  for (int64_t n = count - 1; n >= 0; n--) {
    if (naive_position(ids[n], bound, wraps) >= 0) continue;
    faults.negative += ids[n] < 0;
    faults.too_large += ids[n] >= 0;
    faults.position = n;
    faults.value = ids[n];
  }
  return faults;
}

static int64_t group_of(int64_t id, int64_t segments, bool wraps) {
  const int64_t position = naive_position(id, segments, wraps);
  return position < 0 ? segments : position;
}

grouping naive_group(const int64_t *ids, int64_t count, int64_t segments, bool wraps) {
  const grouping groups = {segments, HOST(int64_t, count), HOST(int64_t, segments + 1)};
  for (int64_t n = 0; n < count; n++) groups.offsets[group_of(ids[n], segments, wraps)]++;
  for (int64_t s = 1; s <= segments; s++) groups.offsets[s] += groups.offsets[s - 1];
  /* Each offset is now its group's end, and moves to its start as the group fills from the back. */
  for (int64_t n = count - 1; n >= 0; n--)
    groups.order[--groups.offsets[group_of(ids[n], segments, wraps)]] = n;
  return groups;
}

/* Overwrites the terms with each level's results. */
static float sum_in_leaves(float *terms, int64_t count) {
  do {
    int64_t leaves = 0;
    for (int64_t first = 0; first < count; first += LEAF) {
      float sum = 0;
      for (int64_t i = first; i < count && i < first + LEAF; i++) sum += terms[i];
      terms[leaves++] = sum;
    }
    count = leaves;
  } while (count > 1);
  return terms[0];
}

static float reduce_terms(reducer how, float *terms, int64_t count) {
  if (how == SUM) return sum_in_leaves(terms, count);
  if (how == MEAN) return sum_in_leaves(terms, count) / (float)count;
  float top = terms[0];
  for (int64_t i = 1; i < count; i++) top = terms[i] > top ? terms[i] : top;
  return top;
}

float *naive_reduce(reducer how, const float *rows, int64_t width, grouping groups) {
  float *out = HOST(float, groups.segments *width), *terms = HOST(float, groups.offsets[groups.segments]);
  for (int64_t s = 0; s < groups.segments; s++) {
    const int64_t *order = groups.order + groups.offsets[s],
                  count = groups.offsets[s + 1] - groups.offsets[s];
    for (int64_t d = 0; d < width && count; d++) {
      for (int64_t i = 0; i < count; i++) terms[i] = rows[order[i] * width + d];
      out[s * width + d] = reduce_terms(how, terms, count);
    }
  }
  return out;
}
