// Maps and gathers. Threads take the elements in the order of the loops, so narrow rows share a warp.
//
//   elements  any layout
//   vectors   aligned rows, 16 bytes at a time
//   strided   the same for the output, while inputs may have any stride
//   rows      a dense output with rows of any length; each row is worked out once for the block
//   row words the same, two or four elements at a time, where rows are aligned to that many
//   across    picks along the output's last axis; a thread repeats its pick in several outer rows
#pragma once

#include "brief.cuh"
#include "place.cuh"

namespace ixsi {

// Moves each place to a position along the loops from `loop` up to `end`.
template <class Place, int Places>
IXSI_INLINE void locate(const ixsi_frame &frame, int loop, int end, uint32_t (&position)[Places],
                        Place (&place)[Places]) {
#pragma unroll 1
  for (; loop < end - 1; loop++) {
    IXSI_EACH (u, Places) {
      const uint32_t outer = divide(position[u], frame.divisor[loop]);
      place[u].move_near(loop, static_cast<int32_t>(position[u] - outer * frame.divisor[loop].by));
      position[u] = outer;
    }
  }
  IXSI_EACH (u, Places) place[u].move_near(loop, static_cast<int32_t>(position[u]));
}

template <int Threads, int Count, class Launch, class Place, int Units>
IXSI_INLINE void take_places(const Launch &launch, Place (&place)[Units]) {
  uint32_t position[Units];
  IXSI_EACH (u, Units) {
    position[u] = ((blockIdx.x * Units + u) * Threads + threadIdx.x) * Count;
    place[u].start(launch.operand);
    place[u].live = position[u] < launch.frame.elements;
  }
  locate(launch.frame, 0, launch.frame.loops, position, place);
  follow_previous_kernel();
}

// A warp would ask for a transposed input sector by sector. So the block first asks for its piece of the tile
// in memory's order, in which each thread stands for a vector down one column.
template <int Threads, int Count, int Operands>
IXSI_INLINE void fetch_turned(const Place<Operands> &place) {
  constexpr int rows = Threads / IXSI_TILE_VECTORS;
  static_assert(IXSI_TILE_ROWS % rows == 0, "a block must lie within a tile");
  const int thread = threadIdx.x;
  const int across = thread * Count / rows - thread % IXSI_TILE_VECTORS * Count,
            down = thread * Count % rows - thread / IXSI_TILE_VECTORS;
  Place<Operands> turned = place;
  turned.move_near(0, across);
  turned.move_near(1, down);
  IXSI_EACH (k, Operands) {
    if (k && place.operand[k].is_turned) asm volatile("prefetch.global.L1 [%0];" ::"l"(turned.at[k]));
  }
}

template <class Formula, int Threads, int Units, int Count, Layout How>
IXSI_INLINE void map(const Launch<Formula::operands> &launch) {
  Place<Formula::operands> place[Units];
  typename Formula::template Store<Columns<Count, How>> body[Units];
  take_places<Threads, Count>(launch, place);

  const Columns<Count, How> columns = {launch.operand};
  if constexpr (How == Layout::strided)
    IXSI_EACH (u, Units) fetch_turned<Threads, Count>(place[u]);
  load_all(&launch.frame, body, place, columns);
  IXSI_EACH (u, Units) columns.store(&launch.frame, body[u], place[u].at[0]);
}

template <class Formula, int Threads, int Units>
IXSI_INLINE void map_elements(const Launch<Formula::operands> &launch) {
  map<Formula, Threads, Units, 1, Layout::aligned>(launch);
}

template <class Formula, int Threads, int Units>
IXSI_INLINE void map_vectors(const Launch<Formula::operands> &launch) {
  map<Formula, Threads, Units, Formula::lanes, Layout::broadcast>(launch);
}

template <class Formula, int Threads, int Units>
IXSI_INLINE void map_strided(const Launch<Formula::operands> &launch) {
  map<Formula, Threads, Units, Formula::lanes, Layout::strided>(launch);
}

template <class Formula, int Threads, int Units, int Count = 1>
IXSI_INLINE void map_rows(const Launch<Formula::operands> &launch) {
  constexpr uint32_t stretch = Threads * Count, in_block = stretch * Units;
  using Lane = Columns<Count, Layout::near>;
  using Body = typename Formula::template Store<Lane>;
  extern __shared__ uint4 shared[];
  auto *rows = reinterpret_cast<typename Body::Row *>(shared);
  const ixsi_frame *frame = &launch.frame;
  const ixsi_divisor width = frame->divisor[0];
  const uint32_t first = blockIdx.x * in_block, first_row = divide(first, width);
  const uint32_t row_count = divide(first + in_block - 1, width) - first_row + 1;
  follow_previous_kernel();

  // Rows past the end are there too, with every test false, so that no element needs a check of its own.
#pragma unroll 1
  for (uint32_t row = threadIdx.x; row < row_count; row += Threads) {
    uint32_t position[1] = {first_row + row};
    Place<Formula::operands> place[1];
    Body body[1];
    place[0].start(launch.operand);
    place[0].live = position[0] * width.by < frame->elements;
    locate(*frame, 1, frame->loops, position, place); // With a single loop, the strides of loop 1 are 0.
    // Lanes are then counted from the block's first element, in every row.
    place[0].move_near(0, static_cast<int32_t>(first - (first_row + row) * width.by));
    load_rows(frame, body, place);
    rows[row] = body[0].row();
  }
  // The last threads, which often have no row, spare a later block the wait for its indices.
  if (const uint32_t row = Threads - 1 - threadIdx.x; Body::phases > 1 && row < row_count) {
    uint32_t position[1] = {first_row + row + frame->lead};
    Place<Formula::operands, Ahead> place[1];
    place[0].start(launch.operand);
    place[0].live = uint64_t{position[0]} * width.by < frame->elements;
    locate(*frame, 1, frame->loops, position, place);
    Body().load_row(0, frame, place[0]);
  }
  __syncthreads();

  // A row that is longer than the block acts like one just longer, which keeps this division short and exact.
  const uint32_t span = min(width.by, in_block), inverse = frame->row_inverse;
  const uint32_t own = threadIdx.x * Count,
                 start = span - min((first_row + 1) * width.by - first, span) + own;
  Body body[Units];
  IXSI_EACH (u, Units) {
    body[u].adopt(from_shared(rows + __umulhi(start + u * stretch, inverse)));
    body[u].load_lanes(0, frame, Lane{launch.operand, static_cast<int32_t>(u * stretch + own)});
  }
  constexpr int size = sizeof(typename Formula::Output);
  const ixsi_address to = launch.operand[0].base + uint64_t{first + own} * size;
  IXSI_EACH (u, Units) {
    body[u].load_lanes(1, frame, Lane{launch.operand});
    Lane{launch.operand}.store(frame, body[u], to + u * stretch * size);
  }
}

template <class Formula, int Threads, int Units>
IXSI_INLINE void map_row_words(const Launch<Formula::operands> &launch) {
  map_rows<Formula, Threads, Units, (Formula::lanes > 8 ? 4 : 2)>(launch);
}

// Threads run along the loops from 1 on, the last of which is the first stretch of loop 0.
template <class Formula, int Threads, int Units>
IXSI_INLINE void map_across(const Launch<Formula::operands> &launch) {
  const ixsi_frame *frame = &launch.frame;
  uint32_t position[1] = {blockIdx.x * Threads + threadIdx.x};
  Place<Formula::operands> place[1];
  place[0].start(launch.operand);
  place[0].live = position[0] < frame->elements;
  locate(*frame, 1, frame->loops, position, place);
  Columns<Units, Layout::spread> columns = {launch.operand};
  columns.spread(position[0], frame->extent[0]);
  typename Formula::template Store<decltype(columns)> body[1];
  follow_previous_kernel();
  load_all(frame, body, place, columns);
  columns.store(frame, body[0], place[0].at[0]);
}

} // namespace ixsi
