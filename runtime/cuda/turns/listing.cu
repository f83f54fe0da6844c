// Lists the turns of a loop from its sorted pairs. One kernel counts the turns that start in each tile, and
// the other numbers them. The bad ids come last, and start a further turn whose number is the count.
#include "cuda/device/order.cuh"
#include "cuda/turns/parameters.h"

namespace {

constexpr int threads = IXSI_LISTING_THREADS, warps = threads / 32, items = IXSI_LISTING_STEP / threads;

// A warp's share of one step. What follows the last pair counts as a bad id, so there always is one.
struct Heads {
  uint32_t first, group[items];
  unsigned starts[items];

  __device__ Heads(const ixsi_listing &listing, uint32_t step) : first(step + threadIdx.x / 32 * 32 * items) {
    const uint32_t terms = listing.kept ? *listing.kept : listing.list.terms;
    const auto group_at = [&](uint32_t at) {
      uint32_t found = listing.groups;
      ixsi::load_if<4>(ixsi::Cached{}, at < terms, listing.list.pairs + 8 * uint64_t{at} + 4, &found);
      return found;
    };
    uint32_t earlier[items];
    IXSI_EACH (u, items) group[u] = group_at(position(u)), earlier[u] = group_at(position(u) - 1);
    IXSI_EACH (u, items) starts[u] = __ballot_sync(~0U, !position(u) || group[u] != earlier[u]);
  }

  __device__ uint32_t position(int u) const { return first + 32 * u + threadIdx.x % 32; }

  __device__ uint32_t count() const {
    uint32_t sum = 0;
    IXSI_EACH (u, items) sum += __popc(starts[u]);
    return sum;
  }
};

struct Sums {
  uint32_t earlier, all;
};

// Over the warps of a block, each of which has one number.
__device__ Sums add_up(uint32_t own) {
  __shared__ uint32_t numbers[warps];
  __syncthreads();
  if (threadIdx.x % 32 == 0) numbers[threadIdx.x / 32] = own;
  __syncthreads();
  Sums sums = {};
  IXSI_EACH (warp, warps) {
    sums.earlier += warp < threadIdx.x / 32 ? numbers[warp] : 0;
    sums.all += numbers[warp];
  }
  return sums;
}

__global__ void __launch_bounds__(threads) count_turns(const __grid_constant__ ixsi_listing listing) {
  if (ixsi::is_closed(listing.gate)) return;
  ixsi::follow_previous_kernel();
  uint32_t count = 0;
#pragma unroll 2
  for (uint32_t step = 0; step < listing.tile_terms; step += IXSI_LISTING_STEP)
    count += Heads(listing, blockIdx.x * listing.tile_terms + step).count();
  const Sums sums = add_up(count);
  if (!threadIdx.x) listing.tile_turns[blockIdx.x] = sums.all;
}

__global__ void __launch_bounds__(threads) list_turns(const __grid_constant__ ixsi_listing listing) {
  const ixsi_turn_list &list = listing.list;
  if (ixsi::is_closed(listing.gate)) return;
  ixsi::follow_previous_kernel();
  ixsi::zero_vectors(reinterpret_cast<ixsi_address>(list.arrivals), listing.arrival_vectors);
  uint32_t done = 0;
  for (uint32_t tile = threadIdx.x; tile < blockIdx.x; tile += threads) done += listing.tile_turns[tile];
  done = add_up(ixsi::warp_sum(static_cast<int>(done))).all;
#pragma unroll 1
  for (uint32_t step = 0; step < listing.tile_terms; step += IXSI_LISTING_STEP) {
    const Heads heads(listing, blockIdx.x * listing.tile_terms + step);
    const Sums sums = add_up(heads.count());
    uint32_t before = done + sums.earlier;
    IXSI_EACH (u, items) {
      const uint32_t at = heads.position(u), warp_thread = threadIdx.x % 32;
      const uint32_t turn = before + __popc(heads.starts[u] & ((1U << warp_thread) - 1));
      if (at < list.terms && at >> list.window_bits << list.window_bits == at)
        list.before[at >> list.window_bits] = turn;
      if (heads.starts[u] >> warp_thread & 1) {
        const bool is_bad = heads.group[u] == listing.groups;
        list.firsts[turn] = at;
        list.rows[is_bad ? list.terms : turn] = is_bad ? turn : heads.group[u];
      }
      before += __popc(heads.starts[u]);
    }
    done += sums.all;
  }
}

} // namespace

const ixsi_kernel ixsi_count_turns_kernel = {reinterpret_cast<ixsi_function>(count_turns), threads, items};
const ixsi_kernel ixsi_list_turns_kernel = {reinterpret_cast<ixsi_function>(list_turns), threads, items};
