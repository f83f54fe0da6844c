// Tests indices for the fault record. It is a kernel of its own, so that the others carry no code for it.
#pragma once

#include "faults.cuh"
#include "map.cuh"

namespace ixsi {

template <class Formula, int Threads>
IXSI_INLINE void audit(const Launch<Formula::operands> &launch) {
  using Place = Reader<Formula::operands, 1, Layout::aligned>;
  Place reader[1];
  typename Formula::template Audit<Place> body[1];
  place<Threads>(launch, reader);
  load_all(&launch.frame, body, reader);
  const int64_t bound = body[0].bound(&launch.frame), position = reader[0].counter(0);
  count_faults(launch.frame.faults, reader[0].live && bound >= 0, position, body[0].value(&launch.frame),
               bound);
}

} // namespace ixsi
