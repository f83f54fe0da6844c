// The whole radix sort in one launch, which costs little where the ids are in order and it leaves at once.
//
// Blocks take the pieces of all steps from one counter, and wait until the steps before a piece are done.
// Those pieces were taken by blocks that are running, so the grid need not fit on the GPU all at once.
#include "cuda/reduce/fallback_sort.h"
#include "cuda/reduce/prepass_kernel.cuh"
#include "cuda/sort/radix.cuh"

namespace {

constexpr int threads = IXSI_SORT_THREADS, items = 8;
static_assert(threads == IXSI_PREPASS_THREADS, "one block does pieces of both");

__device__ bool reads_objection(const ixsi_verdict *verdict, uint32_t checkers) {
  const auto *bytes = reinterpret_cast<const uint8_t *>(verdict + 1);
  const uint32_t vectors = checkers / 16, last = 16 * vectors + threadIdx.x;
  uint32_t any = last < checkers ? bytes[last] : 0;
#pragma unroll 4
  for (uint32_t at = threadIdx.x; at < vectors; at += threads) {
    const uint4 vector = reinterpret_cast<const uint4 *>(bytes)[at];
    any |= vector.x | vector.y | vector.z | vector.w;
  }
  return any;
}

__device__ void do_piece(const ixsi_fallback_sort &sort, int step, uint32_t number) {
  if (step == IXSI_PASS_STEPS * sort.plan.passes) {
    ixsi::prepass::read_piece<IXSI_FALLBACK_STEPS>(sort.prepass, number);
    return;
  }
  const ixsi_sort_pass &pass = sort.plan.pass[step / IXSI_PASS_STEPS];
  switch (step % IXSI_PASS_STEPS) {
  case IXSI_COUNT_STEP: ixsi::sorting::count_digits(pass, number); break;
  case IXSI_SCAN_STEP: ixsi::sorting::scan_counts<threads>(pass, number); break;
  default: ixsi::sorting::move_pairs<threads, items>(pass, number);
  }
}

__global__ void __launch_bounds__(threads, 4)
    sort_if_out_of_order(const __grid_constant__ ixsi_fallback_sort sort) {
  ixsi::follow_previous_kernel();
  auto *verdict = reinterpret_cast<ixsi_verdict *>(sort.verdict);
  const bool is_called_off = ixsi::is_closed(sort.gate);
  const bool must_sort = __syncthreads_or(!is_called_off && reads_objection(verdict, sort.checkers));
  if (!blockIdx.x && threadIdx.x < IXSI_GATE_BYTES / 4)
    verdict->gate[threadIdx.x] = is_called_off || must_sort;
  if (!must_sort) return;

  ixsi::zero_vectors(sort.prepass.arrivals, sort.prepass.arrival_vectors);
  __shared__ uint32_t taken;
  for (int step = 0;;) {
    if (!threadIdx.x) taken = atomicAdd(&verdict->taken, 1);
    __syncthreads();
    const uint32_t piece = taken;
    for (; piece >= sort.step_start[step + 1]; step++) {
      if (step == IXSI_PASS_STEPS * sort.plan.passes) return;
    }
    if (!threadIdx.x) {
      while (*static_cast<volatile uint32_t *>(&verdict->done) < sort.step_start[step]) __nanosleep(100);
      __threadfence();
    }
    __syncthreads();
    do_piece(sort, step, piece - sort.step_start[step]);
    __syncthreads();
    if (threadIdx.x) continue;
    __threadfence();
    atomicAdd(&verdict->done, 1);
  }
}

} // namespace

const ixsi_kernel ixsi_fallback_sort_kernel = {reinterpret_cast<ixsi_function>(sort_if_out_of_order), threads,
                                               items};
