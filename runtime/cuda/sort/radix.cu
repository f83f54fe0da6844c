// The kernels of the radix sort, with a block for each piece of a step, and of ixs_group.
#include "cuda/device/faults.cuh"
#include "cuda/device/order.cuh"
#include "cuda/sort/radix.cuh"

namespace {

constexpr int threads = IXSI_SORT_THREADS, scan_threads = 2 * threads;

template <ixsi_reading How>
__global__ void __launch_bounds__(threads) count_digits(const __grid_constant__ ixsi_sort_pass pass) {
  if (ixsi::is_closed(pass.gate)) return;
#pragma unroll 1
  for (uint32_t tile = blockIdx.x; tile < pass.tiles; tile += gridDim.x)
    ixsi::sorting::count_digits<How>(pass, tile);
}

__global__ void __launch_bounds__(scan_threads) scan_counts(const __grid_constant__ ixsi_sort_pass pass) {
  if (ixsi::is_closed(pass.gate)) return;
  ixsi::sorting::scan_counts<scan_threads>(pass, blockIdx.x);
}

template <int Threads, int Items, ixsi_reading How>
__global__ void __launch_bounds__(Threads, Items > 8 ? 1024 / Threads : 2)
    move_pairs(const __grid_constant__ ixsi_sort_pass pass) {
  if (ixsi::is_closed(pass.gate)) return;
  ixsi::sorting::move_pairs<Threads, Items, How>(pass, blockIdx.x);
}

// Sorts a few pairs in one launch. Each block reads all of them, and each warp finds the place of one.
__global__ void __launch_bounds__(threads) rank_pairs(const __grid_constant__ ixsi_sort_pass pass) {
  __shared__ uint64_t pairs[IXSI_RANKED_PAIRS];
  if (ixsi::is_closed(pass.gate)) return;
  ixsi::follow_previous_kernel();
  const uint32_t count = pass.keys.count, own = (blockIdx.x * threads + threadIdx.x) / 32;
#pragma unroll 2
  for (uint32_t at = threadIdx.x; at < count; at += threads) pairs[at] = ixsi_pair_at(&pass.keys, at);
  __syncthreads();
  if (own >= count) return;
  const auto place = [&](uint32_t at) { return pairs[at] >> 32 << 32 | at; };
  int before = 0;
  for (uint32_t at = threadIdx.x % 32; at < count; at += 32) before += place(at) < place(own);
  before = ixsi::warp_sum(before);
  if (threadIdx.x % 32 == 0) pass.to[before] = pairs[own];
}

__global__ void __launch_bounds__(threads) check_crowds(const __grid_constant__ ixsi_crowd_check check) {
  constexpr uint32_t words = IXSI_GATE_BYTES / 4;
  ixsi::follow_previous_kernel();
  const bool is_called_off = ixsi::is_closed(check.earlier_gate);
  uint32_t most = 0;
  for (uint32_t digit = threadIdx.x; digit < check.digits && !is_called_off; digit += threads)
    most = max(most, check.totals[digit]);
  const bool is_crowded = __syncthreads_or(most >= check.crowded);
  if (threadIdx.x < 2 * words)
    reinterpret_cast<uint32_t *>(check.gates)[threadIdx.x] =
        is_called_off || is_crowded == (threadIdx.x < words);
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

#define COUNTER(How)                                                                                         \
  { reinterpret_cast<ixsi_function>(count_digits<How>), threads, 1 }
#define MOVER(How, Threads, Items)                                                                           \
  { reinterpret_cast<ixsi_function>(move_pairs<Threads, Items, How>), Threads, Items }
#define MOVERS(...)                                                                                          \
  { MOVER(IXSI_BY_KEYS, __VA_ARGS__), MOVER(IXSI_BY_LINE, __VA_ARGS__), MOVER(IXSI_BY_BATCHES, __VA_ARGS__) }

const ixsi_kernel ixsi_count_kernels[] = {COUNTER(IXSI_BY_KEYS), COUNTER(IXSI_BY_LINE),
                                          COUNTER(IXSI_BY_BATCHES)};
const ixsi_kernel ixsi_move_kernels[][IXSI_READINGS] = {MOVERS(threads, 8), MOVERS(threads, 16),
                                                        MOVERS(2 * threads, 16)};
const ixsi_kernel ixsi_scan_kernel = {reinterpret_cast<ixsi_function>(scan_counts), scan_threads, 1};
const ixsi_kernel ixsi_rank_kernel = {reinterpret_cast<ixsi_function>(rank_pairs), threads, 1};
const ixsi_kernel ixsi_crowd_kernel = {reinterpret_cast<ixsi_function>(check_crowds), threads, 1};
const ixsi_kernel ixsi_grouping_kernel = {reinterpret_cast<ixsi_function>(write_grouping), threads, 1};
