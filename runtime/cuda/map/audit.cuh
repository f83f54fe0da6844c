// Tests indices for the fault record. It is a kernel of its own, so that the others carry no code for it.
#pragma once

#include "cuda/device/faults.cuh"
#include "cuda/map/map.cuh"

namespace ixsi {

template <class Formula, int Threads, int Units>
IXSI_INLINE void audit(const Launch<Formula::operands> &launch) {
  static_assert(Units == 1, "a warp counts one position for each lane");
  Place<Formula::operands> place[1];
  typename Formula::template Store<OneColumn> body[1];
  take_places<Threads, 1>(launch, place);
  load_rows(&launch.frame, body, place);
  const int64_t bound = body[0].bound(&launch.frame), position = static_cast<int64_t>(place[0].at[0]);
  count_faults(launch.frame.faults, place[0].live && bound >= 0, position, body[0].value(&launch.frame),
               bound);
}

} // namespace ixsi
