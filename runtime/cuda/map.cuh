// Maps and gathers. Threads take the output's elements in order, so narrow rows share a warp.
//
//   elements  any layout
//   vectors   aligned rows, 16 bytes at a time
//   spans     a dense output whose rows have any length, still 16 bytes at a time
#pragma once

#include "reader.cuh"

namespace ixsi {

// Moves each reader to a position in the loops from `loop` on, and then waits for its turn.
template <class Reader, int Places>
IXSI_INLINE void locate(const ixsi_frame &frame, int loop, uint32_t (&position)[Places],
                        Reader (&reader)[Places]) {
#pragma unroll 1
  for (; loop < frame.loops - 1; loop++) {
    IXSI_EACH (u, Places) {
      const uint32_t outer = divide(position[u], frame.divisor[loop]);
      reader[u].move(loop, position[u] - outer * frame.divisor[loop].by);
      position[u] = outer;
    }
  }
  IXSI_EACH (u, Places) reader[u].move(loop, position[u]);
  follow_previous_kernel();
}

template <int Threads, int Units, int Count>
IXSI_INLINE uint32_t first_element(int unit) {
  return ((blockIdx.x * Units + unit) * Threads + threadIdx.x) * Count;
}

template <int Threads, class Launch, class Reader, int Units>
IXSI_INLINE void place(const Launch &launch, Reader (&reader)[Units]) {
  uint32_t position[Units];
  IXSI_EACH (u, Units) {
    position[u] = first_element<Threads, Units, Reader::lanes>(u);
    reader[u].start(launch.operand);
    reader[u].live = position[u] < launch.frame.elements;
  }
  locate(launch.frame, 0, position, reader);
}

template <class Formula, int Threads, int Units, int Count>
IXSI_INLINE void map(const Launch<Formula::operands> &launch) {
  using Place = Reader<Formula::operands, Count, Layout::broadcast>;
  Place reader[Units];
  typename Formula::template Store<Place> body[Units];
  place<Threads>(launch, reader);
  load_all(&launch.frame, body, reader);
  IXSI_EACH (u, Units) {
    Lanes<typename Formula::Output, Count> result;
    const uint32_t writes = evaluate(&launch.frame, body[u], result);
    if (reader[u].live) result.store_to(reader[u].at[0], writes);
  }
}

// A vector of the output may cross the end of a row. So the formula runs twice: for the lanes in the row
// where the vector starts, and for those in the next row.
template <class Formula, int Threads, int Units>
IXSI_INLINE void map_spans(const Launch<Formula::operands> &launch) {
  constexpr int lanes = Formula::lanes;
  using Place = Reader<Formula::operands, lanes, Layout::ragged>;
  using Result = Lanes<typename Formula::Output, lanes>;
  const ixsi_frame &frame = launch.frame;
  const uint32_t width = frame.divisor[0].by;
  Place reader[2 * Units];
  uint32_t row[2 * Units];
  IXSI_EACH (u, Units) {
    Place &head = reader[2 * u], &tail = reader[2 * u + 1];
    const uint32_t element = first_element<Threads, Units, lanes>(u);
    row[2 * u] = divide(element, frame.divisor[0]);
    row[2 * u + 1] = row[2 * u] + 1;
    const uint32_t column = element - row[2 * u] * width;
    head.first = 0;
    head.last = tail.first = static_cast<int>(min(width - column, uint32_t{lanes}));
    tail.last = lanes;
    head.live = element < frame.elements;
    tail.live = tail.first < lanes && element + tail.first < frame.elements;
    head.start(launch.operand);
    head.move(0, column);
    tail.start(launch.operand);
    tail.move(0, -tail.first);
  }
  locate(frame, 1, row, reader); // With a single loop, the strides of loop 1 are 0.

  typename Formula::template Store<Place> body[2 * Units];
  load_all(&frame, body, reader);
  IXSI_EACH (u, Units) {
    const Place &head = reader[2 * u], &tail = reader[2 * u + 1];
    Result result, rest;
    const uint32_t in_head = (1U << head.last) - 1;
    const uint32_t head_writes = evaluate(&frame, body[2 * u], result) & in_head;
    const uint32_t tail_writes = evaluate(&frame, body[2 * u + 1], rest) & ~in_head;
    result.splice(rest, head.last);
    const ixsi_address to =
        launch.operand[0].base + uint64_t{first_element<Threads, Units, lanes>(u)} * Result::size;
    if (head.live) result.store_to(to, head_writes | (tail.live ? tail_writes : 0));
  }
}

} // namespace ixsi
