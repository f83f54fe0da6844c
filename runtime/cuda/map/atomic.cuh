// A sum by float atomics: a map over the terms. It runs only where the caller allows it.
#pragma once

#include "cuda/map/map.cuh"

namespace ixsi {

template <class Formula, int Threads, int Units>
IXSI_INLINE void scatter_atomic(const Launch<Formula::operands> &launch) {
  Cursor<Formula::operands> cursor[Units];
  typename Formula::template Store<OneColumn> body[Units];
  take_positions<Threads, 1>(launch, cursor);
  load_rows(&launch.frame, body, cursor);
  IXSI_EACH (u, Units) {
    if (!body[u].is_wanted()) continue;
    const ixsi_address to = cursor[u].at[1] + body[u].offset(launch.operand);
    atomicAdd(reinterpret_cast<typename Formula::Output *>(to), body[u].value(&launch.frame));
  }
}

} // namespace ixsi
