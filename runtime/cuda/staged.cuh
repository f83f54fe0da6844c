// Gathers of single elements, from pieces of a table that are first copied to shared memory. The caches
// deliver far fewer scattered sectors than shared memory delivers words.
//
//   slabs  a block has all that some picks can reach
//   parts  for a transposed table: a block has a range of rows for one vector of columns, looks at every
//          pick, and does those that fall in its range
#pragma once

#include "map.cuh"

namespace ixsi {

// Keeps the bytes' offset within 16, so that all but the ends are copied as vectors.
template <int Threads>
IXSI_INLINE ixsi_address start_copy(uint4 *shared, ixsi_address from, uint32_t bytes) {
  const uint32_t skew = from % 16, end = skew + bytes;
  const char *source = reinterpret_cast<const char *>(from - skew);
#pragma unroll 4
  for (uint32_t at = (skew ? 1 : 0) + threadIdx.x; at < end / 16; at += Threads) {
#if __CUDA_ARCH__ >= 800
    const uint32_t to = static_cast<uint32_t>(__cvta_generic_to_shared(shared + at));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(source + 16 * at) : "memory");
#else
    shared[at] = reinterpret_cast<const uint4 *>(source)[at];
#endif
  }
  const uint32_t byte = threadIdx.x < 16 ? threadIdx.x : end / 16 * 16 + threadIdx.x - 16;
  const bool is_loose = threadIdx.x < 16 ? skew && end >= 16 : threadIdx.x < 32;
  if (is_loose && byte >= skew && byte < end) reinterpret_cast<char *>(shared)[byte] = source[byte];
  return reinterpret_cast<ixsi_address>(shared) + skew;
}

IXSI_INLINE void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

// These select by arithmetic, since a subscript that is not constant would move the place out of registers.
template <int Operands>
IXSI_INLINE ixsi_address table_at(const ixsi_table &table, const Place<Operands, Anywhere> &place) {
  ixsi_address address = 0;
  IXSI_EACH (k, Operands) address += place.at[k] * (1U << table.operand >> k & 1);
  return address;
}

template <int Operands>
IXSI_INLINE void move_table(const ixsi_table &table, Place<Operands, Anywhere> &place, uint64_t bytes) {
  IXSI_EACH (k, Operands) place.at[k] += bytes * (1U << table.operand >> k & 1);
}

template <int Threads, class Place, int Units>
IXSI_INLINE void take_picks(const ixsi_frame *frame, int first_loop, uint32_t first, const Place &origin,
                            Place (&place)[Units]) {
  uint32_t position[Units];
  IXSI_EACH (u, Units) {
    position[u] = first + u * Threads;
    place[u] = origin;
    place[u].live = position[u] < frame->table.picks;
  }
  locate(*frame, first_loop, frame->table.loops, position, place);
}

template <class Formula, int Threads, int Units>
IXSI_INLINE void map_slabs(const Launch<Formula::operands> &launch) {
  extern __shared__ uint4 shared[];
  const ixsi_frame *frame = &launch.frame;
  const ixsi_table &table = frame->table;
  Place<Formula::operands, Anywhere> origin;
  origin.start(launch.operand);
  origin.locate(*frame, table.loops, frame->loops, blockIdx.x);
  const ixsi_address slab = table_at(table, origin);
  follow_previous_kernel();
  move_table(table, origin, start_copy<Threads>(shared, slab, table.slab_bytes) - slab);
  finish_copies();

#pragma unroll 1
  for (uint32_t first = threadIdx.x; first < table.picks; first += Threads * Units) {
    const Columns<1, Layout::anywhere> column = {launch.operand};
    Place<Formula::operands, Anywhere> place[Units];
    typename Formula::template Store<Columns<1, Layout::anywhere>> body[Units];
    take_picks<Threads>(frame, 0, first, origin, place);
    load_all(frame, body, place, column);
    IXSI_EACH (u, Units) column.store(frame, body[u], place[u].at[0]);
  }
}

// Reads the table only within this block's part, and notes whether the pick is this block's to write.
template <int Count>
struct PartColumns : Columns<Count, Layout::strided> {
  int table;
  ixsi_address part;
  uint32_t part_bytes;
  bool takes_the_rest; // One part does the picks that read no row.
  mutable bool is_mine;

  template <class Vector, class Hint>
  __device__ void fetch(Vector &into, int k, bool wanted, ixsi_address row, Hint) const {
    const bool is_here = k != table || row - part < part_bytes;
    if (k == table) is_mine = wanted ? is_here : takes_the_rest;
    Columns<Count, Layout::strided>::fetch(into, k, wanted & is_here, row, Anywhere{});
  }
};

template <class Formula, int Threads, int Units>
IXSI_INLINE void map_parts(const Launch<Formula::operands> &launch) {
  extern __shared__ uint4 shared[];
  const ixsi_frame *frame = &launch.frame;
  const ixsi_table &table = frame->table;
  const uint32_t start = blockIdx.x % table.parts * table.part_bytes,
                 bytes = min(table.slab_bytes - start, table.part_bytes);
  Place<Formula::operands, Anywhere> origin;
  origin.start(launch.operand);
  origin.locate(*frame, table.loops, frame->loops, blockIdx.x / table.parts);
  const ixsi_address from = table_at(table, origin) + start;
  follow_previous_kernel();
  ixsi_address part = 0;
#pragma unroll 1
  for (int v = Formula::lanes - 1; v >= 0;
       v--) { // The host has set the operand's stride to that of the copies.
    part = start_copy<Threads>(shared + v * (table.part_bytes / 16 + 1), from + v * table.lane_stride, bytes);
  }
  move_table(table, origin, part - from);
  finish_copies();

#pragma unroll 1
  for (uint32_t first = threadIdx.x; first < table.picks; first += Threads * Units) {
    Place<Formula::operands, Anywhere> place[Units];
    typename Formula::template Store<PartColumns<Formula::lanes>> body[Units];
    take_picks<Threads>(frame, 1, first, origin, place);
    load_rows(frame, body, place);
    IXSI_EACH (u, Units) {
      const PartColumns<Formula::lanes> columns = {{launch.operand}, table.operand, part, bytes,
                                                   !start,           false};
      IXSI_EACH (phase, lane_phases) body[u].load_lanes(phase, frame, columns);
      if (columns.is_mine) columns.store(frame, body[u], place[u].at[0]);
    }
  }
}

} // namespace ixsi
