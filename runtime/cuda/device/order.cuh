// What kernels do to check the order of ids and offsets, and to act on it.
#pragma once

#include "cuda/device/lanes.cuh"
#include "cuda/device/order.h"

namespace ixsi {

// For a whole warp. Every warp of a grid gets the same answer.
IXSI_INLINE bool is_closed(ixsi_address gate) {
  if (!gate) return false;
  follow_previous_kernel();
  uint32_t word = 0;
  load_if<4>(Cached{}, true, gate + 4 * (threadIdx.x % 32), &word);
  return __any_sync(~0U, word);
}

// The first position out of order among every `step`th from `first` up to `end`, or else `end`.
template <int Batch>
IXSI_INLINE int64_t first_out_of_order(const ixsi_sequence &sequence, int64_t first, int64_t end,
                                       int64_t step) {
  int64_t found = end;
  if (!first && end && ixsi_is_out_of_order(&sequence, 0)) return 0;
#pragma unroll 1
  for (first = first ? first : step; first < end && found == end; first += Batch * step) {
    Id value[Batch][2];
    IXSI_EACH (u, Batch) {
      const ixsi_address at = sequence.values.base + (first + u * step) * sequence.values.stride;
      IXSI_EACH (back, 2)
        value[u][back].start(first + u * step < end, at - back * sequence.values.stride,
                             sequence.values.dtype);
    }
    IXSI_EACH (u, Batch) {
      IXSI_EACH (back, 2) value[u][back].settle(sequence.values.dtype);
      if (int64_t{value[u][0]} < int64_t{value[u][1]}) found = min(found, first + u * step);
    }
  }
  return found;
}

// For a whole block, to which it is also a barrier. Gives whether any thread has found ids out of order.
IXSI_INLINE bool give_verdict(ixsi_address address, bool is_out_of_order) {
  auto *verdict = reinterpret_cast<ixsi_verdict *>(address);
  const bool is_wrong = __syncthreads_or(is_out_of_order);
  if (!verdict || threadIdx.x) return is_wrong;
  reinterpret_cast<uint8_t *>(verdict + 1)[blockIdx.x] = is_wrong;
  if (!blockIdx.x) verdict->taken = verdict->done = 0;
  return is_wrong;
}

} // namespace ixsi
