// How a block finds its range of groups, and reads the list that holds their terms. See bins.h.
#pragma once

#include "cuda/reduce/fold.cuh"
#include "cuda/sort/flat_keys.cuh"

namespace ixsi {

// For a whole warp: where a bucket's pairs start, or end. Pairs lie in the order of their buckets' sorted
// bits, and among those in the order of their buckets.
IXSI_CALLED uint32_t find_bucket(const ixsi_bins &layout, uint32_t bucket, bool is_end) {
  const auto rank = [&](uint32_t number) { return uint64_t{number & layout.sorted_mask} << 32 | number; };
  const auto *pairs = reinterpret_cast<const uint2 *>(layout.pairs);
  uint32_t low = 0;
#pragma unroll 1
  for (int shift = (31 - __clz(layout.terms)) / 5 * 5; shift >= 0; shift -= 5) {
    const uint32_t probe = low + ((threadIdx.x % 32 + 1) << shift) - 1;
    const bool is_before = probe < layout.terms && rank((pairs[probe].y & ~IXSI_BAD_GROUP) >>
                                                        layout.group_bits) < rank(bucket) + is_end;
    low += __popc(__ballot_sync(~0U, is_before)) << shift;
  }
  return low;
}

// Reads the terms at `first` and at every `step`th position after it. A bad id gives a group past any range.
template <int Batch>
IXSI_INLINE void read_list(const ixsi_bins &layout, uint32_t first, uint32_t step, uint32_t end,
                           uint32_t (&term)[Batch], uint32_t (&group)[Batch]) {
  if (layout.pairs) {
    uint32_t pair[Batch][2];
    IXSI_EACH (u, Batch) {
      pair[u][0] = pair[u][1] = ~0U;
      load_if<8>(Cached{}, first + u * step < end, layout.pairs + 8 * uint64_t{first + u * step}, pair[u]);
    }
    IXSI_EACH (u, Batch) term[u] = pair[u][0], group[u] = pair[u][1];
    return;
  }
  const ixsi_flat_keys &keys = layout.keys;
  Id id[Batch];
  IXSI_EACH (u, Batch) {
    const FlatKey<> key(keys, first + u * step);
    id[u].start(first + u * step < end, key.address_in(keys.ids), keys.dtype);
    term[u] = key.term, group[u] = key.group(keys, 0);
  }
  IXSI_EACH (u, Batch) {
    id[u].settle(keys.dtype);
    const auto index = static_cast<int32_t>(ixsi_index(id[u], keys.segments, keys.wraps));
    group[u] = (index < 0) | (first + u * step >= end) ? ~0U : group[u] + index * keys.segment_step;
  }
}

// For a term whose pair carries all that it reads.
template <int Operands>
IXSI_INLINE void point_at_pair(const ixsi_bins &layout, uint32_t position, Cursor<Operands> &cursor) {
  IXSI_EACH (k, Operands) cursor.at[k] = layout.pairs + 8 * uint64_t{position};
}

struct BlockShare {
  uint32_t first_group, groups;
  uint32_t part;       // Which of its list's ranges that is.
  uint32_t begin, end; // Of the list.
};

// For a whole block of two warps or more, to which it is also a barrier. It waits for the previous kernel.
IXSI_INLINE BlockShare find_share(const ixsi_bins &layout) {
  __shared__ uint32_t bounds[2];
  const uint32_t list = divide(blockIdx.x, layout.ranges), part = blockIdx.x - list * layout.ranges.by;
  const uint32_t before = part * layout.range, first = layout.is_cut ? 0 : list * layout.list_groups + before;
  follow_previous_kernel();
  if (const uint32_t warp = threadIdx.x / 32; warp < 2) {
    const uint32_t bound =
        layout.pairs ? find_bucket(layout, list, warp) : min((list + warp) * layout.list_terms, layout.terms);
    if (threadIdx.x % 32 == 0) bounds[warp] = bound;
  }
  __syncthreads();
  return {first, min(min(layout.range, layout.list_groups - before), layout.groups - first), part, bounds[0],
          bounds[1]};
}

} // namespace ixsi
