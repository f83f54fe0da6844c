// Writes to the fault record.
#pragma once

#include "core/faults.h"
#include "cuda/parameters.h"

namespace ixsi {

IXSI_INLINE void keep_lowest_fault(volatile ixs_faults *faults, uint32_t kind, int64_t position,
                                   int64_t value, int64_t bound) {
  unsigned *lock = const_cast<unsigned *>(&faults->reserved[IXSI_FAULT_LOCK]);
  const auto is_lowest = [&] {
    const uint32_t noted = faults->reserved[IXSI_FAULT_KIND];
    __threadfence();
    return noted < kind || (noted == kind && position < faults->position);
  };
  while (is_lowest()) {
    if (atomicExch(lock, IXSI_FAULT_LOCKED) == IXSI_FAULT_LOCKED) continue;
    __threadfence();
    if (is_lowest()) {
      faults->position = position;
      faults->value = value;
      faults->bound = bound;
      __threadfence();
      faults->reserved[IXSI_FAULT_KIND] = kind;
    }
    __threadfence();
    atomicExch(lock, 0);
  }
}

// For a whole warp, whose positions rise from thread to thread: its first fault is its lowest.
IXSI_INLINE void count_faults(ixs_faults *faults, bool is_bad, int64_t position, int64_t value,
                              int64_t bound) {
  const unsigned bad = __ballot_sync(~0U, is_bad), negative = __ballot_sync(~0U, value < 0) & bad;
  if (static_cast<int>(threadIdx.x % 32) != __ffs(static_cast<int>(bad)) - 1) return;
  if (negative) atomicAdd(reinterpret_cast<unsigned long long *>(&faults->negative), __popc(negative));
  if (bad != negative)
    atomicAdd(reinterpret_cast<unsigned long long *>(&faults->too_large), __popc(bad ^ negative));
  keep_lowest_fault(faults, IXSI_BAD_INDEX, position, value, bound);
}

} // namespace ixsi
