// Fills the tables of windows.cuh.
//
// A loop's come from its sorted pairs. One kernel counts the turns that start in each tile, and the other
// numbers them. The bad ids come last, and start a further turn whose number is the count.
#include "cuda/device/order.cuh"
#include "cuda/windows/parameters.h"

namespace {

constexpr int threads = IXSI_LISTING_THREADS, warps = threads / 32, items = IXSI_LISTING_STEP / threads;

// A warp's share of one step. What follows the last pair counts as a bad id, so there always is one.
struct Heads {
  uint32_t first, group[items];
  unsigned starts[items];

  __device__ Heads(const ixsi_listing &listing, uint32_t step) : first(step + threadIdx.x / 32 * 32 * items) {
    const uint32_t terms = listing.kept ? *listing.kept : listing.windows.terms;
    const auto group_at = [&](uint32_t at) {
      uint32_t found = listing.bad_id;
      ixsi::load_if<4>(ixsi::Cached{}, at < terms, listing.windows.pairs + 8 * uint64_t{at} + 4, &found);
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
  const ixsi_windows &windows = listing.windows;
  if (ixsi::is_closed(listing.gate)) return;
  ixsi::follow_previous_kernel();
  ixsi::zero_vectors(reinterpret_cast<ixsi_address>(windows.arrivals), listing.arrival_vectors);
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
      if (at < windows.terms && at >> windows.bits << windows.bits == at)
        windows.before[at >> windows.bits] = turn;
      if (heads.starts[u] >> warp_thread & 1) {
        const bool is_bad = heads.group[u] == listing.bad_id;
        reinterpret_cast<uint32_t *>(windows.offsets.base)[turn] = at;
        listing.rows[is_bad ? windows.terms : turn] = is_bad ? turn : heads.group[u];
        if (is_bad) *windows.queue = {0, (at + (1U << windows.bits) - 1) >> windows.bits, turn, 0};
      }
      before += __popc(heads.starts[u]);
    }
    done += sums.all;
  }
}

// Whatever the offsets are, a later window gets no earlier bag.
__global__ void __launch_bounds__(threads) list_bags(const __grid_constant__ ixsi_listing listing) {
  const ixsi_windows &windows = listing.windows;
  if (ixsi::is_closed(listing.gate)) return;
  ixsi::follow_previous_kernel();
  ixsi::zero_vectors(reinterpret_cast<ixsi_address>(windows.arrivals), listing.arrival_vectors);
  const uint32_t window = blockIdx.x * threads + threadIdx.x;
  if (window >= windows.count) return;
  const auto place_of = [&](uint32_t bag) {
    return bag + static_cast<uint32_t>(ixsi_clamp(ixsi_id_at(&windows.offsets, bag), 0, windows.terms));
  };
  if (!window) {
    const uint32_t first = place_of(0) >> windows.bits,
                   end = ((place_of(listing.bags) - 1) >> windows.bits) + 1;
    *windows.queue = {first, max(first, end), listing.bags, 0};
  }
  uint32_t low = 0;
#pragma unroll 1
  for (int shift = (31 - __clz(static_cast<int>(listing.bags))) / 3 * 3; shift >= 0;
       shift -= 3) { // A step cuts in 8.
    uint32_t before = 0;
    IXSI_EACH (part, 7) {
      const uint32_t bag = low + ((part + 1) << shift) - 1;
      before += (bag < listing.bags) & (place_of(min(bag, listing.bags)) < window << windows.bits);
    }
    low += before << shift;
  }
  windows.before[window] = low;
}

} // namespace

const ixsi_kernel ixsi_count_turns_kernel = {reinterpret_cast<ixsi_function>(count_turns), threads, items};
const ixsi_kernel ixsi_list_turns_kernel = {reinterpret_cast<ixsi_function>(list_turns), threads, items};
const ixsi_kernel ixsi_list_bags_kernel = {reinterpret_cast<ixsi_function>(list_bags), threads, 1};
