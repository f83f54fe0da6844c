// Maps with a dense output, whose rows have any length. A block works each row out once, in shared memory.
#pragma once

#include "cuda/map/map.cuh"

namespace ixsi {

// The elements of a block, and the rows that they lie in.
template <uint32_t Elements>
struct Portion {
  ixsi_divisor width;
  uint32_t first = blockIdx.x * Elements, first_row = divide(first, width);
  uint32_t row_count = divide(first + Elements - 1, width) - first_row + 1;

  // Counts an element of the block from the start of its first row. A row that is longer than the block acts
  // like one just longer, which keeps the division by frame.row_inverse short and exact.
  __device__ uint32_t from_first_row(uint32_t element) const {
    const uint32_t span = min(width.by, Elements);
    return span - min((first_row + 1) * width.by - first, span) + element;
  }
};

// Lanes are counted from the block's first element, in every row.
template <class Body, int Threads, int Operands, class Portion>
IXSI_INLINE const typename Body::Row *share_rows(const Launch<Operands> &launch, const Portion block) {
  extern __shared__ uint4 shared[];
  auto *rows = reinterpret_cast<typename Body::Row *>(shared);
  const Frame *frame = &launch.frame;
  follow_previous_kernel();

  // Rows past the end are there too, with every test false, so that no element needs a check of its own.
#pragma unroll 1
  for (uint32_t row = threadIdx.x; row < block.row_count; row += Threads) {
    uint32_t position[1] = {block.first_row + row};
    const uint32_t start = position[0] * block.width.by;
    Cursor<Operands> cursor[1];
    Body body[1];
    cursor[0].start(launch.operand);
    cursor[0].live = start < frame->elements;
    locate(*frame, 1, frame->loops, position, cursor); // With a single loop, the strides of loop 1 are 0.
    cursor[0].move_near(0, static_cast<int32_t>(block.first - start));
    load_rows(frame, body, cursor);
    rows[row] = body[0].row();
  }
  // The last threads, which often have no row, spare a later block the wait for its indices.
  if (const uint32_t row = Threads - 1 - threadIdx.x; Body::phases > 1 && row < block.row_count) {
    uint32_t position[1] = {block.first_row + row + frame->lead_rows};
    Cursor<Operands, Ahead> cursor[1];
    cursor[0].start(launch.operand);
    cursor[0].live = uint64_t{position[0]} * block.width.by < frame->elements;
    locate(*frame, 1, frame->loops, position, cursor);
    Body().load_row(0, frame, cursor[0]);
  }
  __syncthreads();
  return rows;
}

template <class Formula, int Threads, int Units>
IXSI_INLINE void map_shared_rows(const Launch<Formula::operands> &launch) {
  constexpr uint32_t in_block = Threads * Units;
  using Column = Columns<1, Layout::near>;
  using Body = typename Formula::template Store<Column>;
  const Frame *frame = &launch.frame;
  const Portion<in_block> block = {frame->divisor[0]};
  const auto *rows = share_rows<Body, Threads>(launch, block);

  const uint32_t own = threadIdx.x, start = block.from_first_row(own);
  Body body[Units];
  IXSI_EACH (u, Units) {
    body[u].adopt(from_shared(rows + __umulhi(start + u * Threads, frame->row_inverse)));
    body[u].load_lanes(0, frame, Column{launch.operand, static_cast<int32_t>(u * Threads + own)});
  }
  constexpr int size = sizeof(typename Formula::Output);
  const ixsi_address to = launch.operand[0].base + uint64_t{block.first + own} * size;
  IXSI_EACH (u, Units) {
    body[u].load_lanes(1, frame, Column{launch.operand});
    Column{launch.operand}.store(frame, body[u], to + u * Threads * size);
  }
}

} // namespace ixsi
