// Fills the fault record. It is a kernel of its own, so that the others carry no code for it.
#pragma once

#include "../faults.h"
#include "map.cuh"

namespace ixsi {

IXSI_INLINE void keep_lowest_fault(volatile ixs_faults *faults, int64_t position, int64_t value,
                                   int64_t bound) {
  unsigned *lock = const_cast<unsigned *>(&faults->reserved[IXSI_FAULT_LOCK]);
  const auto is_lowest = [&] {
    const bool has_position = faults->reserved[IXSI_FAULT_HAS_POSITION];
    __threadfence();
    return !has_position || position < faults->position;
  };
  while (is_lowest()) {
    if (atomicExch(lock, IXSI_FAULT_LOCKED) == IXSI_FAULT_LOCKED) continue;
    __threadfence();
    if (is_lowest()) {
      faults->position = position;
      faults->value = value;
      faults->bound = bound;
      __threadfence();
      faults->reserved[IXSI_FAULT_HAS_POSITION] = 1;
    }
    __threadfence();
    atomicExch(lock, 0);
  }
}

// Operand 0 counts positions, which rise with the thread, so a warp's first fault is its lowest.
template <class Formula, int Threads>
IXSI_INLINE void audit(const Launch<Formula::operands> &launch) {
  using Place = Reader<Formula::operands, 1, Layout::aligned>;
  Place reader[1];
  typename Formula::template Audit<Place> body[1];
  place<Threads>(launch, reader);
  load_all(&launch.frame, body, reader);
  const int64_t bound = body[0].bound(&launch.frame), value = body[0].value(&launch.frame);
  const unsigned bad = __ballot_sync(~0U, reader[0].live && bound >= 0);
  const unsigned negative = __ballot_sync(~0U, value < 0) & bad;
  if (static_cast<int>(threadIdx.x % 32) != __ffs(static_cast<int>(bad)) - 1) return;
  ixs_faults *faults = launch.frame.faults;
  if (negative) atomicAdd(reinterpret_cast<unsigned long long *>(&faults->negative), __popc(negative));
  if (bad != negative)
    atomicAdd(reinterpret_cast<unsigned long long *>(&faults->too_large), __popc(bad ^ negative));
  keep_lowest_fault(faults, static_cast<int64_t>(reader[0].at[0]), value, bound);
}

} // namespace ixsi
