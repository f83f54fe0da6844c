// Fills a dense output with what an empty group gets, if that is one value. Where most groups are empty, this
// is faster than visiting them.
#pragma once

#include "cuda/reduce/fold.cuh"

namespace ixsi {

template <class Formula, int Threads, int Units>
IXSI_INLINE void fill_empty(const Launch<Formula::operands> &launch) {
  using Output = typename Formula::Output;
  const Frame *frame = &launch.frame;
  Cursor<Formula::operands> cursor[1];
  typename Formula::template Store<OneColumn> body[1];
  cursor[0].start(launch.operand);
  State<Formula, 1> empty;
  empty.clear();
  hand_over(empty, 0, body[0]);
  follow_previous_kernel();
  zero_vectors(frame->groups.arrivals, frame->groups.arrival_vectors);
  load_all(frame, body, cursor, OneColumn{launch.operand});
  if (!body[0].is_wanted() || !body[0].writes(frame, 0)) return;

  Lanes<Output, 1> one;
  Lanes<Output, 16 / sizeof(Output)> vector;
  one.set(0, body[0].value(frame, 0));
  vector.clear();
  vector.join(one);
  const ixsi_address low = launch.operand[0].low, high = launch.operand[0].high;
  const ixsi_address start = (low + 15) / 16 * 16, end = high / 16 * 16;
  IXSI_EACH (u, Units) {
    const ixsi_address to = start + 16 * ((uint64_t{blockIdx.x} * Units + u) * Threads + threadIdx.x);
    store_if<16>(to < end, to, vector.word);
  }
  if (blockIdx.x) return;
  const ixsi_address head = low + threadIdx.x * sizeof(Output), tail = end + threadIdx.x * sizeof(Output);
  store_if<sizeof(Output)>(head < min(start, high), head, one.word);
  store_if<sizeof(Output)>(tail >= start && tail < high, tail, one.word);
}

} // namespace ixsi
