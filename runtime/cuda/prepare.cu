#include "../ids.h"
#include "grid.cuh"
#include "prepare.h"

namespace {

constexpr int threads = IXSI_PREPARE_THREADS, items = IXSI_VALUES_PER_THREAD;

__device__ void fill_as_warp(uint32_t *firsts, uint32_t low, uint32_t high, uint32_t position) {
#pragma unroll 1
  for (uint32_t k = low + threadIdx.x % 32; k < high; k += 32) firsts[k] = position;
}

// For the whole warp: each lane's `position` is the first for its k from `low` up to `high`. Whole chunks
// among those are left to fill_chunk.
__device__ void fill_gaps(uint32_t *firsts, int low, int high, uint32_t position) {
  const bool is_long = high - low > 8;
#pragma unroll 1
  for (int k = low; k < high && !is_long; k++) firsts[k] = position;
  for (unsigned gaps = __ballot_sync(~0U, is_long); gaps; gaps &= gaps - 1) {
    const int owner = __ffs(static_cast<int>(gaps)) - 1;
    const uint32_t from = __shfl_sync(~0U, low, owner), to = __shfl_sync(~0U, high, owner);
    const uint32_t value = __shfl_sync(~0U, position, owner);
    const uint32_t chunks_start = (from + IXSI_CHUNK - 1) / IXSI_CHUNK * IXSI_CHUNK,
                   chunks_end = to / IXSI_CHUNK * IXSI_CHUNK;
    const bool has_chunks = chunks_start < chunks_end;
    fill_as_warp(firsts, from, has_chunks ? chunks_start : to, value);
    if (has_chunks) fill_as_warp(firsts, chunks_end, to, value);
  }
}

__device__ void fill_chunk(const ixsi_preparation &p, uint32_t chunk) {
  const int64_t first = int64_t{chunk} * IXSI_CHUNK;
  int64_t low = 0, high = p.count;
  while (low < high) { // A search that cuts in 32 at each step.
    const int64_t step = (high - low + 31) / 32, probe = low + step * (threadIdx.x % 32 + 1) - 1;
    const bool is_before = probe < high && ixsi_id_at(&p.values, probe) >> p.shift < first;
    low += step * __popc(__ballot_sync(~0U, is_before));
    high = min(high, low + step - 1);
  }
  if (low == p.count || ixsi_id_at(&p.values, low) >> p.shift >= first + IXSI_CHUNK - 1) {
    fill_as_warp(p.firsts, chunk * IXSI_CHUNK, (chunk + 1) * IXSI_CHUNK, static_cast<uint32_t>(low));
  }
}

// One past the last k that a value covers.
__device__ int end_of(int32_t value, int last) {
  return max(min(value, last), -1) + 1;
}
__device__ int end_of(uint32_t value, int last) {
  return static_cast<int>(min(value, static_cast<uint32_t>(last))) + 1;
}
__device__ int end_of(int64_t value, int last) {
  return static_cast<int>(ixsi_clamp(value, -1, last)) + 1;
}

// Each position, and the one past the end, is the first for the k above its predecessor's value and up to
// its own. A warp does 32 positions.
__device__ void scan(const ixsi_preparation &p, int64_t position) {
  const int64_t before = position > 0 && position <= p.count ? ixsi_id_at(&p.values, position - 1) : -1;
  const int64_t own = position < p.count ? ixsi_id_at(&p.values, position) : INT64_MAX;
  const int high = position <= p.count ? end_of(own >> p.shift, p.last) : 0;
  if (p.owners && position < p.count && position % IXSI_SLOT == IXSI_SLOT - 1)
    p.owners[position / IXSI_SLOT] = high;
  fill_gaps(p.firsts, end_of(before >> p.shift, p.last), high, static_cast<uint32_t>(position));
}

// The same for many positions, none at either end. It leaves only the rare gaps to `scan`.
template <class Value>
__device__ unsigned scan_dense(const ixsi_preparation &p, int64_t first) {
  static_assert(IXSI_SLOT == 64 && items % 2 == 0, "a slot ends at every other step");
  const int lane = threadIdx.x % 32;
  ixsi_address from = p.values.base + first * p.values.stride;
  const Value before_first = *reinterpret_cast<const Value *>(from - p.values.stride);
  Value values[items];
  IXSI_EACH (u, items) values[u] = *reinterpret_cast<const Value *>(from), from += 32 * p.values.stride;
  int carry = end_of(before_first >> p.shift, p.last);
  unsigned gaps = 0;
  IXSI_EACH (u, items) {
    const int high = end_of(values[u] >> p.shift, p.last), before = __shfl_sync(~0U, high, lane + 31);
    const int low = lane ? before : carry;
    carry = before;
    if (high > low) p.firsts[low] = static_cast<uint32_t>(first) + 32 * u;
    if (u % 2 && lane == 31 && p.owners) p.owners[first / IXSI_SLOT + u / 2] = high;
    gaps |= high - low > 1 ? 1U << u : 0;
  }
  return gaps;
}

__global__ void __launch_bounds__(threads, 6) prepare(const __grid_constant__ ixsi_preparation p) {
  ixsi::follow_previous_kernel();
  const int64_t thread = int64_t{blockIdx.x} * threads + threadIdx.x;
#pragma unroll 1
  for (int64_t at = thread; at < p.arrival_vectors; at += int64_t{gridDim.x} * threads) {
    reinterpret_cast<uint4 *>(p.arrivals)[at] = uint4{};
  }
  const int64_t warp = thread / 32 - int64_t{p.chunk_blocks} * (threads / 32);
  const int steps = p.is_dense ? items : 1;
  const int64_t start = warp * 32 * steps, first = start + threadIdx.x % 32;
  if (p.values.dtype == IXS_NO_DTYPE || start > p.count) return;
  if (warp < 0) {
    if (thread / 32 < p.chunks) fill_chunk(p, static_cast<uint32_t>(thread / 32));
    return;
  }
  unsigned left = (1U << steps) - 1;
  if (p.is_dense && start > 0 && start + 32 * items <= p.count) {
    left = p.values.dtype == IXS_I32   ? scan_dense<int32_t>(p, first)
           : p.values.dtype == IXS_U32 ? scan_dense<uint32_t>(p, first)
                                       : scan_dense<int64_t>(p, first);
  }
#pragma unroll 1
  for (int u = 0; __any_sync(~0U, left >> u); u++) {
    if (__any_sync(~0U, left >> u & 1)) scan(p, first + 32 * u);
  }
}

} // namespace

const ixsi_kernel ixsi_prepare_kernel = {reinterpret_cast<ixsi_function>(prepare), threads, 1};
