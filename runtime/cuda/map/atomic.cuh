// A sum by float atomics: a map over the terms. It runs only where the caller allows it.
#pragma once

#include "cuda/map/map.cuh"

namespace ixsi {

template <class Formula, int Threads, int Units>
IXSI_INLINE void add_atomically(const Launch<Formula::operands> &launch) {
  Place<Formula::operands> place[Units];
  typename Formula::template Store<OneColumn> body[Units];
  take_places<Threads, 1>(launch, place);
  load_rows(&launch.frame, body, place);
  IXSI_EACH (u, Units) {
    if (!body[u].is_wanted()) continue;
    const ixsi_address to = place[u].at[1] + body[u].offset(launch.operand);
    atomicAdd(reinterpret_cast<typename Formula::Output *>(to), body[u].value(&launch.frame));
  }
}

} // namespace ixsi
