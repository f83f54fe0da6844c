// A sum by float atomics: a map over the terms. It runs only where the caller allows it.
#pragma once

#include "map.cuh"

namespace ixsi {

template <class Formula, int Threads, int Units>
IXSI_INLINE void add_atomically(const Launch<Formula::operands> &launch) {
  using Place = Reader<Formula::operands, 1, Layout::aligned>;
  Place reader[Units];
  typename Formula::template Add<Place> body[Units];
  place<Threads>(launch, reader);
  load_all(&launch.frame, body, reader);
  IXSI_EACH (u, Units) {
    if (!reader[u].live || !body[u].writes(&launch.frame)) continue;
    const ixsi_address to = reader[u].at[1] + body[u].offset(launch.operand);
    atomicAdd(reinterpret_cast<typename Formula::Output *>(to), body[u].value(&launch.frame));
  }
}

} // namespace ixsi
