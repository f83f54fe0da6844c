#include "cuda/reduce/prepass_kernel.cuh"

namespace {

constexpr int threads = IXSI_PREPASS_THREADS;

template <int Steps>
__global__ void __launch_bounds__(threads, ixsi::resident_blocks(threads, 5))
    run_prepass(const __grid_constant__ ixsi_prepass p) {
  if (ixsi::is_closed(p.gate)) return;
  ixsi::follow_previous_kernel();
  ixsi::zero_vectors(p.arrivals, p.arrival_vectors);
  if (blockIdx.x >= p.pieces) return;
  const bool is_out_of_order = ixsi::prepass::read_piece<Steps>(p, blockIdx.x);
  if (p.verdict) ixsi::give_verdict(p.verdict, is_out_of_order);
}

} // namespace

const ixsi_kernel ixsi_prepass_kernels[3] = {{reinterpret_cast<ixsi_function>(run_prepass<1>), threads, 1},
                                             {reinterpret_cast<ixsi_function>(run_prepass<4>), threads, 4},
                                             {reinterpret_cast<ixsi_function>(run_prepass<16>), threads, 16}};
