// Gathers of single elements, from pieces of a table that are first copied to shared memory. The caches
// deliver far fewer scattered sectors than shared memory delivers words.
#pragma once

#include "cuda/map/map.cuh"

namespace ixsi {

// Keeps the bytes' offset within 16, so that all but the ends are copied as vectors. For a warp, or a block.
template <int Threads>
IXSI_INLINE ixsi_address start_copy(uint4 *shared, ixsi_address from, uint32_t bytes) {
  const uint32_t thread = threadIdx.x % Threads, skew = from % 16, end = skew + bytes;
  const char *source = reinterpret_cast<const char *>(from - skew);
#pragma unroll 4
  for (uint32_t at = (skew ? 1 : 0) + thread; at < end / 16; at += Threads) {
#if __CUDA_ARCH__ >= 800
    const uint32_t to = static_cast<uint32_t>(__cvta_generic_to_shared(shared + at));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(source + 16 * at) : "memory");
#else
    shared[at] = reinterpret_cast<const uint4 *>(source)[at];
#endif
  }
  const uint32_t byte = thread < 16 ? thread : end / 16 * 16 + thread - 16;
  const bool is_loose = thread < 16 ? skew && end >= 16 : thread < 32;
  if (is_loose && byte >= skew && byte < end) reinterpret_cast<char *>(shared)[byte] = source[byte];
  return reinterpret_cast<ixsi_address>(shared) + skew;
}

IXSI_INLINE void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

// These select by arithmetic, since a subscript that is not constant would move the cursor out of registers.
template <int Operands>
IXSI_INLINE ixsi_address table_at(const ixsi_table &table, const Cursor<Operands, Anywhere> &cursor) {
  ixsi_address address = 0;
  IXSI_EACH (k, Operands) address += cursor.at[k] * (1U << table.operand >> k & 1);
  return address;
}

template <int Operands>
IXSI_INLINE void move_table(const ixsi_table &table, Cursor<Operands, Anywhere> &cursor, uint64_t bytes) {
  IXSI_EACH (k, Operands) cursor.at[k] += bytes * (1U << table.operand >> k & 1);
}

template <int Threads, class Cursor, int Units>
IXSI_INLINE void take_picks(const Frame *frame, int first_loop, uint32_t first, const Cursor &origin,
                            Cursor (&cursor)[Units]) {
  uint32_t position[Units];
  IXSI_EACH (u, Units) {
    position[u] = first + u * Threads;
    cursor[u] = origin;
    cursor[u].live = position[u] < frame->table.picks;
  }
  locate(*frame, first_loop, frame->table.loops, position, cursor);
}

// One column that is not read. It notes where in the slice the table would be.
struct LookingColumn : Columns<1, Layout::anywhere> {
  int table;
  ixsi_address slice;
  mutable int at = -1;

  template <class Vector, class Hint>
  __device__ void fetch(Vector &into, int k, bool wanted, ixsi_address row, Hint) const {
    if (k == table && wanted) at = static_cast<int>(row - slice);
    into.clear();
  }
};

// Whether a sample of the picks lies within half of the slice. Every warp takes the same one.
template <class Formula, class Cursor>
IXSI_INLINE bool are_clustered(const Frame *frame, const Cursor &origin) {
  const ixsi_table &table = frame->table;
  const LookingColumn column = {{origin.operand}, table.operand, table_at(table, origin)};
  Cursor cursor[1];
  typename Formula::template Store<LookingColumn> body[1];
  take_picks<32>(frame, 0, threadIdx.x % 32 * (table.picks / 32), origin, cursor);
  load_all(frame, body, cursor, column);
  const int bytes = static_cast<int>(table.slice_bytes);
  return warp_max(column.at) + warp_max(column.at < 0 ? -bytes : -column.at) < bytes / 2;
}

// A block copies a slice, which is all that some picks can reach, unless they are few and close together.
template <class Formula, int Threads, int Units>
IXSI_INLINE void gather_shared(const Launch<Formula::operands> &launch) {
  extern __shared__ uint4 shared[];
  const Frame *frame = &launch.frame;
  const ixsi_table &table = frame->table;
  Cursor<Formula::operands, Anywhere> origin;
  origin.start(launch.operand);
  origin.locate(*frame, table.loops, frame->loops, blockIdx.x);
  const ixsi_address slice = table_at(table, origin);
  follow_previous_kernel();
  if (!table.is_sampled || !are_clustered<Formula>(frame, origin)) {
    move_table(table, origin, start_copy<Threads>(shared, slice, table.slice_bytes) - slice);
    finish_copies();
  }

#pragma unroll 1
  for (uint32_t first = threadIdx.x; first < table.picks; first += Threads * Units) {
    const Columns<1, Layout::anywhere> column = {launch.operand};
    Cursor<Formula::operands, Anywhere> cursor[Units];
    typename Formula::template Store<Columns<1, Layout::anywhere>> body[Units];
    take_picks<Threads>(frame, 0, first, origin, cursor);
    load_all(frame, body, cursor, column);
    IXSI_EACH (u, Units) column.store(frame, body[u], cursor[u].at[0]);
  }
}

// A block takes a few small slices with the same picks, which it then works out once.
// Loop 0 runs from slice to slice, and the table's stride along it is that of the copies.
template <class Formula, int Threads, int Slices>
IXSI_INLINE void gather_shared_batched(const Launch<Formula::operands> &launch) {
  constexpr int units = 4;
  using Batch = Columns<Slices, Layout::anywhere, true>;
  extern __shared__ uint4 shared[];
  const Frame *frame = &launch.frame;
  const ixsi_table &table = frame->table;
  const int first_slice = blockIdx.x % table.tiles * Slices;
  const Batch batch = {launch.operand, 0, 1, min(static_cast<int>(frame->extent[0]) - first_slice, Slices)};
  Cursor<Formula::operands, Anywhere> origin;
  origin.start(launch.operand);
  origin.locate(*frame, table.loops, frame->loops, blockIdx.x / table.tiles);
  const ixsi_address slice = multiply_add(first_slice, table.slice_stride, table_at(table, origin));
  const auto pitch = static_cast<uint32_t>(launch.operand[table.operand].stride[0]),
             skew = static_cast<uint32_t>(slice % 16);
  origin.move_near(0, first_slice);
  move_table(table, origin, reinterpret_cast<ixsi_address>(shared) + skew - table_at(table, origin));
  follow_previous_kernel();
#pragma unroll 1
  for (int v = 0; v < batch.present; v++)
    start_copy<Threads>(shared + (skew + v * pitch) / 16, multiply_add(v, table.slice_stride, slice),
                        table.slice_bytes);

#pragma unroll 1
  for (uint32_t done = 0; done < table.picks; done += Threads * units) {
    Cursor<Formula::operands, Anywhere> cursor[units];
    typename Formula::template Store<Batch> body[units];
    take_picks<Threads>(frame, 1, done + threadIdx.x, origin, cursor);
    load_rows(frame, body, cursor);
    if (!done) finish_copies();
    load_lanes(frame, body, batch);
    IXSI_EACH (u, units) batch.store(frame, body[u], cursor[u].at[0]);
  }
}

// One column of a part. It reads the table in the block's copy, and notes whether a pick is this block's.
struct PartColumn : Columns<1, Layout::anywhere> {
  int table;
  ixsi_address part, copy;
  uint32_t part_bytes;
  bool takes_the_rest; // One part does the picks that read no row.
  bool only_looks;
  mutable bool is_mine;

  template <class Vector, class Hint>
  __device__ void fetch(Vector &into, int k, bool wanted, ixsi_address row, Hint) const {
    if (k == table) is_mine = wanted ? row - part < part_bytes : takes_the_rest;
    into.clear();
    if (only_looks) return;
    load_if<Vector::bytes>(Anywhere{}, wanted, k == table ? copy + (row - part) : address(k, row), into.word);
  }
};

// Lists the picks from `first` on that are this block's, until the list may overflow. Gives their count.
template <class Formula, int Threads, int Units, class Cursor>
IXSI_INLINE uint32_t list_picks(const Frame *frame, const Cursor &origin, PartColumn column, uint32_t &first,
                                uint32_t *list) {
  static_assert(Threads * Units <= IXSI_PART_PICKS, "one look must fit in the list");
  __shared__ uint32_t taken;
  if (!threadIdx.x) taken = 0;
  __syncthreads();
  column.only_looks = true;
  uint32_t count = 0;
#pragma unroll 1
  for (; first < frame->table.picks && count <= IXSI_PART_PICKS - Threads * Units; first += Threads * Units) {
    Cursor cursor[Units];
    typename Formula::template Store<PartColumn> body[Units];
    take_picks<Threads>(frame, 1, first + threadIdx.x, origin, cursor);
    load_rows(frame, body, cursor);
    IXSI_EACH (u, Units) {
      body[u].load_lanes(0, frame, column);
      const bool is_mine = column.is_mine & body[u].is_wanted();
      if (is_mine) list[atomicAdd(&taken, 1)] = first + u * Threads + threadIdx.x;
      count += __syncthreads_count(is_mine);
    }
  }
  return count;
}

// Each thread works out the row of one listed pick, and the warp then does them one by one.
template <class Formula, int Threads, class Cursor>
IXSI_INLINE void do_picks(const Frame *frame, const Cursor &origin, const PartColumn &column, bool has_column,
                          const uint32_t *list, uint32_t count) {
  using Body = typename Formula::template Store<PartColumn>;
#pragma unroll 1
  for (uint32_t done = 0; !done || done < count; done += Threads) {
    const uint32_t at = done + threadIdx.x % 32 * (Threads / 32) + threadIdx.x / 32;
    Cursor cursor[1];
    Body body[1];
    take_picks<Threads>(frame, 1, at < count ? list[at] : frame->table.picks, origin, cursor);
    load_rows(frame, body, cursor);
    if (!done) finish_copies();
    const int picks = __popc(__ballot_sync(~0U, at < count));
#pragma unroll 2
    for (int warp_thread = 0; warp_thread < picks; warp_thread++) {
      Body pick[1];
      pick[0].adopt(shuffle(body[0].row(), warp_thread));
      const ixsi_address to = shuffle(cursor[0].at[0], warp_thread);
      if (!has_column) continue;
      load_lanes(frame, pick, column);
      column.store(frame, pick[0], column.address(0, to));
    }
  }
  __syncthreads();
}

// A block lists the picks that fall in its range of rows of a transposed table, and does them for 32 columns
// at a time.
template <class Formula, int Threads, int Units>
IXSI_INLINE void gather_shared_transposed(const Launch<Formula::operands> &launch) {
  constexpr int pitch = IXSI_PART_BYTES / 16 + 1;
  extern __shared__ uint4 shared[];
  auto *list = reinterpret_cast<uint32_t *>(shared + IXSI_PART_COLUMNS * pitch);
  const Frame *frame = &launch.frame;
  const ixsi_table &table = frame->table;
  const uint32_t start = blockIdx.x % table.parts * IXSI_PART_BYTES,
                 strip = blockIdx.x / table.parts % table.strips;
  const uint32_t bytes = min(table.slice_bytes - start, uint32_t{IXSI_PART_BYTES});
  const int64_t step = launch.operand[table.operand].stride[0];
  const int warp_thread = threadIdx.x % 32;
  follow_previous_kernel();

#pragma unroll 1
  for (uint32_t first = 0, count = 0; first < table.picks;) {
#pragma unroll 1
    for (uint32_t tile = strip; tile < table.tiles; tile += table.strips) {
      const int first_column = tile * IXSI_PART_COLUMNS;
      const int columns = min(static_cast<int>(frame->extent[0]) - first_column, IXSI_PART_COLUMNS);
      Cursor<Formula::operands, Anywhere> origin;
      origin.start(launch.operand);
      origin.locate(*frame, table.loops, frame->loops, blockIdx.x / table.parts / table.strips);
      origin.move(0, first_column);
      const ixsi_address part = table_at(table, origin) + start;
#pragma unroll 1
      for (int v = threadIdx.x / 32; v < columns; v += Threads / 32)
        start_copy<32>(shared + v * pitch, part + v * step, bytes);
      const ixsi_address copy =
          reinterpret_cast<ixsi_address>(shared + warp_thread * pitch) + (part + warp_thread * step) % 16;
      const PartColumn column = {{launch.operand, warp_thread}, table.operand, part, copy, bytes, !start};
      if (tile == strip) count = list_picks<Formula, Threads, Units>(frame, origin, column, first, list);
      do_picks<Formula, Threads>(frame, origin, column, warp_thread < columns, list, count);
    }
  }
}

} // namespace ixsi
