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

  // Only where leaves make no difference.
  __device__ void append(const Bin &later) {
    add(later.sum());
    count += later.count;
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

  __device__ uint32_t count() const { return place >> 8 & 255; }
  __device__ uint32_t most() const { return place >> 16 & 255; }
  __device__ Bin *bin() const { return static_cast<Bin *>(__cvta_shared_to_generic(address)); }

  // The rest are for a whole warp. A bin's result passes from each of its threads to the next.
  __device__ void pass_on(Bin &own, uint32_t turn) const {
    Bin next = shuffle(own, static_cast<int>(place));
    next.add(term);
    next.count = own.count;
    if (count() == turn) own = next;
  }

  __device__ void store(const Bin &own) const {
    __syncwarp();
    if (place >> 24) *bin() = own;
    __syncwarp();
  }

  // Where no bin gets over two terms, and no leaf overflows.
  __device__ void add_plainly() const {
    Bin own = *bin();
    own.count += count();
    own.add(term);
    pass_on(own, 2);
    store(own);
  }

  __device__ void add(typename Bin::Pool pool) const {
    constexpr uint32_t few = 10;
    Bin own = *bin();
    if (most() > few || (Bin::has_leaves && __any_sync(~0U, count() > own.room()))) {
      own = add_crowd(own, term, count() ? address + 1 : 0, pool);
    } else {
      own.count += count();
      own.add(term);
#pragma unroll 1
      for (uint32_t turn = 2; turn <= most(); turn++) pass_on(own, turn);
    }
    store(own);
  }
};

// Other warps wait for this, so one test for the whole batch often spares each step its branches.
template <class Bin, int Batch>
IXSI_INLINE void add_all(Addend<Bin> (&addend)[Batch], typename Bin::Pool pool) {
  bool is_plain = true;
  IXSI_EACH (u, Batch) is_plain &= (addend[u].most() <= 2) & (addend[u].bin()->room() >= 2 * Batch);
  if (__all_sync(~0U, is_plain)) {
    IXSI_EACH (u, Batch) addend[u].add_plainly();
  } else {
    // The addends move up, so that the loop needs no unrolling to keep them in registers.
#pragma unroll 1
    for (int done = 0; done < Batch; done++) {
      addend[0].add(pool);
      IXSI_EACH (u, Batch - 1) addend[u] = addend[u + 1];
    }
  }
}

} // namespace ixsi
