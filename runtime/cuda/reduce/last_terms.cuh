// A scatter in which the last term wins, and no other is read. A term is the last of its group unless the
// next pair has the same group, whether the pairs were sorted or only struck out; see sort/winners.h.
//
// A thread copies the same columns of a few terms.
#pragma once

#include "cuda/reduce/partition.cuh"

namespace ixsi {

template <class Formula, int Threads, int Units, int Count = 1>
IXSI_INLINE void overwrite_elements(const Launch<Formula::operands> &launch) {
  const Frame *frame = &launch.frame;
  const ixsi_partition &groups = frame->groups;
  const uint64_t thread = uint64_t{blockIdx.x} * Threads + threadIdx.x;
  WorkItem<uint64_t> item = deal(groups, false, thread, 0);
  if (Count == 1 && groups.runs_along_groups) {
    const auto along = deal_along_groups(groups, false, static_cast<uint32_t>(thread));
    item = {false, along.number, along.row, along.unit};
  }
  if (item.number >= groups.runs[0]) return;
  auto row = at_row<Formula>(launch, item);
  row.move(0, item.unit * Count);
  follow_previous_kernel();

  uint32_t pair[Units][2], next_group[Units];
  IXSI_EACH (u, Units) {
    const uint64_t position = item.number + u * groups.runs[0];
    pair[u][0] = pair[u][1] = next_group[u] = ~0U;
    load_if<8>(Cached{}, position < groups.terms, groups.pairs + 8 * position, pair[u]);
    load_if<4>(Cached{}, position + 1 < groups.terms, groups.pairs + 8 * position + 12, &next_group[u]);
  }
  Cursor<Formula::operands> cursor[Units], of_term[Units];
  IXSI_EACH (u, Units) {
    cursor[u] = row;
    cursor[u].live = (pair[u][1] < groups.count) & (pair[u][1] != next_group[u]);
    cursor[u] = at_group<Formula>(frame, cursor[u], uint64_t{cursor[u].live ? pair[u][1] : 0});
    of_term[u] = cursor[u];
    of_term[u].move_terms(pair[u][0]);
  }
  copy_terms<Formula>(frame, of_term, cursor, Columns<Count, Layout::aligned>{launch.operand});
}

template <class Formula, int Threads, int Units>
IXSI_INLINE void overwrite_vectors(const Launch<Formula::operands> &launch) {
  overwrite_elements<Formula, Threads, Units, Formula::lanes>(launch);
}

} // namespace ixsi
