// Reductions along a row. Term i goes to accumulator i % 128, and the accumulators are then folded in
// halves. A subwarp of threads holds the 128 between them, and short rows share a warp.
#pragma once

#include "cuda/reduce/fold.cuh"

namespace ixsi {

template <class Formula, int Threads, int Count>
IXSI_INLINE void row_reduce_vectors(const Launch<Formula::operands> &launch) {
  constexpr int stretch =
      Count < 4 ? 32 * Count : IXSI_ROW_ACCUMULATORS; // Terms that a full subwarp reads at once.
  constexpr int parts = IXSI_ROW_ACCUMULATORS / stretch, batch = 4;
  const Frame *frame = &launch.frame;
  const int subwarp = 1 << frame->rows.subwarp_bits, member = static_cast<int>(threadIdx.x) & (subwarp - 1);
  const int64_t row = (int64_t{blockIdx.x} * Threads + threadIdx.x) >> frame->rows.subwarp_bits;
  const bool has_row = row < frame->rows.count;
  Cursor<Formula::operands> next;
  next.start(launch.operand);
  next.locate(*frame, 1, frame->loops, row);
  next.move(0, static_cast<uint32_t>(member * Count));
  follow_previous_kernel();

  State<Formula, Count> state[parts];
  IXSI_EACH (p, parts) state[p].clear();
#pragma unroll 1
  for (int64_t left = has_row ? frame->extent[0] - member * Count : 0; left > 0; left -= batch * stretch) {
    Cursor<Formula::operands> cursor[batch];
    typename Formula::template Term<Columns<Count, Layout::aligned>> term[batch];
    IXSI_EACH (u, batch) {
      cursor[u] = next;
      cursor[u].live = u * stretch < left;
      next.move(0, uint32_t{stretch});
    }
    load_all(frame, term, cursor, Columns<Count, Layout::aligned>{launch.operand});
    IXSI_EACH (u, batch) state[u % parts].add(frame, term[u]);
  }

  // A smaller subwarp lacks only accumulators that got no term, and merging those would change nothing.
  IXSI_EACH (p, parts / 2) state[p].merge(state[p + parts / 2]);
  if constexpr (parts == 4) state[0].merge(state[1]);
#pragma unroll 1
  for (int distance = subwarp / 2; distance; distance /= 2)
    state[0].merge(shuffle(state[0], static_cast<int>(threadIdx.x) + distance));
  State<Formula, 1> lane[Count];
  IXSI_EACH (v, Count) lane[v] = state[0].lane(v);
#pragma unroll
  for (int half = Count / 2; half; half /= 2)
    IXSI_EACH (v, half) lane[v].merge(lane[v + half]);

  // What is stored does not move along the row, so the cursor still points at it.
  if (has_row && !member) finish<Formula>(frame, next, OneColumn{launch.operand}, lane[0], frame->extent[0]);
}

template <class Formula, int Threads, int Count>
IXSI_INLINE void row_reduce_elements(const Launch<Formula::operands> &launch) {
  row_reduce_vectors<Formula, Threads, 1>(launch);
}

} // namespace ixsi
