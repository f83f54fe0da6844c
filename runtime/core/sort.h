/* The stable sort of terms by group, as both devices see it. For C and CUDA.
 *
 * It sorts pairs: 64-bit words with the group in the upper half and the term's position in the lower.
 * A bad id gets the group one past the last.
 */
#ifndef IXSI_SORT_H
#define IXSI_SORT_H

#include "core/ids.h"
#include "math/numbers.h"

enum { IXSI_PAIRS_ALIGNMENT = 16 };

/* Ids along some loops, innermost first. Loop `term_loop` is the reduced axis. The others are batch axes,
 * which the ids share with the output; groups are numbered as if the id stood in the term's place. */
typedef struct ixsi_keys {
  ixsi_address base;
  ixs_dtype dtype;
  bool wraps;
  int32_t loops, term_loop;
  uint32_t extent[IXS_MAX_RANK];
  int64_t stride[IXS_MAX_RANK];
  uint32_t count, segments, groups;
  ixsi_ids carried; /* If it has a dtype, a pair gets these 32 bits in place of its term's position. */
  uint32_t *kept;   /* If set, the sort may leave bad ids out, and this gets the count of its pairs. */
} ixsi_keys;

IXSI_INLINE uint32_t ixsi_lower_half(const ixsi_keys *keys, uint32_t term) {
  return keys->carried.dtype
             ? *(const uint32_t *)(keys->carried.base + (uint64_t)(term * keys->carried.stride))
             : term;
}

IXSI_INLINE uint64_t ixsi_pair(const ixsi_keys *keys, int64_t id, uint32_t first, uint32_t step,
                               uint32_t term) {
  const int64_t index = ixsi_index(id, keys->segments, keys->wraps);
  return (uint64_t)(index < 0 ? keys->groups : first + step * (uint32_t)index) << 32 | term;
}

IXSI_INLINE uint64_t ixsi_pair_at(const ixsi_keys *keys, uint32_t position) {
  ixsi_address address = keys->base;
  uint32_t first = 0, weight = 1, step = 1, term = 0;
  for (int loop = 0; loop < keys->loops; loop++) {
    const uint32_t outer = loop + 1 < keys->loops ? position / keys->extent[loop] : 0;
    const uint32_t along = position - outer * keys->extent[loop];
    address += (uint64_t)keys->stride[loop] * along;
    if (loop == keys->term_loop) {
      term = along;
      step = weight;
      weight *= keys->segments;
    } else {
      first += along * weight;
      weight *= keys->extent[loop];
    }
    position = outer;
  }
  return ixsi_pair(keys, ixsi_read_id(address, keys->dtype), first, step, ixsi_lower_half(keys, term));
}

/* The halves of sorted pairs. Every supported machine is little-endian. */
IXSI_INLINE uint32_t ixsi_term_at(ixsi_address pairs, int64_t position) {
  return ((const uint32_t *)pairs)[2 * position];
}

IXSI_INLINE ixsi_ids ixsi_groups_of(ixsi_address pairs) {
  const ixsi_ids ids = {pairs + 4, 8, IXS_U32};
  return ids;
}

/* What ixs_group writes, from sorted pairs. */
typedef struct ixsi_grouping {
  ixsi_keys keys;
  ixsi_address pairs;
  ixsi_ids order, offsets;
  ixs_faults *faults;
} ixsi_grouping;

IXSI_INLINE void ixsi_set_id(const ixsi_ids *ids, int64_t position, int64_t value) {
  const ixsi_address address = ids->base + (uint64_t)(position * ids->stride);
  if (ids->dtype == IXS_I64) {
    *(int64_t *)address = value;
  } else {
    *(uint32_t *)address = (uint32_t)value;
  }
}

#ifndef __CUDACC__
static inline bool ixsi_fits_pairs(int64_t terms, int64_t groups) {
  return terms <= UINT32_MAX && groups <= UINT32_MAX;
}

/* A least-significant-digit sort, in as few passes of equal width as will do. */
typedef struct ixsi_digits {
  int passes, bits;
} ixsi_digits;

static inline ixsi_digits ixsi_choose_digits(uint32_t groups, int most_bits) {
  const int bits = 32 - __builtin_clz(groups | 1), passes = (bits + most_bits - 1) / most_bits;
  return (ixsi_digits){passes, (bits + passes - 1) / passes};
}
#endif

#endif
