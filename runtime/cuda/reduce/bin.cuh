// A bin: the running result of a few outputs in shared memory. A warp adds 32 terms to their bins at a time.
#pragma once

#include "cuda/reduce/fold.cuh"

namespace ixsi {

// The leaves that groups have completed. Few groups have any, so these lie in the workspace.
template <class State>
struct LeafPool {
  struct Entry {
    uint64_t leaves;
    State pending[IXSI_BIN_LEVELS];
  };
  Entry *entries;
  uint32_t *used;
};

template <bool HasTag>
struct ShortTag {
  uint32_t tag;
};

template <>
struct ShortTag<false> {};

template <class Formula, int Count>
struct alignas(Count == 1 && Formula::tags == Tags::none   ? 8
               : sizeof(typename Formula::Accumulator) < 8 ? 4
                                                           : 8) Bin : ShortTag<Formula::tags != Tags::none> {
  using Sum = State<Formula, Count>;
  using Pool = LeafPool<Sum>;
  static constexpr bool has_leaves = !Formula::is_associative;

  // Where leaves make no difference, this counts all terms. Otherwise its low byte counts those of the open
  // leaf, and the rest is 0 or one past the group's place in the pool.
  uint32_t count;
  typename Formula::Accumulator value[Count];

  __device__ Sum sum() const {
    Sum sum;
    IXSI_EACH (v, Count) sum.value[v] = value[v];
    if constexpr (Formula::tags != Tags::none) sum.set_tag(0, this->tag);
    return sum;
  }

  __device__ void set(const Sum &sum) {
    IXSI_EACH (v, Count) value[v] = sum.value[v];
    if constexpr (Formula::tags != Tags::none) this->tag = static_cast<uint32_t>(sum.tag(0));
  }

  __device__ void add(const Sum &term) {
    Sum result = sum();
    result.merge(term);
    set(result);
  }

  // How many more terms the open leaf takes, or as many as a warp has.
  __device__ uint32_t room() const { return has_leaves ? IXSI_LEAF - (count & 255) : 32; }
  __device__ bool is_pooled() const { return has_leaves && count >> 8; }
};

// Folds the open leaf into the completed ones. After the last, the bin holds the group's result and length.
template <class Bin>
IXSI_CALLED Bin complete_leaf(Bin bin, typename Bin::Pool pool, bool is_last) {
  const uint32_t place = bin.is_pooled() ? (bin.count >> 8) - 1 : atomicAdd(pool.used, 1);
  auto &completed = pool.entries[place];
  const auto leaf = bin.is_pooled() ? static_cast<uint32_t>(completed.leaves) : 0;
  auto sum = bin.sum();
  carry_leaf(completed.pending, leaf, is_last, sum);
  completed.leaves = leaf + 1;
  bin.count = is_last ? leaf * IXSI_LEAF + (bin.count & 255) : (place + 1) << 8;
  if (!is_last) sum.clear();
  bin.set(sum);
  return bin;
}

// For a whole warp, in which many terms go to one bin, or some leaf would overflow. Threads whose terms go to
// the same bin have the same `key`, and the last of them gets the result. One with no term has 0.
template <class Bin>
IXSI_CALLED Bin add_crowd(Bin bin, typename Bin::Sum term, uint32_t key, typename Bin::Pool pool) {
  const int warp_thread = threadIdx.x % 32;
  const unsigned alike = __match_any_sync(~0U, key), peers = key ? alike : 0;
  unsigned now = peers & __ballot_sync(~0U, __popc(peers & ((1U << warp_thread) - 1)) < bin.room());
#pragma unroll 1
  for (unsigned later = peers ^ now;; now = later, later = 0) {
    bin.count += __popc(now);
    // These shuffles do not wait for each other.
#pragma unroll 1
    for (int first = 0; first < 32; first += 8, now >>= 8) {
      IXSI_EACH (other, 8) {
        const auto next = shuffle(term, first + other);
        if (now >> other & 1) bin.add(next);
      }
    }
    if (!Bin::has_leaves || !__any_sync(~0U, later)) return bin;
    if constexpr (Bin::has_leaves) {
      if (later >> warp_thread == 1) bin = complete_leaf(bin, pool, false);
    }
    __syncwarp();
  }
}

// One thread's term, made ready so that adding it takes few steps that wait for each other.
template <class Bin>
struct Addend {
  typename Bin::Sum term;
  uint32_t address; // Of its bin, in shared memory.
  // A byte each: the thread with the bin's previous term; how many terms the bin gets up to this one, or 0 if
  // there is none; the most that any bin gets; and whether this is the bin's last.
  uint32_t place;

  // For a whole warp. `peers` are the threads whose terms go to this bin; none if this one has no term.
  __device__ void aim(const Bin *bin, unsigned peers) {
    const unsigned own = 1U << threadIdx.x % 32, earlier = peers & (own - 1);
    const int count = __popc(peers & (own | (own - 1)));
    address = static_cast<uint32_t>(__cvta_generic_to_shared(bin));
    place =
        (31 - __clz(earlier) & 31) | count << 8 | warp_max(count) << 16 | ((peers ^ earlier) == own) << 24;
    asm volatile("" : "+r"(address), "+r"(place)); // Else this work would be put off until the warp's turn.
  }

  // For a whole warp. A bin's result passes from each of its threads to the next.
  __device__ void add(typename Bin::Pool pool) const {
    constexpr uint32_t few = 10;
    const uint32_t count = place >> 8 & 255, most = place >> 16 & 255;
    Bin *to = static_cast<Bin *>(__cvta_shared_to_generic(address));
    Bin bin = *to;
    if (__builtin_expect(most > few || (Bin::has_leaves && __any_sync(~0U, count > bin.room())), 0)) {
      bin = add_crowd(bin, term, count ? address + 1 : 0, pool);
    } else {
      bin.count += count;
      bin.add(term);
#pragma unroll 1
      for (uint32_t turn = 2; turn <= most; turn++) {
        const uint32_t own_count = bin.count;
        Bin next = shuffle(bin, static_cast<int>(place));
        next.add(term);
        next.count = own_count;
        if (count == turn) bin = next;
      }
    }
    __syncwarp();
    if (place >> 24) *to = bin;
    __syncwarp();
  }
};

} // namespace ixsi
