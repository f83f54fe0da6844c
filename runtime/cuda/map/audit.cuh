// Tests indices for the fault record. It is a kernel of its own, so that the others carry no code for it.
#pragma once

#include "cuda/device/faults.cuh"
#include "cuda/map/map.cuh"

namespace ixsi {

template <class Formula, int Threads, int Units>
IXSI_INLINE void audit_indices(const Launch<Formula::operands> &launch) {
  Cursor<Formula::operands> cursor[Units];
  typename Formula::template Store<OneColumn> body[Units];
  take_positions<Threads, Units>(launch, cursor);
  load_rows(&launch.frame, body, cursor);
  IXSI_EACH (u, Units) {
    const int64_t bound = body[u].bound(&launch.frame), position = static_cast<int64_t>(cursor[u].at[0]);
    count_faults(launch.frame.faults, cursor[u].live && bound >= 0, position, body[u].value(&launch.frame),
                 bound);
  }
}

} // namespace ixsi
