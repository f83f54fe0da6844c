/* Random numbers that depend on a name alone, so that every failure repeats. */
#ifndef DRIVER_RNG_H
#define DRIVER_RNG_H

#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define RNG_PICK(random, array) ((array)[rng_below((random), COUNT_OF(array))])

typedef struct {
  uint64_t state;
} rng;

/* SplitMix64. */
static inline uint64_t rng_bits(rng *random) {
  uint64_t x = random->state += 0x9e3779b97f4a7c15U;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
  x = (x ^ x >> 27) * 0x94d049bb133111ebU;
  return x ^ x >> 31;
}

static inline void rng_stir(rng *random, const char *text) {
  for (; *text; text++) random->state = rng_bits(random) + (unsigned char)*text;
}

/* For a bound below 2^32. 0 if it is 0. */
static inline int64_t rng_below(rng *random, int64_t bound) {
  return (int64_t)((rng_bits(random) >> 32) * (uint64_t)bound >> 32);
}

static inline bool rng_one_in(rng *random, int64_t count) {
  return rng_below(random, count) == 0;
}

/* From 0 up to 1. */
static inline double rng_fraction(rng *random) {
  return (double)(rng_bits(random) >> 11) * 0x1p-53;
}

static inline void rng_shuffle(rng *random, int64_t *ids, int64_t count) {
  for (int64_t i = count - 1; i > 0; i--) {
    const int64_t other = rng_below(random, i + 1), id = ids[other];
    ids[other] = ids[i];
    ids[i] = id;
  }
}

#endif
