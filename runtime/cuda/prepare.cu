#include "../ids.h"
#include "lanes.cuh"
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

// For the warp's positions from `start` on, and in front of them for the one before.
template <class Value>
__device__ void read_ends(const ixsi_preparation &p, int64_t start, int left, int *ends) {
  const int lane = threadIdx.x % 32;
  ixsi_address from = p.values.base + (start + lane) * p.values.stride;
  ixsi::Lanes<Value, 1> before, values[items];
  before.clear();
  ixsi::load_if<sizeof(Value)>(ixsi::Cached{}, start && !lane, from - p.values.stride, before.word);
  IXSI_EACH (u, items) {
    values[u].clear();
    ixsi::load_if<sizeof(Value)>(ixsi::Cached{}, 32 * u + lane < left, from, values[u].word);
    from += 32 * p.values.stride;
  }
  if (!lane) ends[0] = start ? end_of(before[0] >> p.shift, p.last) : 0;
  IXSI_EACH (u, items) {
    if (u == p.steps) break;
    ends[1 + 32 * u + lane] = 32 * u + lane < left ? end_of(values[u][0] >> p.shift, p.last) : p.last + 1;
  }
}

// Each position, and the one past the end, is the first for the k above its predecessor's value and up to
// its own. A warp does 32 positions at each step.
__device__ void scan(const ixsi_preparation &p, int64_t start) {
  __shared__ int ends_of_warps[threads / 32][1 + 32 * items];
  int *ends = ends_of_warps[threadIdx.x / 32];
  const int left = static_cast<int>(min(p.count - start, int64_t{32} * p.steps));
  switch (p.values.dtype) {
  case IXS_I32: read_ends<int32_t>(p, start, left, ends); break;
  case IXS_U32: read_ends<uint32_t>(p, start, left, ends); break;
  default: read_ends<int64_t>(p, start, left, ends);
  }
  __syncwarp();
  const auto first = static_cast<uint32_t>(start);
  const int slot_end = IXSI_SLOT * (threadIdx.x % 32 + 1) - first % IXSI_SLOT;
  if (p.owners && slot_end <= left) p.owners[(first + slot_end - 1) / IXSI_SLOT] = ends[slot_end];
#pragma unroll 1
  for (int at = threadIdx.x % 32; at < 32 * p.steps; at += 32) {
    const int low = ends[at], high = ends[at + 1];
    if (high > low) p.firsts[low] = first + at;
    if (__any_sync(~0U, high - low > 1)) fill_gaps(p.firsts, low + 1, high, first + at);
  }
}

// The same in registers, for a full share of positions, none at either end. False if it has left gaps.
template <class Value>
__device__ bool scan_gapless(const ixsi_preparation &p, int64_t first) {
  static_assert(IXSI_SLOT == 64 && items % 2 == 0, "a slot ends at every other step");
  const int lane = threadIdx.x % 32;
  ixsi_address from = p.values.base + first * p.values.stride;
  const Value before_first = *reinterpret_cast<const Value *>(from - p.values.stride);
  Value values[items];
  IXSI_EACH (u, items) values[u] = *reinterpret_cast<const Value *>(from), from += 32 * p.values.stride;
  int carry = end_of(before_first >> p.shift, p.last), widest = 0;
  IXSI_EACH (u, items) {
    const int high = end_of(values[u] >> p.shift, p.last), before = __shfl_sync(~0U, high, lane + 31);
    const int low = lane ? before : carry;
    carry = before;
    if (high > low) p.firsts[low] = static_cast<uint32_t>(first) + 32 * u;
    if (u % 2 && lane == 31 && p.owners) p.owners[first / IXSI_SLOT + u / 2] = high;
    widest = max(widest, high - low);
  }
  return __all_sync(~0U, widest <= 1);
}

__global__ void __launch_bounds__(threads, 6) prepare(const __grid_constant__ ixsi_preparation p) {
  ixsi::follow_previous_kernel();
  const int64_t thread = int64_t{blockIdx.x} * threads + threadIdx.x;
#pragma unroll 1
  for (int64_t at = thread; at < p.arrival_vectors; at += int64_t{gridDim.x} * threads) {
    reinterpret_cast<uint4 *>(p.arrivals)[at] = uint4{};
  }
  const int64_t warp = thread / 32 - int64_t{p.chunk_blocks} * (threads / 32);
  const int64_t start = warp * 32 * p.steps;
  if (p.values.dtype == IXS_NO_DTYPE || start > p.count) return;
  if (warp < 0) {
    if (thread / 32 < p.chunks) fill_chunk(p, static_cast<uint32_t>(thread / 32));
    return;
  }
  if (p.expects_no_gaps && start > 0 && start + 32 * items <= p.count) {
    const int64_t first = start + threadIdx.x % 32;
    if (p.values.dtype == IXS_I32   ? scan_gapless<int32_t>(p, first)
        : p.values.dtype == IXS_U32 ? scan_gapless<uint32_t>(p, first)
                                    : scan_gapless<int64_t>(p, first))
      return;
  }
  scan(p, start);
}

} // namespace

const ixsi_kernel ixsi_prepare_kernel = {reinterpret_cast<ixsi_function>(prepare), threads, 1};
