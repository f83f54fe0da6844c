// A block finds the offsets that fall among its terms, marks where each segment starts, and carries the marks
// on with a running maximum.
#include "cuda/device/order.cuh"
#include "cuda/search.h"

namespace {

constexpr int threads = 256, each = 8, tile = threads * each;
constexpr int most_marks = 16 * tile; // With more empty segments than this, a search for each term is faster.

template <class Word>
__device__ void store(ixsi_address to, const int64_t (&segment)[each]) {
  ixsi::Lanes<Word, each> lanes;
  IXSI_EACH (u, each) lanes.set(u, static_cast<Word>(segment[u]));
  IXSI_EACH (part, lanes.bytes / 16)
    ixsi::store_if<16>(ixsi::Anywhere{}, true, to + 16 * part, lanes.word + 4 * part);
}

// Over the threads before this one.
__device__ int earlier_maximum(int own) {
  __shared__ int of_warps[threads / 32];
  IXSI_EACH (step, 5) own = max(own, __shfl_up_sync(~0U, own, 1 << step));
  if (threadIdx.x % 32 == 31) of_warps[threadIdx.x / 32] = own;
  own = __shfl_up_sync(~0U, own, 1);
  __syncthreads();
  int result = threadIdx.x % 32 ? own : 0;
  IXSI_EACH (warp, threads / 32 - 1) result = max(result, warp < threadIdx.x / 32 ? of_warps[warp] : 0);
  return result;
}

__global__ void __launch_bounds__(threads) find_segments(const __grid_constant__ ixsi_search search) {
  __shared__ int64_t bounds[2];           // How many offsets are at or below the first term, and the last.
  alignas(16) __shared__ int marks[tile]; // How many more are at or below each term.
  if (ixsi::is_closed(search.gate)) return;
  ixsi::follow_previous_kernel();
  const int64_t first = int64_t{blockIdx.x} * tile, own = first + threadIdx.x * each;
  IXSI_EACH (u, each) marks[u * threads + threadIdx.x] = 0;
  if (const uint32_t warp = threadIdx.x / 32; warp < 2) {
    const int64_t term = first + warp * (tile - 1);
    const int64_t bound = ixsi::warp_search(
        search.segments + 1, [&](int64_t at) { return ixsi_id_at(&search.offsets, at) <= term; });
    if (threadIdx.x % 32 == 0) bounds[warp] = bound;
  }
  __syncthreads();
  const int64_t low = bounds[0], count = bounds[1] - low;
  if (count > most_marks) {
#pragma unroll 1
    for (int64_t term = own; term < min(own + each, search.terms); term++)
      ixsi_set_id(&search.found, term, ixsi_find_segment(&search.offsets, search.segments, term));
    return;
  }
#pragma unroll 4
  for (int number = static_cast<int>(threadIdx.x); number < count; number += threads) {
    const uint64_t place = static_cast<uint64_t>(ixsi_id_at(&search.offsets, low + number)) - first;
    if (place < tile) atomicMax(&marks[place], number + 1);
  }
  __syncthreads();
  int more[each];
  IXSI_EACH (u, each) more[u] = max(marks[threadIdx.x * each + u], u ? more[u - 1] : 0);
  const int earlier = earlier_maximum(more[each - 1]);
  int64_t segment[each];
  IXSI_EACH (u, each) {
    const int64_t above = low + max(more[u], earlier);
    segment[u] = above > search.segments ? -1 : above - 1;
  }
  if (own >= search.terms) return;
  if (search.found.dtype == IXS_I64) {
    store<uint64_t>(search.found.base + 8 * own, segment);
  } else {
    store<uint32_t>(search.found.base + 4 * own, segment);
  }
}

} // namespace

const ixsi_kernel ixsi_search_kernel = {reinterpret_cast<ixsi_function>(find_segments), threads, each};
