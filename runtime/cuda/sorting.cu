// A pass of the radix sort: count each tile's digits, add the counts up, and move the pairs.
#include "faults.cuh"
#include "grid.cuh"
#include "sorting.h"

namespace {

constexpr int threads = IXSI_SORT_THREADS;
constexpr int most_digits = 1 << IXSI_SORT_BITS, digits_each = most_digits / threads;

__device__ uint32_t digit_of(const ixsi_sort_pass &pass, uint64_t pair) {
  return static_cast<uint32_t>(pair >> 32) >> pass.shift & (pass.digits - 1);
}

__device__ uint32_t size_of_tile(const ixsi_sort_pass &pass) {
  return min(pass.tile_size, pass.keys.count - blockIdx.x * pass.tile_size);
}

__device__ __noinline__ uint64_t batched_pair(const ixsi_keys &keys, uint32_t position) {
  return ixsi_pair_at(&keys, position);
}

// Places past `size` get the last pair again, so that no load needs a branch.
template <int Items>
__device__ void read_pairs(const ixsi_sort_pass &pass, bool packs, uint32_t first, uint32_t offset,
                           uint32_t step, uint32_t size, uint64_t (&pair)[Items]) {
  const ixsi_keys &keys = pass.keys;
  const auto at = [&](int u) { return first + min(offset + u * step, size - 1); };
  if (!packs) {
    IXSI_EACH (u, Items) pair[u] = pass.from[at(u)];
  } else if (keys.loops > 1) {
    IXSI_EACH (u, Items) pair[u] = batched_pair(keys, at(u));
  } else {
    if (keys.dtype == IXS_I64) {
      IXSI_EACH (u, Items) pair[u] = ixsi_read_id(keys.base + keys.stride[0] * at(u), IXS_I64);
    } else {
      IXSI_EACH (u, Items) pair[u] = ixsi_read_id(keys.base + keys.stride[0] * at(u), IXS_U32);
    }
    IXSI_EACH (u, Items) {
      const int64_t id =
          keys.dtype == IXS_I32 ? static_cast<int32_t>(pair[u]) : static_cast<int64_t>(pair[u]);
      pair[u] = ixsi_pair(&keys, id, 0, 1, at(u));
    }
  }
}

__global__ void __launch_bounds__(threads) count_digits(const __grid_constant__ ixsi_sort_pass pass) {
  constexpr int items = 8;
  __shared__ uint32_t counts[most_digits];
  IXSI_EACH (j, digits_each) counts[j * threads + threadIdx.x] = 0;
  __syncthreads();
  ixsi::follow_previous_kernel();
  const uint32_t size = size_of_tile(pass);
  for (uint32_t offset = threadIdx.x; offset < size; offset += items * threads) {
    uint64_t pair[items];
    read_pairs(pass, pass.packs, blockIdx.x * pass.tile_size, offset, threads, size, pair);
    IXSI_EACH (u, items) {
      if (offset + u * threads < size) atomicAdd(&counts[digit_of(pass, pair[u])], 1);
    }
  }
  __syncthreads();
  for (uint32_t digit = threadIdx.x; digit < pass.digits; digit += threads) {
    pass.counts[blockIdx.x * pass.digits + digit] = counts[digit];
  }
}

// Replaces each count by the sum of those of the same digit in earlier tiles. A thread does a range of tiles.
constexpr int ranges = 64;

__global__ void __launch_bounds__(ranges *IXSI_SCAN_DIGITS)
    scan_counts(const __grid_constant__ ixsi_sort_pass pass) {
  constexpr int batch = 16;
  __shared__ uint32_t sums[ranges][IXSI_SCAN_DIGITS];
  ixsi::follow_previous_kernel();
  const uint32_t lane = threadIdx.x % IXSI_SCAN_DIGITS, range = threadIdx.x / IXSI_SCAN_DIGITS;
  const uint32_t digit = blockIdx.x * IXSI_SCAN_DIGITS + lane;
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
  sums[range][lane] = sweep(0, false);
  __syncthreads();
  uint32_t before = 0;
#pragma unroll 8
  for (uint32_t earlier = 0; earlier < range; earlier++) before += sums[earlier][lane];
  const uint32_t total = sweep(before, true);
  if (range == ranges - 1) pass.counts[pass.tiles * pass.digits + digit] = total;
}

// Gives each digit of a thread the sum of all before it. The whole block calls this, with a barrier between
// one call and the next.
__device__ void sum_earlier_digits(const uint32_t (&count)[digits_each], uint32_t (&before)[digits_each]) {
  __shared__ uint32_t warp_sums[threads / 32];
  uint32_t own = 0;
  IXSI_EACH (j, digits_each) before[j] = own, own += count[j];
  uint32_t sum = ixsi::warp_running_sum(own);
  if (threadIdx.x % 32 == 31 && threadIdx.x < threads) warp_sums[threadIdx.x / 32] = sum;
  __syncthreads();
  IXSI_EACH (warp, threads / 32 - 1) sum += warp < threadIdx.x / 32 ? warp_sums[warp] : 0;
  IXSI_EACH (j, digits_each) before[j] += sum - own;
}

// Where this tile's first pair with each of the thread's digits goes.
__device__ void find_starts(const ixsi_sort_pass &pass, uint32_t (&start)[digits_each]) {
  static_assert(digits_each == 4, "a thread's digits are read as one vector");
  const auto add_row = [&](uint32_t tile, uint32_t(&sum)[digits_each]) {
    const uint4 row = reinterpret_cast<const uint4 *>(pass.counts + tile * pass.digits)[threadIdx.x];
    sum[0] += row.x, sum[1] += row.y, sum[2] += row.z, sum[3] += row.w;
  };
  uint32_t before[digits_each] = {}, total[digits_each] = {};
  if (threadIdx.x * digits_each < pass.digits && pass.is_scanned) {
    add_row(blockIdx.x, before);
    add_row(pass.tiles, total);
  } else if (threadIdx.x * digits_each < pass.digits) {
#pragma unroll 8
    for (uint32_t tile = 0; tile < pass.tiles; tile++) {
      IXSI_EACH (j, digits_each) before[j] = tile == blockIdx.x ? total[j] : before[j];
      add_row(tile, total);
    }
  }
  sum_earlier_digits(total, start);
  IXSI_EACH (j, digits_each) start[j] += before[j];
}

// The lanes of the warp that hold the same digit. One vote a bit beats __match_any_sync on varied digits.
__device__ unsigned lanes_like_mine(uint32_t digit) {
  unsigned peers = ~0U;
  IXSI_EACH (bit, IXSI_SORT_BITS) {
    unsigned votes;
    asm volatile("{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0;"
                 "  vote.sync.ballot.b32 %0, p, 0xffffffff; @!p not.b32 %0, %0; }"
                 : "=r"(votes)
                 : "r"(digit), "r"(1U << bit));
    peers &= votes;
  }
  return peers;
}

// Sorts each tile in shared memory first, so that pairs with one digit are written side by side.
template <int Threads, int Items>
__global__ void __launch_bounds__(Threads, Items > 8 ? 1024 / Threads : 2)
    move_pairs(const __grid_constant__ ixsi_sort_pass pass) {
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
  const uint32_t lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const uint32_t size = size_of_tile(pass), offset = warp * 32 * Items + lane;
  IXSI_EACH (u, int{sizeof room.ranks / 8 / Threads}) room.pairs[u * Threads + threadIdx.x] = 0;
  ixsi::follow_previous_kernel();
  uint64_t pair[Items];
  read_pairs(pass, pass.packs, blockIdx.x * tile, offset, 32, size, pair);
  uint32_t start[digits_each] = {};
  if (pass.tiles > 1) find_starts(pass, start);
  if (has_digits)
    IXSI_EACH (j, digits_each) shift[threadIdx.x * digits_each + j] = start[j];
  __syncthreads();

  // Places past the end take the highest digit, so they sort last and are not written.
  if (size < tile)
    IXSI_EACH (u, Items) pair[u] = offset + 32 * u < size ? pair[u] : UINT64_MAX;
  uint32_t rank[Items];
  IXSI_EACH (u, Items) {
    const uint32_t digit = digit_of(pass, pair[u]);
    const unsigned peers = lanes_like_mine(digit);
    rank[u] = room.ranks[warp][digit] + __popc(peers & ((1U << lane) - 1));
    __syncwarp();
    if (peers >> lane == 1) room.ranks[warp][digit] = static_cast<uint16_t>(rank[u] + 1);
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

__global__ void __launch_bounds__(threads) write_grouping(const __grid_constant__ ixsi_grouping grouping) {
  const ixsi_keys &keys = grouping.keys;
  const ixsi_ids groups = ixsi_groups_of(grouping.pairs), ids = {keys.base, keys.stride[0], keys.dtype};
  const int64_t at = int64_t{blockIdx.x} * threads + threadIdx.x;
  ixsi::follow_previous_kernel();
  if (at <= keys.groups) ixsi_set_id(&grouping.offsets, at, ixsi_first_above(&groups, 0, keys.count, at - 1));
  const uint32_t term = at < keys.count ? ixsi_term_at(grouping.pairs, at) : 0;
  if (at < keys.count) ixsi_set_id(&grouping.order, at, term);
  if (grouping.faults) {
    const bool is_bad = at < keys.count && ixsi_id_at(&groups, at) == keys.groups;
    ixsi::count_faults(grouping.faults, is_bad, term, is_bad ? ixsi_id_at(&ids, term) : 0, keys.groups);
  }
}

} // namespace

const ixsi_kernel ixsi_count_kernel = {reinterpret_cast<ixsi_function>(count_digits), threads, 1};
const ixsi_kernel ixsi_scan_kernel = {reinterpret_cast<ixsi_function>(scan_counts), ranges *IXSI_SCAN_DIGITS,
                                      1};
const ixsi_kernel ixsi_move_kernels[3] = {
    {reinterpret_cast<ixsi_function>(move_pairs<threads, 8>), threads, 8},
    {reinterpret_cast<ixsi_function>(move_pairs<threads, 16>), threads, 16},
    {reinterpret_cast<ixsi_function>(move_pairs<2 * threads, 16>), 2 * threads, 16}};
const ixsi_kernel ixsi_grouping_kernel = {reinterpret_cast<ixsi_function>(write_grouping), threads, 1};
