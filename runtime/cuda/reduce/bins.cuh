// A reduction of narrow rows by unsorted ids, with no full sort. See bins.h.
//
// A block keeps a range of groups in bins, and walks a list that holds all of their terms, in order. Its
// warps read a batch of terms each, side by side, and then take turns to add them.
#pragma once

#include "cuda/reduce/bin.cuh"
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
    const bool is_before =
        probe < layout.terms && rank(pairs[probe].y >> layout.group_bits) < rank(bucket) + is_end;
    low += __popc(__ballot_sync(~0U, is_before)) << shift;
  }
  return low;
}

// Reads the terms at `first` and at every `step`th position after it. One that has no group gets ~0.
template <int Batch>
IXSI_INLINE void read_list(const ixsi_bins &layout, uint32_t first, uint32_t step, uint32_t end,
                           uint32_t (&term)[Batch], uint32_t (&group)[Batch]) {
  if (layout.pairs) {
    uint32_t pair[Batch][2];
    IXSI_EACH (u, Batch) {
      pair[u][0] = pair[u][1] = ~0U;
      load_if<8>(Once{}, first + u * step < end, layout.pairs + 8 * uint64_t{first + u * step}, pair[u]);
    }
    IXSI_EACH (u, Batch) term[u] = pair[u][0], group[u] = pair[u][0] == IXSI_NO_TERM ? ~0U : pair[u][1];
    return;
  }
  const ixsi_flat_keys &keys = layout.keys;
  Id id[Batch];
  IXSI_EACH (u, Batch) {
    const FlatKey key(keys, first + u * step);
    id[u].start(first + u * step < end, key.address, keys.dtype);
    term[u] = key.term, group[u] = key.first_group;
  }
  IXSI_EACH (u, Batch) {
    id[u].settle(keys.dtype);
    const auto index = static_cast<int32_t>(ixsi_index(id[u], keys.segments, keys.wraps));
    group[u] = (index < 0) | (first + u * step >= end) ? ~0U : group[u] + index * keys.inner.by;
  }
}

// Gives each thread the others that have the same number. One vote a bit beats __match_any_sync.
template <int Batch>
IXSI_INLINE void match_numbers(const uint32_t (&number)[Batch], uint32_t bits, unsigned (&peers)[Batch]) {
#pragma unroll 1
  for (uint32_t bit = 1; bit >> bits == 0; bit *= 2) {
    IXSI_EACH (u, Batch) peers[u] &= threads_alike(number[u], bit);
  }
}

// The groups of a block, and this thread's column of them.
struct Range {
  uint32_t first, count, column;
};

template <class Formula, int Threads, int Batch>
IXSI_INLINE void fill_bins(const Launch<Formula::operands> &launch, const Range range, uint32_t first,
                           uint32_t end, Bin<Formula> *bins, LeafPool<Formula> pool) {
  const Frame *frame = &launch.frame;
  const ixsi_bins &layout = frame->bins;
  const uint32_t warp = threadIdx.x / 32, step = 32 >> layout.column_bits,
                 chunk = Threads / 32 * Batch * step;
  const unsigned same_column = layout.first_column << range.column;
#pragma unroll 1
  for (; first < end; first += chunk) {
    const uint32_t start = first + warp * Batch * step, later = first + 2 * chunk + 8 * threadIdx.x;
    prefetch_if(layout.pairs && 8 * threadIdx.x < chunk && later < end, layout.pairs + 8 * uint64_t{later});
    uint32_t number[Batch], group[Batch], local[Batch];
    read_list(layout, start + (threadIdx.x % 32 >> layout.column_bits), step, end, number, group);

    Cursor<Formula::operands> cursor[Batch];
    typename Formula::template Term<OneColumn> term[Batch];
    unsigned peers[Batch];
    IXSI_EACH (u, Batch) {
      local[u] = group[u] - range.first;
      cursor[u].start(launch.operand);
      cursor[u].live = (local[u] < range.count) & (range.column < layout.width);
      cursor[u].move_near(0, static_cast<int32_t>(range.column));
      cursor[u].move_terms_near(static_cast<int32_t>(number[u]));
      const unsigned live = __ballot_sync(~0U, cursor[u].live);
      peers[u] = cursor[u].live ? live & same_column : 0;
    }
    if (Formula::has_batches || Formula::reads_group) locate(*frame, 1, frame->loops, group, cursor);
    load_rows(frame, term, cursor);
    const OneColumn column = {launch.operand};
    IXSI_EACH (u, Batch) term[u].load_lanes(0, frame, column);
    match_numbers(local, layout.group_bits, peers);
    State<Formula, 1> value[Batch];
    IXSI_EACH (u, Batch) {
      term[u].load_lanes(1, frame, column);
      value[u] = State<Formula, 1>::of(frame, term[u]);
      local[u] = peers[u] ? local[u] << layout.column_bits | range.column : 0;
    }

#pragma unroll 1
    for (uint32_t turn = 0; turn < Threads / 32; turn++) {
      IXSI_EACH (u, Batch) {
        if (turn != warp || start + u * step >= end) break;
        add_to_bin(bins + local[u], value[u], peers[u], pool);
      }
      __syncthreads();
    }
  }
}

template <class Formula, int Threads>
IXSI_INLINE void store_bins(const Launch<Formula::operands> &launch, const Range range,
                            const Bin<Formula> *bins, LeafPool<Formula> pool) {
  constexpr int batch = 4;
  const Frame *frame = &launch.frame;
  const ixsi_bins &layout = frame->bins;
  const OneColumn column = {launch.operand};
  const uint32_t count = range.column < layout.width ? range.count << layout.column_bits : 0;
#pragma unroll 1
  for (uint32_t first = threadIdx.x; first < count; first += batch * Threads) {
    Cursor<Formula::operands> cursor[batch];
    typename Formula::template Store<OneColumn> body[batch];
    uint32_t group[batch];
    IXSI_EACH (u, batch) {
      const uint32_t own = first + u * Threads;
      Bin<Formula> bin = {};
      if (own < count) bin = bins[own];
      if constexpr (!Formula::is_associative) {
        if (bin.has_leaves()) bin = complete_leaf(bin, pool, true);
      }
      hand_over(bin.state(), bin.count, body[u]);
      group[u] = range.first + (own >> layout.column_bits);
      cursor[u].start(launch.operand);
      cursor[u].live = (own < count) & (bin.count || !layout.skips_empty);
      cursor[u].move_near(0, static_cast<int32_t>(range.column));
    }
    locate(*frame, 1, frame->loops, group, cursor);
    load_all(frame, body, cursor, column);
    IXSI_EACH (u, batch) column.store(frame, body[u], cursor[u].at[0]);
  }
}

template <class Formula, int Threads, int Batch>
IXSI_INLINE void reduce_in_bins(const Launch<Formula::operands> &launch) {
  extern __shared__ uint4 shared[];
  __shared__ uint32_t bounds[2], pooled;
  auto *bins = reinterpret_cast<Bin<Formula> *>(shared);
  const ixsi_bins &layout = launch.frame.bins;
  const uint32_t list = divide(blockIdx.x, layout.ranges), part = blockIdx.x - list * layout.ranges.by;
  const uint32_t before = part * layout.range, first = list * layout.list_groups + before;
  const Range range = {first, min(min(layout.range, layout.list_groups - before), layout.groups - first),
                       threadIdx.x & ((1U << layout.column_bits) - 1)};
  Bin<Formula> empty = {};
  empty.clear();
#pragma unroll 1
  for (uint32_t own = threadIdx.x; own < range.count << layout.column_bits; own += Threads) bins[own] = empty;
  follow_previous_kernel();
  if (const uint32_t warp = threadIdx.x / 32; warp < 2) {
    const uint32_t bound =
        layout.pairs ? find_bucket(layout, list, warp) : min((list + warp) * layout.list_terms, layout.terms);
    if (threadIdx.x % 32 == 0) bounds[warp] = bound;
  }
  if (!threadIdx.x) pooled = 0;
  __syncthreads();

  // A group takes an entry only once it has a leaf of terms, so each stretch of the list has its own share.
  const uint64_t share = (uint64_t{part} * layout.terms + bounds[0]) / IXSI_LEAF << layout.column_bits;
  const LeafPool<Formula> pool = {reinterpret_cast<Completed<Formula> *>(layout.pool) + share, &pooled};
  fill_bins<Formula, Threads, Batch>(launch, range, bounds[0], bounds[1], bins, pool);
  store_bins<Formula, Threads>(launch, range, bins, pool);
}

} // namespace ixsi
