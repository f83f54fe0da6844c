// Turns sorted ids into offsets, or offsets into the owners of slots, and zeroes the arrival counts.
#include "../ids.h"
#include "grid.cuh"
#include "prepare.h"

namespace {

constexpr unsigned whole_warp = 0xffffffffU;

__device__ void set_offset(const ixsi_groups &groups, int64_t group, int64_t term) {
  reinterpret_cast<uint32_t *>(groups.offsets.base)[group] = static_cast<uint32_t>(term);
}

__device__ void fill_as_warp(const ixsi_groups &groups, int64_t low, int64_t high, int64_t term) {
  for (int64_t group = low + threadIdx.x % 32; group < high; group += 32) set_offset(groups, group, term);
}

// The groups from `low` up to `high` all start at `term`. Whole chunks among them are left to fill_chunk.
__device__ __noinline__ void fill_gap(const ixsi_groups &groups, int64_t low, int64_t high, int64_t term) {
  const int64_t chunks_start = (low + IXSI_CHUNK - 1) & -IXSI_CHUNK, chunks_end = high & -IXSI_CHUNK;
  const bool has_chunks = chunks_start < chunks_end;
  fill_as_warp(groups, low, has_chunks ? chunks_start : high, term);
  if (has_chunks) fill_as_warp(groups, chunks_end, high, term);
}

__device__ void fill_chunk(const ixsi_groups &groups, int64_t chunk) {
  const int64_t first = chunk * IXSI_CHUNK;
  int64_t low = 0, high = groups.terms;
  while (low < high) { // A search that cuts in 32 at each step.
    const int64_t step = (high - low + 31) / 32, probe = low + step * (threadIdx.x % 32 + 1) - 1;
    const bool is_before = probe < high && ixsi_id_at(&groups.ids, probe) < first;
    low += step * __popc(__ballot_sync(whole_warp, is_before));
    high = min(high, low + step - 1);
  }
  if (low == groups.terms || ixsi_id_at(&groups.ids, low) >= first + IXSI_CHUNK - 1) {
    fill_as_warp(groups, first, first + IXSI_CHUNK, low);
  }
}

// Each position, and the one past the end, starts the groups above its predecessor's id and up to its own.
template <class Id>
__device__ void scan_ids(const ixsi_groups &groups, int64_t warp) {
  const int lane = threadIdx.x % 32;
  const int64_t first = warp * 32 * IXSI_IDS_PER_THREAD + lane;
  const int left = static_cast<int>(min(groups.terms - first, int64_t{INT32_MAX}));
  const auto read = [&](int step) {
    return *reinterpret_cast<const Id *>(groups.ids.base + first * groups.ids.stride +
                                         step * groups.ids.stride);
  };
  const auto end_of = [&](Id id) { return static_cast<int32_t>(ixsi_clamp(id, -1, groups.count) + 1); };
  Id ids[IXSI_IDS_PER_THREAD];
  IXSI_EACH (u, IXSI_IDS_PER_THREAD) ids[u] = 32 * u < left ? read(32 * u) : 0;
  int32_t carry = lane == 0 && first > 0 && left >= 0 ? end_of(read(-1)) : 0;

  IXSI_EACH (u, IXSI_IDS_PER_THREAD) {
    const int64_t term = first + 32 * u;
    const int32_t high = 32 * u < left ? end_of(ids[u]) : static_cast<int32_t>(groups.count + 1);
    const int32_t before = __shfl_sync(whole_warp, high, lane + 31);
    const int32_t low = 32 * u > left ? high : lane ? before : carry;
    carry = before;
    const bool is_long = high - low > 8;
#pragma unroll 1
    for (int32_t group = low; group < high && !is_long; group++) set_offset(groups, group, term);
    for (unsigned gaps = __ballot_sync(whole_warp, is_long); gaps; gaps &= gaps - 1) {
      const int owner = __ffs(static_cast<int>(gaps)) - 1;
      fill_gap(groups, __shfl_sync(whole_warp, low, owner), __shfl_sync(whole_warp, high, owner),
               term - lane + owner);
    }
  }
}

__global__ void __launch_bounds__(IXSI_PREPARE_THREADS) prepare(const __grid_constant__ ixsi_preparation p) {
  ixsi::follow_previous_kernel();
  const ixsi_groups &groups = p.groups;
  const int64_t thread = int64_t{blockIdx.x} * IXSI_PREPARE_THREADS + threadIdx.x;
  for (int64_t at = thread; at < p.arrival_vectors; at += int64_t{gridDim.x} * IXSI_PREPARE_THREADS) {
    reinterpret_cast<uint4 *>(groups.arrivals)[at] = uint4{};
  }
  const int64_t warp = thread / 32 - int64_t{p.chunk_blocks} * (IXSI_PREPARE_THREADS / 32);
  if (groups.offsets.dtype == IXS_NO_DTYPE) return;
  if (groups.ids.dtype == IXS_NO_DTYPE) {
    if (thread >= groups.slots) return;
    const int64_t term = thread * IXSI_SLOT + IXSI_SLOT - 1;
    reinterpret_cast<int64_t *>(groups.owners.base)[thread] =
        ixsi_find_segment(&groups.offsets, groups.count, term);
  } else if (warp < 0) {
    if (thread / 32 < p.chunks) fill_chunk(groups, thread / 32);
  } else if (groups.ids.dtype == IXS_I32) {
    scan_ids<int32_t>(groups, warp);
  } else if (groups.ids.dtype == IXS_U32) {
    scan_ids<uint32_t>(groups, warp);
  } else {
    scan_ids<int64_t>(groups, warp);
  }
}

} // namespace

const ixsi_kernel ixsi_prepare_kernel = {reinterpret_cast<ixsi_function>(prepare), IXSI_PREPARE_THREADS, 1};
