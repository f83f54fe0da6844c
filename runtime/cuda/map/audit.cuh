// Tests indices for the fault record. It is a kernel of its own, so that the others carry no code for it.
#pragma once

#include "cuda/device/faults.cuh"
#include "cuda/map/map.cuh"

namespace ixsi {

template <class Formula, int Threads, int Units>
IXSI_INLINE void audit_indices(const Launch<Formula::operands> &launch) {
  static_assert(Units == 1, "a warp counts one position for each thread");
  Cursor<Formula::operands> cursor[1];
  typename Formula::template Store<OneColumn> body[1];
  take_positions<Threads, 1>(launch, cursor);
  load_rows(&launch.frame, body, cursor);
  const int64_t bound = body[0].bound(&launch.frame), position = static_cast<int64_t>(cursor[0].at[0]);
  count_faults(launch.frame.faults, cursor[0].live && bound >= 0, position, body[0].value(&launch.frame),
               bound);
}

} // namespace ixsi
