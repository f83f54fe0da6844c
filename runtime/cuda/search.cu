// A thread bisects the offsets for the first of a few adjacent terms, and goes on from there.
#include "cuda/device/order.cuh"
#include "cuda/search.h"

namespace {

constexpr int threads = 128, terms = 8;

template <class Word>
__device__ void store(ixsi_address to, const int64_t (&segment)[terms]) {
  ixsi::Lanes<Word, terms> lanes;
  IXSI_EACH (u, terms) lanes.set(u, static_cast<Word>(segment[u]));
  IXSI_EACH (part, lanes.bytes / 16)
    ixsi::store_if<16>(ixsi::Anywhere{}, true, to + 16 * part, lanes.word + 4 * part);
}

__global__ void __launch_bounds__(threads) find_segments(const __grid_constant__ ixsi_search search) {
  if (ixsi::is_closed(search.gate)) return;
  ixsi::follow_previous_kernel();
  const int64_t first = (int64_t{blockIdx.x} * threads + threadIdx.x) * terms;
  if (first >= search.terms) return;
  ixsi_next_offset next = ixsi_start_search(&search, first);
  int64_t segment[terms];
  IXSI_EACH (u, terms) segment[u] = ixsi_next_segment(&search, &next, first + u);
  if (search.found.dtype == IXS_I64) {
    store<uint64_t>(search.found.base + 8 * first, segment);
  } else {
    store<uint32_t>(search.found.base + 4 * first, segment);
  }
}

} // namespace

const ixsi_kernel ixsi_search_kernel = {reinterpret_cast<ixsi_function>(find_segments), threads, terms};
