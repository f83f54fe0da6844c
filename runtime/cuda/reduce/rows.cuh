// Reductions along a row. Term i goes to accumulator i % 128, and the accumulators are then folded in
// halves. A subwarp of threads holds the 128 between them, and short rows share a warp.
//
// A warp takes up to 32 rows. One thread works each out and finishes it, and the subwarps fold them in turns.
// Each piece of a long row gets a subwarp, and a second kernel reduces their results in the same way.
#pragma once

#include "cuda/reduce/fold.cuh"

namespace ixsi {

// Lanes that may lie past the row's end. A vector's stride is small, and so is a column within a piece.
template <class Formula, int Count>
struct RowColumns : Columns<Count, Count == 1 && Formula::local_operands ? Layout::anywhere : Layout::aligned,
                            (Count > 1)> {
  bool exists;

  template <class Vector, class Hint>
  __device__ void fetch(Vector &into, int k, bool wanted, ixsi_address row, Hint) const {
    RowColumns::Columns::fetch(into, k, wanted & exists, row, LoadOf<Formula, Hint>{});
  }
};

// For a whole warp. The first member of each subwarp gets its result. A smaller subwarp lacks only
// accumulators that got no term, and merging those would change nothing.
template <class Formula, int Count, int Parts>
IXSI_INLINE State<Formula, 1> fold_in_halves(State<Formula, Count> (&state)[Parts], int subwarp) {
  IXSI_EACH (p, Parts / 2) state[p].merge(state[p + Parts / 2]);
  if constexpr (Parts == 4) state[0].merge(state[1]);
#pragma unroll 1
  for (int distance = subwarp / 2; distance; distance /= 2)
    state[0].merge(shuffle(state[0], static_cast<int>(threadIdx.x) + distance));
  State<Formula, 1> lane[Count];
  IXSI_EACH (v, Count) lane[v] = state[0].lane(v);
#pragma unroll
  for (int half = Count / 2; half; half /= 2)
    IXSI_EACH (v, half) lane[v].merge(lane[v + half]);
  return lane[0];
}

// Some terms of a row. What they share is worked out, unless each has indices of its own.
template <class Formula, int Count>
struct Piece {
  using Term = typename Formula::template Term<RowColumns<Formula, Count>>;
  CursorOf<Formula> start;
  int length;
  Term row[1];

  Piece() = default;
  __device__ Piece(const Frame *frame, const CursorOf<Formula> &cursor, int64_t terms)
      : start(cursor), length(cursor.live ? static_cast<int>(terms) : 0) {
    if constexpr (Formula::has_lanes) load_rows(frame, row, {start});
  }

  // For a whole warp.
  __device__ Piece of_thread(int warp_thread) const {
    Piece other = *this;
    other.length = shuffle(length, warp_thread);
    if constexpr (Formula::has_lanes) {
      other.row[0].adopt(shuffle(row[0].row(), warp_thread));
    } else {
      IXSI_EACH (k, Formula::operands) other.start.at[k] = shuffle(start.at[k], warp_thread);
    }
    return other;
  }
};

// A thread's loads that are in flight together. They are shared evenly among some pieces, and start at column
// `first` of each.
template <class Formula, int Count>
struct Loads {
  static constexpr int count = IXSI_ROW_LOADS;
  typename Piece<Formula, Count>::Term term[count];
  RowColumns<Formula, Count> columns[count];

  template <int Pieces>
  __device__ Loads(const Frame *frame, const Piece<Formula, Count> (&pieces)[Pieces], int first,
                   int subwarp) {
    CursorOf<Formula> cursor[count];
    IXSI_EACH (u, count) {
      const auto &piece = pieces[u % Pieces];
      const int column = first + u / Pieces * subwarp * Count;
      columns[u] = {{piece.start.operand, Formula::has_lanes ? column : 0}, column < piece.length};
      if constexpr (Formula::has_lanes) term[u] = piece.row[0];
      cursor[u] = piece.start;
      cursor[u].live = column < piece.length;
      cursor[u].move(0, static_cast<uint32_t>(column));
    }
    if constexpr (!Formula::has_lanes) load_rows(frame, term, cursor);
    IXSI_EACH (phase, lane_phases)
      IXSI_EACH (u, count) term[u].load_lanes(phase, frame, columns[u]);
  }

  __device__ void add(const Frame *frame, int u, State<Formula, Count> &sum) const {
    if (columns[u].exists & term[u].is_wanted()) sum.merge(sum.of(frame, term[u]));
  }
};

// Both are for a whole warp, in which each subwarp reduces its own pieces.
template <class Formula, int Count>
IXSI_INLINE State<Formula, 1> fold_piece(const Frame *frame, const Piece<Formula, Count> (&piece)[1],
                                         int subwarp) {
  constexpr int batch = IXSI_ROW_LOADS, parts = Count < batch ? batch / Count : 1;
  State<Formula, Count> state[parts];
  IXSI_EACH (p, parts) state[p].clear();
#pragma unroll 1
  for (int first = (static_cast<int>(threadIdx.x) & (subwarp - 1)) * Count; first < piece[0].length;
       first += batch * subwarp * Count) {
    const Loads<Formula, Count> loads(frame, piece, first, subwarp);
    IXSI_EACH (u, batch) loads.add(frame, u, state[u % parts]);
  }
  return fold_in_halves(state, subwarp);
}

// Each term has an accumulator of its own, and one batch of loads takes them all.
template <class Formula, int Count, int Pieces>
IXSI_INLINE void fold_short_pieces(const Frame *frame, const Piece<Formula, Count> (&pieces)[Pieces],
                                   int subwarp, State<Formula, 1> (&sum)[Pieces]) {
  constexpr int each = IXSI_ROW_LOADS / Pieces;
  const Loads<Formula, Count> loads(frame, pieces, (static_cast<int>(threadIdx.x) & (subwarp - 1)) * Count,
                                    subwarp);
  IXSI_EACH (p, Pieces) {
    State<Formula, Count> state[each];
    IXSI_EACH (u, each) state[u].clear(), loads.add(frame, u * Pieces + p, state[u]);
    sum[p] = fold_in_halves(state, subwarp);
  }
}

// How a warp deals its pieces to subwarps; see ixsi_rows.
struct RowShare {
  int32_t subwarp_bits, in_warp;
  bool is_short;
};

// For a whole warp. Gives each thread the result of its own piece. A subwarp takes `Pieces` in a turn.
template <int Pieces, class Formula, int Count>
IXSI_INLINE State<Formula, 1> fold_in_turns(const Frame *frame, const RowShare &rows,
                                            const Piece<Formula, Count> &own) {
  const int warp_thread = threadIdx.x % 32, subwarp = 1 << rows.subwarp_bits,
            subwarps = 32 >> rows.subwarp_bits;
  State<Formula, 1> result = {};
#pragma unroll 1
  for (int first = 0; first < rows.in_warp; first += Pieces * subwarps) {
    Piece<Formula, Count> pieces[Pieces];
    State<Formula, 1> sum[Pieces];
    IXSI_EACH (p, Pieces)
      pieces[p] = own.of_thread(first + p * subwarps + (warp_thread >> rows.subwarp_bits));
    if (Pieces > 1 || (Count > 1 && rows.is_short)) {
      fold_short_pieces(frame, pieces, subwarp, sum);
    } else if constexpr (Pieces == 1) {
      sum[0] = fold_piece(frame, pieces, subwarp);
    }
    IXSI_EACH (p, Pieces) {
      const int place = warp_thread - first - p * subwarps;
      const auto moved = shuffle(sum[p], place * subwarp);
      if (place >= 0) result = moved;
    }
  }
  return result;
}

template <class Formula>
IXSI_INLINE CursorOf<Formula> start_row(const Launch<Formula::operands> &launch, uint64_t row) {
  CursorOf<Formula> cursor;
  cursor.start(launch.operand);
  cursor.live = row < launch.frame.rows.count;
  cursor.locate(launch.frame, 1, launch.frame.loops, row);
  return cursor;
}

template <class Formula, int Threads, int Count>
IXSI_INLINE void row_reduce_vectors(const Launch<Formula::operands> &launch) {
  const Frame *frame = &launch.frame;
  const ixsi_rows &rows = frame->rows;
  const int warp_thread = threadIdx.x % 32;
  const uint64_t own =
      (uint64_t{blockIdx.x} * (Threads / 32) + threadIdx.x / 32) * rows.in_warp + warp_thread;
  const uint64_t row = rows.partials ? divide(own, rows.pieces.by, rows.pieces) : own;
  auto cursor = start_row<Formula>(launch, row);
  cursor.live &= warp_thread < rows.in_warp;
  int64_t length = frame->extent[0];
  if (rows.partials) {
    const int64_t first = static_cast<int64_t>(own - row * rows.pieces.by) * rows.piece;
    cursor.move(0, first);
    length = min(length - first, rows.piece);
  }
  follow_previous_kernel();
  const Piece<Formula, Count> piece(frame, cursor, length);
  const RowShare share = {rows.subwarp_bits, rows.in_warp, rows.is_short};
  const auto result = Count > 1 && rows.is_paired ? fold_in_turns<2>(frame, share, piece)
                                                  : fold_in_turns<1>(frame, share, piece);
  if (!cursor.live) return;
  if (rows.partials) {
    reinterpret_cast<State<Formula, 1> *>(rows.partials)[own] = result;
  } else {
    finish<Formula>(frame, cursor, OneColumn{launch.operand}, result, length);
  }
}

template <class Formula, int Threads, int Count>
IXSI_INLINE void row_reduce_elements(const Launch<Formula::operands> &launch) {
  row_reduce_vectors<Formula, Threads, 1>(launch);
}

constexpr int piece_parts = IXSI_ROW_ACCUMULATORS / 32;

// A warp reduces the pieces of a row one after the other. Its first thread gets the result.
template <class Formula>
IXSI_INLINE State<Formula, 1> fold_long_row(const Frame *frame, CursorOf<Formula> from, int64_t length) {
  State<Formula, 1> state[piece_parts];
  IXSI_EACH (p, piece_parts) state[p].clear();
  const int64_t piece = ixsi_row_piece(length);
#pragma unroll 1
  for (uint32_t number = 0; length > 0; number++, length -= piece, from.move(0, piece)) {
    const Piece<Formula, 1> own[1] = {{frame, from, min(length, piece)}};
    const auto sum = shuffle(fold_piece(frame, own, 32), 0);
    IXSI_EACH (p, piece_parts) {
      if (number % IXSI_ROW_ACCUMULATORS == 32 * p + threadIdx.x % 32) state[p].merge(sum);
    }
  }
  return fold_in_halves(state, 32);
}

template <class Sum>
IXSI_INLINE Sum merge_pieces(const Sum *partials, uint32_t pieces) {
  Sum state[piece_parts];
  IXSI_EACH (p, piece_parts) state[p].clear();
#pragma unroll 4
  for (uint32_t piece = threadIdx.x % 32; piece < pieces; piece += IXSI_ROW_ACCUMULATORS) {
    IXSI_EACH (p, piece_parts) {
      if (piece + 32 * p < pieces) state[p].merge(partials[piece + 32 * p]);
    }
  }
  return fold_in_halves(state, 32);
}

// A warp takes a row. With no workspace, it reduces the pieces itself.
template <class Formula, int Threads, int>
IXSI_INLINE void row_merge_pieces(const Launch<Formula::operands> &launch) {
  const Frame *frame = &launch.frame;
  const uint32_t pieces = frame->rows.pieces.by;
  const auto *partials = reinterpret_cast<const State<Formula, 1> *>(frame->rows.partials);
  const uint64_t row = (uint64_t{blockIdx.x} * Threads + threadIdx.x) / 32;
  const auto cursor = start_row<Formula>(launch, row);
  if (!cursor.live) return;
  follow_previous_kernel();
  const auto result = partials ? merge_pieces(partials + row * pieces, pieces)
                               : fold_long_row<Formula>(frame, cursor, frame->extent[0]);
  if (threadIdx.x % 32 == 0)
    finish<Formula>(frame, cursor, OneColumn{launch.operand}, result, frame->extent[0]);
}

} // namespace ixsi
