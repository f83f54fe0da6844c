// Reductions over groups of consecutive terms. See items.cuh for how the work is divided.
//
//   vectors, spread    a team of threads for each stretch of a row; aligned, or in any layout
//   narrow             a thread for each output: for rows of a few bytes, and for any layout at all
//   solo               the same with no workspace and no other launch
#pragma once

#include "items.cuh"
#include "small.cuh"

namespace ixsi {

constexpr int short_batch = 2; // Many groups have a term or two, and should not pay for a full batch.

template <class Formula, int Batch, class Row, class Columns, class State>
IXSI_INLINE void fold_rows(const ixsi_frame *frame, const Row *rows, const Columns &columns, State &state) {
  typename Formula::template Term<Columns> term[Batch];
  IXSI_EACH (u, Batch) adopt<Row>(term[u], rows + u);
  const auto fold = [&] {
    load_lanes(frame, term, columns);
    IXSI_EACH (u, Batch) state.add(frame, term[u]);
  };
  // Vectors of many lanes are short of instructions, not of bandwidth. They get a copy free of tests.
  bool all_count = Batch > 4 && Columns::count > 4;
  IXSI_EACH (u, Batch) all_count &= term[u].is_wanted();
  if (all_count) {
    IXSI_EACH (u, Batch) term[u].want();
    fold();
  } else {
    fold();
  }
}

// Each member of the team works out the row of one term, and then all read their lanes of those rows.
// The whole warp calls this together.
template <class Formula, int Threads, int Batch, class Columns, class State>
IXSI_INLINE void fold_as_team(const ixsi_frame *frame, const Place<Formula::operands> &row,
                              const Columns &columns, const Block &block, State &state) {
  __shared__ typename Formula::TermRow rows[Threads];
  const int team = 1 << frame->groups.team_bits, member = static_cast<int>(threadIdx.x) & (team - 1);
  const int most = warp_max(block.terms);
#pragma unroll 1
  for (int done = 0; done < most; done += team) {
    Place<Formula::operands> place[1] = {row};
    typename Formula::template Term<Columns> term[1];
    place[0].live = done + member < block.terms;
    move_to_term<Formula>(frame, place[0], block.first + done + member);
    load_rows(frame, term, place);
    __syncwarp();
    rows[threadIdx.x] = term[0];

    __syncwarp();
    const auto *next = rows + (threadIdx.x - member);
    int left = min(most - done, team);
#pragma unroll 1
    for (; left > short_batch; left -= Batch, next += Batch)
      fold_rows<Formula, Batch>(frame, next, columns, state);
    if (left > 0) fold_rows<Formula, short_batch>(frame, next, columns, state);
  }
}

template <class Formula, int Threads, int Batch, Layout How>
IXSI_INLINE void reduce_segments(const Launch<Formula::operands> &launch) {
  constexpr int Count = Formula::lanes;
  __shared__ Span spans[Threads];
  const ixsi_frame *frame = &launch.frame;
  const ixsi_groups &groups = frame->groups;
  const Item item = find_item<Threads>(groups);
  const int member = static_cast<int>(threadIdx.x) & ((1 << groups.team_bits) - 1);
  const int64_t runs = groups.runs[item.is_slot];
  const auto in_run = [&](int place) {
    return Item{item.is_slot, item.number + place * runs, item.row, item.unit};
  };
  follow_previous_kernel();

  // Each member looks at one group or slot of the run. They lie far apart, since busy ones come together.
  const bool looks = member < groups.run[item.is_slot] && item.number < runs;
  const Span mine = looks ? find_span(groups, item.is_slot, in_run(member).number) : Span{-1, 0, 0};
  const int terms = block_of(in_run(member), mine).terms;
  if (__all_sync(~0U, terms < 0)) return;
  const auto in_team = [&](bool test) {
    return __ballot_sync(~0U, test) >> (threadIdx.x % 32 - member) & ~0U >> (32 - (1 << groups.team_bits));
  };
  unsigned empty = in_team(terms == 0), busy = in_team(terms > 0);
  spans[threadIdx.x] = mine;
  __syncwarp();

  const bool has_column = item.unit < groups.row_units;
  const int64_t first_column = (item.unit - member) * Count;
  const int in_stretch = static_cast<int>(min(item.unit, groups.row_units - 1) - (item.unit - member));
  const int64_t column = first_column + in_stretch * (How == Layout::spread ? 1 : Count);
  Columns<Count, How> columns = {launch.operand};
  if (How == Layout::spread)
    columns.spread(in_stretch, min(frame->extent[0] - first_column, int64_t{Count} << groups.team_bits));
  const auto row = at_row<Formula>(launch, item);
  const auto at_column = [&](int64_t group) {
    auto place = at_group<Formula>(frame, row, group);
    place.move(0, column);
    return place;
  };
  State<Formula, Count> state;
  if (!Formula::skips_empty(frame) && has_column) {
    state.clear();
#pragma unroll 1
    for (; empty; empty &= empty - 1)
      finish<Formula>(frame, at_column(in_run(__ffs(empty) - 1).number), columns, state, 0);
  }

#pragma unroll 1
  for (; __any_sync(~0U, busy); busy &= busy - 1) {
    const int next = busy ? __ffs(busy) - 1 : 0;
    // Read anew at each use, so that it takes no registers during the fold.
    const volatile Span &span = spans[threadIdx.x - member + next];
    const auto read_span = [&] { return Span{span.group, span.begin, span.length}; };
    const Block block = busy ? block_of(in_run(next), read_span()) : Block{0, 0};
    state.clear();
    if constexpr (!Formula::shares_rows) {
      fold_block<Formula, Batch, short_batch>(frame, at_column(span.group), columns, block.first, block.terms,
                                              state);
    } else if (1 << groups.team_bits < Batch) { // Too few members to share a batch between them.
      fold_block<Formula, Batch / 2>(frame, at_column(span.group), columns, block.first, block.terms, state);
    } else {
      auto in_row = columns;
      in_row.first = column;
      fold_as_team<Formula, Threads, Batch>(frame, at_group<Formula>(frame, row, span.group), in_row, block,
                                            state);
    }
    if (!busy || !has_column || (item.is_slot && !climb(groups, in_run(next), read_span(), state))) continue;
    finish<Formula>(frame, at_column(span.group), columns, state, span.length);
  }
}

template <class Formula, int Threads, int Batch>
IXSI_INLINE void reduce_vectors(const Launch<Formula::operands> &launch) {
  reduce_segments<Formula, Threads, Batch, Layout::aligned>(launch);
}

template <class Formula, int Threads, int Batch>
IXSI_INLINE void reduce_spread(const Launch<Formula::operands> &launch) {
  reduce_segments<Formula, Threads, Batch, Layout::spread>(launch);
}

// Where rows have a few bytes, the threads of a warp would each read a different sector. So half-warps
// evaluate 16 consecutive terms of one thread's block at a time, and hand them over in shared memory.
template <class Formula, int Threads, int Batch>
IXSI_INLINE void fold_for_each_other(const ixsi_frame *frame, Place<Formula::operands> start,
                                     const Block &block, State<Formula, 1> &state) {
  constexpr int stretch = 16;
  __shared__ State<Formula, 1> staged[Threads][stretch + 1];
  __shared__ ixsi_address starts[Formula::operands][Threads];
  __shared__ uint32_t firsts[Threads];
  __shared__ int counts[Threads];
  if (!Formula::was_sorted) start.move_terms(block.first);
  IXSI_EACH (k, Formula::operands) starts[k][threadIdx.x] = start.at[k];
  firsts[threadIdx.x] = static_cast<uint32_t>(block.first);
  counts[threadIdx.x] = block.terms;
  __syncwarp();

  const int lane = threadIdx.x % stretch, half = threadIdx.x - lane, most = warp_max(block.terms);
#pragma unroll 1
  for (int done = 0; done < most; done += stretch) {
#pragma unroll 1
    for (int owner = half; owner < half + stretch; owner += Batch) {
      Place<Formula::operands> place[Batch];
      typename Formula::template Term<OneColumn> term[Batch];
      uint32_t steps[Batch];
      IXSI_EACH (u, Batch) {
        place[u].operand = start.operand;
        place[u].live = done + lane < counts[owner + u];
        IXSI_EACH (k, Formula::operands) place[u].at[k] = starts[k][owner + u];
        steps[u] = done + lane;
        const ixsi_address pair = frame->groups.pairs + 8 * uint64_t{firsts[owner + u] + steps[u]};
        if (Formula::was_sorted) load_if<4>(Cached{}, place[u].live, pair, &steps[u]);
      }
      IXSI_EACH (u, Batch) place[u].move_terms(steps[u]);
      load_all(frame, term, place, OneColumn{start.operand});
      IXSI_EACH (u, Batch) staged[owner + u][lane] = State<Formula, 1>::of(frame, term[u]);
    }
    __syncwarp();
    IXSI_EACH (t, stretch) state.merge(staged[threadIdx.x][t]);
    __syncwarp();
  }
}

template <class Formula, int Threads, int Batch>
IXSI_INLINE void reduce_narrow(const Launch<Formula::operands> &launch) {
  constexpr int few = 4;
  const ixsi_frame *frame = &launch.frame;
  const ixsi_groups &groups = frame->groups;
  const Item item = find_item<Threads>(groups);
  auto place = at_row<Formula>(launch, item);
  place.move(0, item.unit);
  follow_previous_kernel();
  const Span span = find_span(groups, item.is_slot, item.number);
  const Block block = block_of(item, span);
  place = at_group<Formula>(frame, place, max(span.group, int64_t{0}));
  State<Formula, 1> state;
  state.clear();
  if (groups.has_wide_rows || warp_max(block.terms) <= 2 * few) {
    fold_block<Formula, few>(frame, place, OneColumn{launch.operand}, block.first, block.terms, state);
  } else {
    fold_for_each_other<Formula, Threads, Batch>(frame, place, block, state);
  }
  if (block.terms < Formula::skips_empty(frame) || (item.is_slot && !climb(groups, item, span, state)))
    return;
  finish<Formula>(frame, place, OneColumn{launch.operand}, state, span.length);
}

template <class Formula, int Threads, int Batch>
IXSI_INLINE void reduce_solo(const Launch<Formula::operands> &launch) {
  const ixsi_frame *frame = &launch.frame;
  const Item item = deal(frame->groups, false, int64_t{blockIdx.x} * Threads + threadIdx.x);
  auto place = at_row<Formula>(launch, item);
  place.move(0, item.unit);
  follow_previous_kernel();
  const Span span = find_span(frame->groups, false, item.number);
  if (span.group < 0 || (!span.length && Formula::skips_empty(frame))) return;
  place = at_group<Formula>(frame, place, span.group);

  // Counts blocks in base 128. pending[level] holds the results that wait there, if that digit is not 0.
  State<Formula, 1> pending[IXSI_LEVELS], state;
  for (int64_t left = span.length, block = 0; left > 0 || !block; left -= IXSI_BLOCK, block++) {
    const bool is_last = left <= IXSI_BLOCK;
    state.clear();
    fold_block<Formula, Batch>(frame, place, OneColumn{launch.operand}, span.begin + block * IXSI_BLOCK,
                               is_last ? static_cast<int>(left) : IXSI_BLOCK, state);
    int64_t digits = block;
#pragma unroll 1
    for (int level = 0; digits || !is_last; level++, digits /= IXSI_BLOCK) {
      if (digits % IXSI_BLOCK) {
        pending[level].merge(state);
        state = pending[level];
      }
      pending[level] = state;
      if (!is_last && digits % IXSI_BLOCK != IXSI_BLOCK - 1) break;
    }
  }
  finish<Formula>(frame, place, OneColumn{launch.operand}, state, span.length);
}

} // namespace ixsi
