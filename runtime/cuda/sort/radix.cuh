// The steps of a pass of the radix sort: count each tile's digits, add the counts up, and move the pairs. A
// block does one piece of a step at a time, whose `number` is that of a tile or of a few digits.
#pragma once

#include "cuda/device/lanes.cuh"
#include "cuda/sort/flat_keys.cuh"
#include "cuda/sort/radix.h"

namespace ixsi::sorting {

constexpr int threads = IXSI_SORT_THREADS;
constexpr int most_digits = 1 << IXSI_SORT_BITS, digits_each = most_digits / threads;

IXSI_INLINE uint32_t digit_of(const ixsi_sort_pass &pass, uint64_t pair) {
  return static_cast<uint32_t>(pair >> 32) >> pass.shift & (pass.digits - 1);
}

IXSI_INLINE uint32_t size_of_tile(const ixsi_sort_pass &pass, uint32_t number) {
  const uint32_t count = pass.keys.kept && !pass.packs ? *pass.keys.kept : pass.keys.count;
  return min(pass.tile_size, count - min(number * pass.tile_size, count));
}

// Where it may, the first pass leaves out the later tiles that hold only bad ids. The whole block calls this.
IXSI_INLINE bool is_left_out(const ixsi_sort_pass &pass, uint32_t number, bool has_good_ids) {
  return pass.keys.kept && pass.packs && number && !__syncthreads_or(has_good_ids);
}

template <int Items>
IXSI_INLINE bool has_good_ids(const ixsi_sort_pass &pass, const uint64_t (&pair)[Items]) {
  bool result = false;
  IXSI_EACH (u, Items) result |= static_cast<uint32_t>(pair[u] >> 32) != pass.keys.groups;
  return result;
}

static __device__ __noinline__ uint64_t batched_pair(const ixsi_keys &keys, uint32_t position) {
  return ixsi_pair_at(&keys, position);
}

template <class Key, int Carried>
IXSI_INLINE uint64_t flat_pair(const ixsi_sort_pass &pass, uint32_t position, int64_t id) {
  const Key key(pass.flat, position);
  const auto index = static_cast<int32_t>(ixsi_index(id, pass.flat.segments, pass.flat.wraps));
  uint32_t group = key.group(pass.flat, index < 0 ? key.term & pass.spread : index), low = key.term;
  if (index < 0) group = pass.spreads_bad_ids ? group | IXSI_BAD_GROUP : pass.keys.groups;
  if constexpr (Carried > 0) load_if<Carried>(Cached{}, true, key.address_in(pass.carried), &low);
  return uint64_t{group} << 32 | low;
}

// Positions past `size` get the last pair again, so that no load needs a branch.
template <ixsi_reading How, bool Carries, int Items>
IXSI_INLINE void read_pairs(const ixsi_sort_pass &pass, uint32_t first, uint32_t offset, uint32_t step,
                            uint32_t size, uint64_t (&pair)[Items]) {
  using Key = FlatKey<How == IXSI_BY_BATCHES>;
  const ixsi_keys &keys = pass.keys;
  const auto at = [&](int u) { return first + min(offset + u * step, size - 1); };
  const auto read_ids = [&](auto address) {
    if (keys.dtype == IXS_I64) {
      IXSI_EACH (u, Items) pair[u] = ixsi_read_id(address(u), IXS_I64);
    } else {
      IXSI_EACH (u, Items) pair[u] = ixsi_read_id(address(u), IXS_U32);
    }
  };
  const auto id = [&](int u) {
    return keys.dtype == IXS_I32 ? static_cast<int32_t>(pair[u]) : static_cast<int64_t>(pair[u]);
  };
  if (How == IXSI_BY_KEYS && !pass.packs) {
    IXSI_EACH (u, Items) pair[u] = pass.from[at(u)];
  } else if (How == IXSI_BY_KEYS && keys.loops > 1) {
    IXSI_EACH (u, Items) pair[u] = batched_pair(keys, at(u));
  } else if (How == IXSI_BY_KEYS) {
    read_ids([&](int u) { return keys.base + keys.stride[0] * at(u); });
    IXSI_EACH (u, Items) pair[u] = ixsi_pair(&keys, id(u), 0, 1, at(u));
    if (Carries && keys.carried.dtype)
      IXSI_EACH (u, Items) pair[u] = pair[u] >> 32 << 32 | ixsi_lower_half(&keys, at(u));
  } else {
    read_ids([&](int u) { return Key(pass.flat, at(u)).address_in(pass.flat.ids); });
    offset += gridDim.y - 1; // That is 0. The keys are then located again, which saves their registers.
    if (Carries && pass.carried_size == 4) {
      IXSI_EACH (u, Items) pair[u] = flat_pair<Key, 4>(pass, at(u), id(u));
    } else if (Carries && pass.carried_size == 2) {
      IXSI_EACH (u, Items) pair[u] = flat_pair<Key, 2>(pass, at(u), id(u));
    } else {
      IXSI_EACH (u, Items) pair[u] = flat_pair<Key, 0>(pass, at(u), id(u));
    }
  }
}

template <ixsi_reading How = IXSI_BY_KEYS>
IXSI_INLINE void count_digits(const ixsi_sort_pass &pass, uint32_t number) {
  constexpr int items = 8;
  __shared__ uint32_t counts[most_digits];
  IXSI_EACH (j, digits_each) counts[j * threads + threadIdx.x] = 0;
  __syncthreads();
  follow_previous_kernel();
  const uint32_t size = size_of_tile(pass, number);
  bool is_good = false;
  for (uint32_t offset = threadIdx.x; offset < size; offset += items * threads) {
    uint64_t pair[items];
    read_pairs<How, false>(pass, number * pass.tile_size, offset, threads, size, pair);
    is_good |= has_good_ids(pass, pair);
    IXSI_EACH (u, items) {
      if (offset + u * threads < size) atomicAdd(&counts[digit_of(pass, pair[u])], 1);
    }
  }
  __syncthreads();
  const bool is_counted = How != IXSI_BY_KEYS || !is_left_out(pass, number, is_good);
  for (uint32_t digit = threadIdx.x; digit < pass.digits; digit += threads) {
    pass.counts[number * pass.digits + digit] = is_counted ? counts[digit] : 0;
  }
}

// Replaces each count by the sum of those of the same digit in earlier tiles. A thread does a range of tiles.
template <int Threads>
IXSI_INLINE void scan_counts(const ixsi_sort_pass &pass, uint32_t number) {
  constexpr int ranges = Threads / IXSI_SCAN_DIGITS, batch = 16;
  __shared__ uint32_t sums[ranges][IXSI_SCAN_DIGITS];
  follow_previous_kernel();
  const uint32_t own = threadIdx.x % IXSI_SCAN_DIGITS, range = threadIdx.x / IXSI_SCAN_DIGITS;
  const uint32_t digit = number * IXSI_SCAN_DIGITS + own;
  const uint32_t each = (pass.tiles + ranges - 1) / ranges, first = min(range * each, pass.tiles);
  const uint32_t end = min(first + each, pass.tiles);
  const auto sweep = [&](uint32_t sum, bool writes) {
    for (uint32_t tile = first; tile < end; tile += batch) {
      uint32_t *column = pass.counts + tile * pass.digits + digit, count[batch];
      IXSI_EACH (u, batch) count[u] = tile + u < end ? column[u * pass.digits] : 0;
      IXSI_EACH (u, batch) {
        if (writes && tile + u < end) column[u * pass.digits] = sum;
        sum += count[u];
      }
    }
    return sum;
  };
  sums[range][own] = sweep(0, false);
  __syncthreads();
  uint32_t before = 0;
#pragma unroll 8
  for (uint32_t earlier = 0; earlier < range; earlier++) before += sums[earlier][own];
  const uint32_t total = sweep(before, true);
  if (range == ranges - 1) pass.counts[pass.tiles * pass.digits + digit] = total;
}

// Gives each digit of a thread the sum of all before it. The whole block calls this, with a barrier between
// one call and the next.
IXSI_INLINE void sum_earlier_digits(const uint32_t (&count)[digits_each], uint32_t (&before)[digits_each]) {
  __shared__ uint32_t warp_sums[threads / 32];
  uint32_t own = 0;
  IXSI_EACH (j, digits_each) before[j] = own, own += count[j];
  uint32_t sum = warp_running_sum(own);
  if (threadIdx.x % 32 == 31 && threadIdx.x < threads) warp_sums[threadIdx.x / 32] = sum;
  __syncthreads();
  IXSI_EACH (warp, threads / 32 - 1) sum += warp < threadIdx.x / 32 ? warp_sums[warp] : 0;
  IXSI_EACH (j, digits_each) before[j] += sum - own;
}

// Where this tile's first pair with each of the thread's digits goes.
IXSI_INLINE void find_starts(const ixsi_sort_pass &pass, uint32_t number, uint32_t (&start)[digits_each]) {
  static_assert(digits_each == 4, "a thread's digits are read as one vector");
  const auto add_row = [&](uint32_t tile, uint32_t(&sum)[digits_each]) {
    const uint4 row = reinterpret_cast<const uint4 *>(pass.counts + tile * pass.digits)[threadIdx.x];
    sum[0] += row.x, sum[1] += row.y, sum[2] += row.z, sum[3] += row.w;
  };
  uint32_t before[digits_each] = {}, total[digits_each] = {};
  if (threadIdx.x * digits_each < pass.digits && pass.is_scanned) {
    add_row(number, before);
    add_row(pass.tiles, total);
  } else if (threadIdx.x * digits_each < pass.digits) {
#pragma unroll 8
    for (uint32_t tile = 0; tile < pass.tiles; tile++) {
      IXSI_EACH (j, digits_each) before[j] = tile == number ? total[j] : before[j];
      add_row(tile, total);
    }
  }
  sum_earlier_digits(total, start);
  if (pass.keys.kept && pass.packs && !number && threadIdx.x == threads - 1)
    *pass.keys.kept = start[3] + total[3];
  IXSI_EACH (j, digits_each) start[j] += before[j];
}

// The threads of the warp that hold the same digit. One vote a bit beats __match_any_sync on varied digits.
IXSI_INLINE unsigned threads_with_digit(uint32_t digit) {
  unsigned peers = ~0U;
  IXSI_EACH (bit, IXSI_SORT_BITS) peers &= threads_alike(digit, 1U << bit);
  return peers;
}

// Sorts each tile in shared memory first, so that pairs with one digit are written side by side.
template <int Threads, int Items, ixsi_reading How = IXSI_BY_KEYS>
IXSI_INLINE void move_pairs(const ixsi_sort_pass &pass, uint32_t number) {
  constexpr uint32_t tile = Threads * Items;
  constexpr int warps = Threads / 32;
  union Room {
    uint16_t ranks[warps][most_digits];
    uint64_t packed_ranks[warps][threads]; // A thread's four digits at once.
    uint64_t pairs[tile];
  };
  static_assert(sizeof(Room) == tile * sizeof(uint64_t), "the launch gives room for the pairs and `shift`");
  extern __shared__ uint64_t shared[];
  Room &room = *reinterpret_cast<Room *>(shared);
  auto *shift = reinterpret_cast<uint32_t *>(shared + tile); // From a place in the tile to one in the output.
  const bool has_digits = Threads == threads || threadIdx.x < threads;
  const uint32_t warp_thread = threadIdx.x % 32, warp = threadIdx.x / 32;
  IXSI_EACH (u, int{sizeof room.ranks / 8 / Threads}) room.pairs[u * Threads + threadIdx.x] = 0;
  follow_previous_kernel();
  const uint32_t size = size_of_tile(pass, number), offset = warp * 32 * Items + warp_thread;
  if (!size) return;
  uint64_t pair[Items];
  read_pairs<How, true>(pass, number * tile, offset, 32, size, pair);
  if (How == IXSI_BY_KEYS && is_left_out(pass, number, has_good_ids(pass, pair))) return;
  uint32_t start[digits_each] = {};
  if (pass.tiles > 1) find_starts(pass, number, start);
  if (has_digits)
    IXSI_EACH (j, digits_each) shift[threadIdx.x * digits_each + j] = start[j];
  __syncthreads();

  // Positions past the end take the highest digit, so they sort last and are not written.
  if (size < tile)
    IXSI_EACH (u, Items) pair[u] = offset + 32 * u < size ? pair[u] : UINT64_MAX;
  uint32_t rank[Items];
  IXSI_EACH (u, Items) {
    const uint32_t digit = digit_of(pass, pair[u]);
    const unsigned peers = threads_with_digit(digit);
    rank[u] = room.ranks[warp][digit] + __popc(peers & ((1U << warp_thread) - 1));
    __syncwarp();
    if (peers >> warp_thread == 1) room.ranks[warp][digit] = static_cast<uint16_t>(rank[u] + 1);
    __syncwarp();
  }
  __syncthreads();

  uint64_t packed_total = 0, packed_first = 0; // A tile has under 2^16 pairs, so nothing carries.
  if (has_digits)
    IXSI_EACH (w, warps) packed_total += room.packed_ranks[w][threadIdx.x];
  uint32_t total[digits_each], first[digits_each];
  IXSI_EACH (j, digits_each) total[j] = static_cast<uint16_t>(packed_total >> 16 * j);
  sum_earlier_digits(total, first);
  IXSI_EACH (j, digits_each) {
    if (pass.tiles > 1 && has_digits) shift[threadIdx.x * digits_each + j] -= first[j];
    packed_first |= uint64_t{first[j]} << 16 * j;
  }
  IXSI_EACH (w, warps) {
    if (!has_digits) break;
    const uint64_t counts = room.packed_ranks[w][threadIdx.x];
    room.packed_ranks[w][threadIdx.x] = packed_first;
    packed_first += counts;
  }
  __syncthreads();
  IXSI_EACH (u, Items) rank[u] += room.ranks[warp][digit_of(pass, pair[u])];
  __syncthreads();
  IXSI_EACH (u, Items) room.pairs[rank[u]] = pair[u];
  __syncthreads();
  IXSI_EACH (u, Items) {
    const uint32_t place = u * Threads + threadIdx.x;
    const uint64_t sorted = room.pairs[place];
    if (place < size) pass.to[shift[digit_of(pass, sorted)] + place] = sorted;
  }
}

} // namespace ixsi::sorting
