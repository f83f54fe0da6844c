// The work items of a keyed reduction. A thread folds at most one block of terms at a time, so the work is
// even whatever the groups' lengths. There are two kinds of item:
//
//   A run takes a few groups, and does those that have one block at most.
//   A slot does one block of a longer group. There is a slot for every 64 terms, and block k of a group that
//   starts at term b goes to slot b / 64 + k. Groups of over 128 terms cannot collide there, and the slot's
//   own last term lies in the group, which is how a slot finds its work.
//
// A slot stores its partial result and counts its arrival. The last of up to 128 to arrive folds them in
// order, and takes the result a level up, where the same rule holds with slots in place of terms.
#pragma once

#include "fold.cuh"

namespace ixsi {

// An item's columns are dealt to teams: threads side by side in a warp, within one row along loop 0.
struct Item {
  bool is_slot;
  int64_t number, row, unit;
};

template <class Number>
IXSI_INLINE Item deal_as(const ixsi_groups &groups, bool is_slot, Number team, uint32_t member) {
  constexpr bool is_short = sizeof(Number) == 4;
  const Number teams = static_cast<Number>(groups.teams), row_teams = static_cast<Number>(groups.row_teams);
  const Number number = is_short ? divide(static_cast<uint32_t>(team), groups.by_teams) : team / teams;
  const Number in_item = team - number * teams;
  const Number row =
      is_short ? divide(static_cast<uint32_t>(in_item), groups.by_row_teams) : in_item / row_teams;
  return {is_slot, number, row, int64_t{in_item - row * row_teams} << groups.team_bits | member};
}

IXSI_INLINE Item deal(const ixsi_groups &groups, bool is_slot, int64_t thread) {
  const int64_t team = thread >> groups.team_bits;
  const uint32_t member = static_cast<uint32_t>(thread) & ((1U << groups.team_bits) - 1);
  if (groups.has_few_teams) return deal_as(groups, is_slot, static_cast<uint32_t>(team), member);
  return deal_as(groups, is_slot, team, member);
}

// The kinds alternate while both last: either may turn out to be idle, and the other then keeps memory busy.
template <int Threads>
IXSI_INLINE Item find_item(const ixsi_groups &groups, uint32_t block = blockIdx.x) {
  const uint32_t pairs = min(groups.slot_blocks, groups.run_blocks);
  const bool is_paired = block < 2 * pairs;
  const bool is_slot = is_paired ? block % 2 == 0 : groups.slot_blocks > pairs;
  return deal(groups, is_slot, int64_t{is_paired ? block / 2 : block - pairs} * Threads + threadIdx.x);
}

// A group, or -1 for none, and its terms.
struct Span {
  int64_t group, begin, length;
};

// Finds the group of a slot, or of one place in a run. Where groups far outnumber terms there are no
// offsets, and the ids are searched.
IXSI_INLINE Span find_span(const ixsi_groups &groups, bool is_slot, int64_t number) {
  const bool is_head = !is_slot && groups.by_heads;
  int64_t group = number;
  if (is_slot)
    group = number < groups.slots ? ixsi_id_at(&groups.owners, number) - !!groups.offsets.dtype : -1;
  if (is_head) {
    if (number >= groups.terms) return {-1, 0, 0};
    group = ixsi_id_at(&groups.ids, number);
    if (number && ixsi_id_at(&groups.ids, number - 1) == group) group = -1;
  }
  if (group < 0 || group >= groups.count) return {-1, 0, 0};
  if (groups.offsets.dtype) {
    const int64_t begin = ixsi_offset_of(&groups, group), end = ixsi_offset_of(&groups, group + 1);
    return {group, begin, max(end - begin, int64_t{0})};
  }
  const int64_t begin = is_head ? number : ixsi_first_above(&groups.ids, 0, groups.terms, group - 1);
  return {group, begin, ixsi_end_of_run(&groups.ids, begin + is_head, groups.terms, group) - begin};
}

// A negative count of terms means that the item has nothing to do for this group.
struct Block {
  int64_t first;
  int terms;
};

IXSI_INLINE Block block_of(const Item &item, const Span &span) {
  const int64_t before = item.is_slot ? (item.number - span.begin / IXSI_SLOT) * IXSI_BLOCK : 0;
  const bool is_mine = item.is_slot ? span.length > IXSI_BLOCK && before >= 0 && before < span.length
                                    : span.length <= IXSI_BLOCK && span.group >= 0;
  return {span.begin + before,
          is_mine ? static_cast<int>(min(span.length - before, int64_t{IXSI_BLOCK})) : -1};
}

template <class Formula>
IXSI_INLINE Place<Formula::operands> at_row(const Launch<Formula::operands> &launch, const Item &item) {
  Place<Formula::operands> place;
  place.start(launch.operand);
  place.locate(launch.frame, 1, launch.frame.columns, item.row);
  return place;
}

template <class Formula, class Place>
IXSI_INLINE Place at_group(const ixsi_frame *frame, Place place, int64_t group) {
  if (Formula::has_batches) {
    place.locate(*frame, frame->columns, frame->loops, group);
  } else {
    place.move(frame->columns, group);
  }
  return place;
}

// Partial results pass between SMs, so they are read past the L1 cache. One for several lanes is never larger
// than one for each, for which the workspace is sized.
template <class State>
struct Partial {
  static constexpr int whole = sizeof(State) / 16, rest = sizeof(State) % 16;
  alignas(whole ? 16 : rest) uint32_t word[sizeof(State) / 4];

  __device__ void read(const Partial *from) {
    IXSI_EACH (w, whole)
      reinterpret_cast<uint4 *>(word)[w] = __ldcg(reinterpret_cast<const uint4 *>(from) + w);
    IXSI_EACH (w, rest / 4) word[4 * whole + w] = __ldcg(from->word + 4 * whole + w);
  }
};

template <class State>
IXSI_INLINE void merge_partials(const Partial<State> *partials, int count, int64_t step, State &state) {
  constexpr int batch = sizeof(State) <= 16 ? 8 : sizeof(State) <= 32 ? 4 : 2;
  state.clear();
#pragma unroll 1
  for (; count > 0; count -= batch) {
    Partial<State> next[batch];
    IXSI_EACH (u, batch) {
      next[u].read(partials);
      partials += u + 1 < count ? step : 0;
    }
    IXSI_AFTER_LOADS
      IXSI_EACH (u, batch) {
        State part;
        memcpy(&part, &next[u], sizeof part);
        if (u < count) state.merge(part);
      }
  }
}

// False unless this thread has ended up with the whole group's result. `start` is the group's first slot.
template <class State>
IXSI_INLINE bool climb(const ixsi_groups &groups, const Item &item, uint32_t start, int64_t length,
                       State &state) {
  const int64_t column = item.row * groups.row_units + item.unit;
  uint32_t mine = static_cast<uint32_t>(item.number) - start, level = 0,
           level_size = static_cast<uint32_t>(groups.slots);
#pragma unroll 1
  for (auto blocks = static_cast<uint32_t>((length + IXSI_BLOCK - 1) / IXSI_BLOCK); blocks > 1;) {
    const uint32_t rank = mine % IXSI_BLOCK, members = min(blocks - (mine - rank), uint32_t{IXSI_BLOCK});
    const int64_t first = (level + start + mine - rank) * groups.units + column;
    auto *partials = reinterpret_cast<Partial<State> *>(groups.partials) + first;
    Partial<State> own = {};
    memcpy(&own, &state, sizeof state);
    partials[rank * groups.units] = own;

    __threadfence();
    const unsigned byte = 8 * (first & 3); // Counts reach 128 at most, so four share a word.
    const unsigned arrived =
        atomicAdd(reinterpret_cast<unsigned *>(groups.arrivals) + (first >> 2), 1U << byte);
    if ((arrived >> byte & 255) != members - 1) return false;
    __threadfence();

    merge_partials(partials, static_cast<int>(members), groups.units, state);
    level += level_size;
    level_size /= IXSI_SLOT;
    start /= IXSI_SLOT;
    mine /= IXSI_BLOCK;
    blocks = (blocks + IXSI_BLOCK - 1) / IXSI_BLOCK;
  }
  return true;
}

} // namespace ixsi
