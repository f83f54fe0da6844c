// A team of threads folds one block of terms at a time, for one stretch of a row.
//
// This suits groups of many terms whose rows are often in cache. It keeps no list, so a team gets to its
// first load sooner. There are two loops, of columns and of groups, and all strides fit in 32 bits.
#pragma once

#include "cuda/reduce/subwarps.cuh"

namespace ixsi {

// A block of a group. It waits in shared memory, and takes no registers during the fold.
struct alignas(16) Waiting {
  uint32_t group, begin, length, before;
};

constexpr int rows_each = 2;

// Each member works out the rows of a few terms, and then all read their lanes of those rows.
template <class Formula, int Batch, class Columns>
IXSI_INLINE void fold_shared_rows(const ixsi_frame *frame, const Team &team, const Waiting *entry,
                                  const Columns &columns, typename Formula::TermRow *rows,
                                  State<Formula, Columns::count> &state) {
  constexpr int tested = Columns::count > 4 && Batch > 4 ? Batch / 2 : Batch;
  using Term = typename Formula::template Term<Columns>;
  const int round = rows_each * team.size, first_own = rows_each * team.member;
#pragma unroll 1
  for (int done = 0, left = 1; left > 0; done += round, left -= round) {
    const Waiting block = from_shared(entry);
    const int terms = static_cast<int>(min(block.length - block.before, uint32_t{IXSI_BLOCK})) - done;
    const uint32_t position = block.begin + block.before + done + first_own;
    left = warp_max(terms);
    Place<Formula::operands> place[rows_each];
    Term own[rows_each];
    IXSI_EACH (u, rows_each) {
      place[u].start(columns.operand);
      place[u].move_near(1, static_cast<int32_t>(block.group));
      place[u].live = first_own + u < terms;
      place[u].move_terms_near(static_cast<int32_t>(position + u));
    }
    if (place[0].live && first_own % 16 == 0) look_ahead<Formula>(frame, place[0], position, 0);
    load_rows(frame, own, place);
    __syncwarp();
    IXSI_EACH (u, rows_each) rows[first_own + u] = own[u].row();
    __syncwarp();
    int row = 0;
    // Vectors of many lanes are short of instructions, not of bandwidth. They get a loop free of tests.
    if constexpr (Columns::count > 4) {
      bool is_plain = true;
      IXSI_EACH (u, rows_each) is_plain &= own[u].is_wanted();
      const int plain = round - warp_max(is_plain ? 0 : round - first_own);
#pragma unroll 1
      for (; row + Batch <= plain; row += Batch) fold_plain_batch<Batch>(frame, columns, rows + row, state);
    }
#pragma unroll 1
    for (; row < min(left, round); row += tested) {
      Term term[tested];
      adopt_rows(term, rows + row);
      load_lanes(frame, term, columns);
      IXSI_AFTER_LOADS
        IXSI_EACH (u, tested) state.add(frame, term[u]);
    }
  }
}

template <class Formula, int Threads, int Batch>
IXSI_INLINE void reduce_singly(const Launch<Formula::operands> &launch) {
  constexpr int Count = Formula::lanes;
  __shared__ Waiting waiting[Threads + Threads / 32]; // Each warp has an empty one, for its idle teams.
  alignas(16) __shared__ typename Formula::TermRow rows[rows_each * Threads];
  const ixsi_frame *frame = &launch.frame;
  const ixsi_groups &groups = frame->groups;
  const Team team(groups);
  const auto item = find_item<uint32_t, Threads, false>(groups);
  const auto own = of_member(groups, item, team.member);
  const bool looks = has_member(groups, item, team.member);
  follow_previous_kernel();

  const auto span = looks ? find_span<false>(groups, item.is_slot, own.number) : Span<uint32_t>{};
  const auto block = block_of(own, span);
  waiting[threadIdx.x] = {span.group, span.begin, span.length, block.first - span.begin};
  if (threadIdx.x % 32 == 0) waiting[Threads + threadIdx.x / 32] = {};
  __syncwarp();

  const auto row_units = static_cast<uint32_t>(groups.row_units);
  const Columns<Count, Layout::aligned, true> columns = {
      launch.operand, static_cast<int>(min(item.unit, row_units - 1)) * Count};

#pragma unroll 1
  for (unsigned busy = team.vote(block.terms >= groups.skips_empty); __any_sync(~0U, busy);
       busy &= busy - 1) {
    const Waiting *entry = waiting + (busy ? team.leader() + __ffs(busy) - 1 : Threads + threadIdx.x / 32);
    State<Formula, Count> state;
    state.clear();
    fold_shared_rows<Formula, Batch>(frame, team, entry, columns, rows + rows_each * team.leader(), state);

    if (!busy || item.unit >= row_units) continue;
    Waiting done = from_shared(entry);
    if (done.length > IXSI_BLOCK) {
      const uint32_t first_slot = done.begin / IXSI_SLOT;
      const Item<uint32_t> slot = {true, first_slot + done.before / IXSI_BLOCK, 0, item.unit};
      if (!climb<12 * Batch>(groups, slot, first_slot, done.length, state)) continue;
      done = from_shared(entry);
    }
    Place<Formula::operands> place;
    place.start(launch.operand);
    place.move_near(1, static_cast<int32_t>(done.group));
    place.move_near(0, columns.first);
    finish<Formula>(frame, place, columns, state, done.length);
  }
}

} // namespace ixsi
