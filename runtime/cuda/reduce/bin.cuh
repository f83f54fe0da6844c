// A bin: the running result of one output in shared memory, to which a warp adds 32 terms at a time.
#pragma once

#include "cuda/reduce/fold.cuh"

namespace ixsi {

// The leaves that a group has completed. Few groups have any, so these lie in a pool in the workspace.
template <class Formula>
struct Completed {
  uint64_t leaves;
  State<Formula, 1> pending[IXSI_BIN_LEVELS];
};

template <class Formula>
struct LeafPool {
  Completed<Formula> *entries;
  uint32_t *used;
};

template <bool HasTag>
struct ShortTag {
  uint32_t tag;
};

template <>
struct ShortTag<false> {};

template <class Formula>
struct Bin : ShortTag<Formula::tags != Tags::none> {
  // Where leaves make no difference, this counts all terms. Otherwise its low byte counts those of the open
  // leaf, and the rest is 0 or one past the group's place in the pool.
  uint32_t count;
  typename Formula::Accumulator value;

  __device__ State<Formula, 1> state() const {
    State<Formula, 1> state;
    state.value[0] = value;
    if constexpr (Formula::tags != Tags::none) state.set_tag(0, this->tag);
    return state;
  }

  __device__ void set(const State<Formula, 1> &state) {
    value = state.value[0];
    if constexpr (Formula::tags != Tags::none) this->tag = static_cast<uint32_t>(state.tag(0));
  }

  __device__ void clear() {
    State<Formula, 1> empty;
    empty.clear();
    set(empty);
  }

  __device__ void add(const State<Formula, 1> &term) {
    auto sum = state();
    sum.merge(term);
    set(sum);
  }

  // How many more terms the open leaf takes, or more than a warp has.
  __device__ int room() const { return Formula::is_associative ? 32 : IXSI_LEAF - (count & 255); }
  __device__ bool has_leaves() const { return !Formula::is_associative && count >> 8; }
};

// Folds the open leaf into the completed ones. After the last, the bin holds the group's result and length.
template <class Formula>
IXSI_CALLED Bin<Formula> complete_leaf(Bin<Formula> bin, LeafPool<Formula> pool, bool is_last) {
  const uint32_t place = bin.has_leaves() ? (bin.count >> 8) - 1 : atomicAdd(pool.used, 1);
  Completed<Formula> &completed = pool.entries[place];
  const auto leaf = bin.has_leaves() ? static_cast<uint32_t>(completed.leaves) : 0;
  auto state = bin.state();
  carry_leaf(completed.pending, leaf, is_last, state);
  completed.leaves = leaf + 1;
  bin.count = is_last ? leaf * IXSI_LEAF + (bin.count & 255) : (place + 1) << 8;
  if (!is_last) state.clear();
  bin.set(state);
  return bin;
}

// For a whole warp, in which many threads have one bin, or some leaf is about to overflow. The last of each
// bin's threads gets the result.
template <class Formula>
IXSI_CALLED Bin<Formula> add_crowd(Bin<Formula> bin, State<Formula, 1> term, unsigned peers,
                                   LeafPool<Formula> pool) {
  const int warp_thread = threadIdx.x % 32;
  unsigned now = peers & __ballot_sync(~0U, __popc(peers & ((1U << warp_thread) - 1)) < bin.room());
#pragma unroll 1
  for (unsigned later = peers ^ now;; now = later, later = 0) {
    bin.count += __popc(now);
#pragma unroll 8
    for (int other = 0; other < 32; other++) {
      const auto next = shuffle(term, other);
      if (now >> other & 1) bin.add(next);
    }
    if (Formula::is_associative || !__any_sync(~0U, later)) return bin;
    if constexpr (!Formula::is_associative) {
      if (later >> warp_thread == 1) bin = complete_leaf(bin, pool, false);
    }
    __syncwarp();
  }
}

// For a whole warp. `peers` are the threads whose terms go to the same bin; none if this one has no term.
template <class Formula>
IXSI_INLINE void add_to_bin(Bin<Formula> *to, const State<Formula, 1> &term, unsigned peers,
                            LeafPool<Formula> pool) {
  constexpr int few = 6;
  const int warp_thread = threadIdx.x % 32, count = __popc(peers), most = warp_max(count);
  Bin<Formula> bin = *to;
  if (most > few || (!Formula::is_associative && __any_sync(~0U, count > bin.room()))) {
    bin = add_crowd(bin, term, peers, pool);
  } else {
    unsigned earlier = peers & ((1U << warp_thread) - 1);
#pragma unroll 1
    for (int left = most; left > 1; left--, earlier &= earlier - 1) {
      const auto next = shuffle(term, __ffs(earlier) - 1);
      if (earlier) bin.add(next);
    }
    bin.add(term);
    bin.count += count;
  }
  __syncwarp();
  if (peers >> warp_thread == 1) *to = bin;
  __syncwarp();
}

} // namespace ixsi
