// Checks that offsets, or ids that cannot be sorted, are in order.
//
// Blocks have no memory in common, so each one that finds a fault poisons the outputs by itself.
#include "cuda/device/faults.cuh"
#include "cuda/device/order.cuh"

namespace {

constexpr int threads = 512, units = 4;

__device__ void store(ixsi_address to, uint64_t element, int size) {
  switch (size) {
  case 1: *reinterpret_cast<uint8_t *>(to) = static_cast<uint8_t>(element); break;
  case 2: *reinterpret_cast<uint16_t *>(to) = static_cast<uint16_t>(element); break;
  case 4: *reinterpret_cast<uint32_t *>(to) = static_cast<uint32_t>(element); break;
  default: *reinterpret_cast<uint64_t *>(to) = element;
  }
}

// A warp takes a stretch of one axis at a time: of the last, unless that is too short and another is longer.
__device__ void spoil(const ixsi_poisoned &output) {
  constexpr int stretch = 1024;
  int along = output.rank - 1;
  for (int axis = along - 1; axis >= 0 && output.shape[along] < 32; axis--)
    along = output.shape[axis] > output.shape[along] ? axis : along;
  const int64_t width = output.shape[along], stretches = (width + stretch - 1) / stretch;
  int64_t pieces = stretches;
  for (int axis = 0; axis < output.rank; axis++) pieces *= axis == along ? 1 : output.shape[axis];
  for (int64_t piece = threadIdx.x / 32; piece < pieces; piece += threads / 32) {
    ixsi_address row = output.base;
    int64_t outer = piece / stretches;
#pragma unroll 1
    for (int axis = output.rank - 1; axis >= 0; axis--) {
      if (axis == along) continue;
      row += outer % output.shape[axis] * output.stride[axis];
      outer /= output.shape[axis];
    }
    const int64_t first = piece % stretches * stretch, end = min(first + stretch, width);
#pragma unroll 1
    for (int64_t column = first + threadIdx.x % 32; column < end; column += 32)
      store(row + column * output.stride[along], output.element, output.size);
  }
}

__global__ void __launch_bounds__(threads) check_order(const __grid_constant__ ixsi_order_check check) {
  const ixsi_sequence &sequence = check.sequence;
  if (!check.reads_early) ixsi::follow_previous_kernel();
  const int64_t found = ixsi::first_out_of_order<units>(sequence, blockIdx.x * threads + threadIdx.x,
                                                        sequence.count, gridDim.x * threads);
  const bool is_wrong = __syncthreads_or(found < sequence.count);
  ixsi::follow_previous_kernel();
  const uint32_t own_byte = blockIdx.x + threadIdx.x * gridDim.x;
  if (check.gate && own_byte < IXSI_GATE_BYTES && (is_wrong || check.opens_gate))
    check.gate[own_byte] = is_wrong;
  if (!is_wrong) return;

  __shared__ unsigned long long lowest;
  if (!threadIdx.x) lowest = sequence.count;
  __syncthreads();
  atomicMin(&lowest, static_cast<unsigned long long>(found));
  __syncthreads();
  if (check.faults && found == static_cast<int64_t>(lowest)) {
    ixsi::keep_lowest_fault(check.faults, IXSI_OUT_OF_ORDER, found, ixsi_id_at(&sequence.values, found),
                            ixsi_value_before(&sequence, found));
  }
  __syncthreads(); // An output may be the very same view as what was checked.
  for (int output = 0; output < check.output_count; output++) spoil(check.outputs[output]);
}

} // namespace

const ixsi_kernel ixsi_order_kernel = {reinterpret_cast<ixsi_function>(check_order), threads, units};
