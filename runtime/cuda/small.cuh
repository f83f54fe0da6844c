// A reduction of a few thousand terms in one launch, for which latency is all that counts.
//
// A block takes a range of groups and up to 32 columns. It reads every id, and finds or sorts those in its
// range. Warps then fold the blocks of long groups, with slots as in items.cuh, and last the groups.
#pragma once

#include "items.cuh"

namespace ixsi {

constexpr int small_slots = IXSI_SMALL_TERMS / IXSI_SLOT;

template <int Threads>
struct SmallGroups {
  uint16_t order[IXSI_SMALL_TERMS + 64]; // With room to read a batch past the end.
  uint16_t begin[Threads], length[Threads];
  uint16_t owner[small_slots]; // Plus 1.
  int taken;                   // Tasks, where their lengths differ too much to deal them out in turn.
};

template <int Threads>
struct SmallSort {
  uint16_t group[IXSI_SMALL_TERMS], rank[IXSI_SMALL_TERMS]; // The rank is among one warp's terms.
  union {
    alignas(16) uint16_t counts[Threads / 32][Threads];
    int ends[2][Threads];
  };
};

template <int Threads>
IXSI_INLINE int sum_of_earlier_threads(int own) {
  __shared__ int totals[Threads / 32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  int sum = own;
  IXSI_EACH (step, 5) {
    const int earlier = __shfl_up_sync(~0U, sum, 1 << step);
    sum += lane >= 1 << step ? earlier : 0;
  }
  if (lane == 31) totals[warp] = sum;
  __syncthreads();
  int before = lane < warp ? totals[lane] : 0;
  IXSI_EACH (step, 5) before += __shfl_xor_sync(~0U, before, 1 << step);
  return before + sum - own;
}

constexpr int no_group = 0xffff;

// Gives each term its group's place in the range, or none. A warp has the terms `first + 32 * u`, for u below
// `steps`.
template <int Threads>
IXSI_INLINE void read_groups(const ixsi_groups &groups, int64_t first_group, int count, int first, int steps,
                             uint16_t *group) {
  constexpr int items = IXSI_SMALL_TERMS / Threads;
  const ixsi_ids &ids = groups.ids;
  const int terms = static_cast<int>(groups.terms), segments = static_cast<int>(groups.count);
  Id id[items];
  IXSI_EACH (u, items) {
    const ixsi_address from = ids.base + ids.stride * (first + 32 * u);
    const bool wanted = u < steps && first + 32 * u < terms;
    id[u].word[0] = id[u].word[1] = 1U << 31;
    load_if<4>(Cached{}, wanted, from, id[u].word);
    load_if<4>(Cached{}, wanted & (ids.dtype == IXS_I64), from + 4, id[u].word + 1);
  }
  IXSI_EACH (u, items) {
    const int low = static_cast<int>(id[u].word[0]), sign = low >> 31;
    const bool fits =
        ids.dtype == IXS_I32 || sign == (ids.dtype == IXS_I64 ? static_cast<int>(id[u].word[1]) : 0);
    const uint32_t local =
        id[u].word[0] + (groups.ids_wrap ? segments & sign : 0) - static_cast<uint32_t>(first_group);
    if (u < steps) group[first + 32 * u] = static_cast<uint16_t>(fits && local < count ? local : no_group);
  }
}

// Ids that break their promise give a group several runs. The last start and the last end then count.
template <int Threads>
IXSI_INLINE void find_runs(int terms, SmallSort<Threads> &room, SmallGroups<Threads> &sorted) {
  const uint16_t *group = room.group;
  room.ends[0][threadIdx.x] = room.ends[1][threadIdx.x] = 0;
  __syncthreads();
#pragma unroll 2
  for (int term = threadIdx.x; term < terms; term += Threads) {
    const int own = group[term];
    if (own == no_group) continue;
    if (!term || group[term - 1] != own) atomicMax(&room.ends[0][own], term);
    if (term == terms - 1 || group[term + 1] != own) atomicMax(&room.ends[1][own], term + 1);
  }
  __syncthreads();
  sorted.begin[threadIdx.x] = static_cast<uint16_t>(room.ends[0][threadIdx.x]);
  sorted.length[threadIdx.x] = static_cast<uint16_t>(room.ends[1][threadIdx.x] - room.ends[0][threadIdx.x]);
}

template <int Threads>
IXSI_INLINE void sort_terms(int first, int steps, SmallSort<Threads> &room, SmallGroups<Threads> &sorted) {
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  IXSI_EACH (v, Threads / 256) reinterpret_cast<uint4 *>(room.counts[warp])[32 * v + lane] = uint4{};
  __syncwarp();
#pragma unroll 1
  for (int term = first; term < first + 32 * steps; term += 32) {
    const int group = room.group[term];
    const unsigned mine = __ballot_sync(~0U, group != no_group);
    if (group != no_group) {
      const unsigned peers = __match_any_sync(mine, group);
      const int rank = room.counts[warp][group] + __popc(peers & ((1U << lane) - 1));
      room.rank[term] = static_cast<uint16_t>(rank);
      __syncwarp(mine);
      if (peers >> lane == 1) room.counts[warp][group] = static_cast<uint16_t>(rank + 1);
    }
    __syncwarp();
  }
  __syncthreads();

  int length = 0;
  IXSI_EACH (w, Threads / 32) {
    const int own = room.counts[w][threadIdx.x];
    room.counts[w][threadIdx.x] = static_cast<uint16_t>(length);
    length += own;
  }
  sorted.length[threadIdx.x] = static_cast<uint16_t>(length);
  sorted.begin[threadIdx.x] = static_cast<uint16_t>(sum_of_earlier_threads<Threads>(length));
  __syncthreads();
#pragma unroll 1
  for (int term = first; term < first + 32 * steps; term += 32) {
    const int group = room.group[term];
    if (group == no_group) continue;
    sorted.order[sorted.begin[group] + room.counts[warp][group] + room.rank[term]] =
        static_cast<uint16_t>(term);
  }
}

// True if any group is long.
template <int Threads>
IXSI_INLINE bool claim_slots(SmallGroups<Threads> &sorted) {
  const int length = sorted.length[threadIdx.x], first = sorted.begin[threadIdx.x] / IXSI_SLOT;
#pragma unroll 1
  for (int block = 0; length > IXSI_BLOCK && block * IXSI_BLOCK < length; block++)
    sorted.owner[first + block] = static_cast<uint16_t>(threadIdx.x + 1);
  return __syncthreads_or(length > IXSI_BLOCK);
}

template <class Formula, int Batch>
IXSI_INLINE void fold_lanes_rows(const ixsi_frame *frame, const typename Formula::TermRow &own,
                                 int first_lane, const OneColumn &column, State<Formula, 1> &state) {

  typename Formula::template Term<OneColumn> term[Batch];
  IXSI_EACH (u, Batch) term[u].adopt(from_lane(own, first_lane + u));
  load_lanes(frame, term, column);
  IXSI_AFTER_LOADS
    IXSI_EACH (u, Batch) state.add(frame, term[u]);
}

template <class Formula, int Batch>
IXSI_INLINE void fold_own_rows(const ixsi_frame *frame, const Place<Formula::operands> &row,
                               const OneColumn &column, const uint16_t *order, int first, int end,
                               State<Formula, 1> &state) {
  Place<Formula::operands> place[Batch];
  typename Formula::template Term<OneColumn> term[Batch];
  IXSI_EACH (u, Batch) {
    place[u] = row;
    place[u].live = first + u < end;
    place[u].move_terms(static_cast<uint32_t>(Formula::was_sorted ? order[first + u] : first + u));
  }
  load_all(frame, term, place, column);
  IXSI_AFTER_LOADS
    IXSI_EACH (u, Batch) state.add(frame, term[u]);
}

// Each lane works out the row of one term, and then all read their column of those rows.
template <class Formula, int Batch>
IXSI_INLINE void fold_as_warp(const ixsi_frame *frame, const Place<Formula::operands> &row,
                              const OneColumn &column, const uint16_t *order, int first, int end,
                              State<Formula, 1> &state) {
  constexpr int few = 4;
  if constexpr (!Formula::shares_rows) {
#pragma unroll 1
    for (; end - first > few; first += Batch)
      fold_own_rows<Formula, Batch>(frame, row, column, order, first, end, state);
    if (first < end) fold_own_rows<Formula, few>(frame, row, column, order, first, end, state);
    return;
  }
#pragma unroll 1
  for (; first < end; first += 32) {
    const int position = first + threadIdx.x % 32, terms = min(end - first, 32);
    Place<Formula::operands> place[1] = {row};
    typename Formula::template Term<OneColumn> term[1];
    place[0].live = position < end;
    place[0].move_terms(
        static_cast<uint32_t>(Formula::was_sorted ? order[min(position, end - 1)] : position));
    load_rows(frame, term, place);
    int done = 0;
#pragma unroll 1
    for (; terms - done > few; done += Batch)
      fold_lanes_rows<Formula, Batch>(frame, term[0].row(), done, column, state);
    if (done < terms) fold_lanes_rows<Formula, few>(frame, term[0].row(), done, column, state);
  }
}

template <class Formula, int Threads, int Batch>
IXSI_INLINE void reduce_small(const Launch<Formula::operands> &launch) {
  constexpr int warps = Threads / 32;
  __shared__ SmallGroups<Threads> sorted;
  __shared__ union {
    SmallSort<Threads> sort;
    State<Formula, 1> partials[small_slots][32];
  } room;
  const ixsi_frame *frame = &launch.frame;
  const ixsi_groups &groups = frame->groups;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const Item item = deal_as(groups, false, blockIdx.x, lane);
  const int64_t first_group = item.number * groups.run[0];
  const int count = static_cast<int>(min(groups.count - first_group, int64_t{groups.run[0]}));
  const OneColumn column = {launch.operand, min(item.unit, groups.row_units - 1)};
  const auto row = at_row<Formula>(launch, item);
  if (threadIdx.x < small_slots) sorted.owner[threadIdx.x] = 0;
  if (!threadIdx.x) sorted.taken = warps;
  follow_previous_kernel();

  if (Formula::has_ids) {
    const int terms = static_cast<int>(groups.terms), steps = (terms + Threads - 1) / Threads;
    read_groups<Threads>(groups, first_group, count, warp * 32 * steps + lane, steps, room.sort.group);
    if (Formula::was_sorted) sort_terms(warp * 32 * steps + lane, steps, room.sort, sorted);
    if (!Formula::was_sorted) find_runs(terms, room.sort, sorted);
  } else {
    const int64_t group = first_group + min(static_cast<int>(threadIdx.x), count - 1);
    const int64_t begin = ixsi_offset_of(&groups, group), length = ixsi_offset_of(&groups, group + 1) - begin;
    sorted.begin[threadIdx.x] = static_cast<uint16_t>(begin);
    sorted.length[threadIdx.x] = static_cast<uint16_t>(threadIdx.x < count && length > 0 ? length : 0);
    __syncthreads();
  }

  // Tasks are the slots and then the groups. A long group's first slot comes up again, to merge the rest.
  const bool has_long = claim_slots(sorted);
#pragma unroll 1
  for (int merges = 0; merges <= has_long; merges++) {
    const int first_task = has_long ? 0 : small_slots, end = small_slots + (merges ? 0 : count);
    const auto next = [&](int task) {
      if (merges || !has_long) return task + warps;
      return __shfl_sync(~0U, lane ? 0 : atomicAdd(&sorted.taken, 1), 0);
    };
    if (merges) __syncthreads();
#pragma unroll 1
    for (int task = first_task + warp; task < end; task = next(task)) {
      const bool is_slot = task < small_slots;
      const int group = is_slot ? sorted.owner[task] - 1 : task - small_slots;
      if (group < 0) continue;
      const int length = sorted.length[group], first_slot = sorted.begin[group] / IXSI_SLOT;
      const int before = is_slot ? (task - first_slot) * IXSI_BLOCK : 0, first = sorted.begin[group] + before;
      if (is_slot ? merges && before : length > IXSI_BLOCK || (!length && Formula::skips_empty(frame)))
        continue;
      const int terms = merges ? 0 : min(length - before, IXSI_BLOCK);
      auto place = at_group<Formula>(frame, row, first_group + group);
      State<Formula, 1> state;
      state.clear();
      fold_as_warp<Formula, Batch>(frame, place, column, sorted.order, first, first + terms, state);
      if (is_slot && !merges) room.partials[task][lane] = state;
      if ((is_slot && !merges) || item.unit >= groups.row_units) continue;
#pragma unroll 1
      for (int block = 0; length > IXSI_BLOCK && block * IXSI_BLOCK < length; block++)
        state.merge(room.partials[first_slot + block][lane]);
      place.move(0, item.unit);
      finish<Formula>(frame, place, OneColumn{launch.operand}, state, length);
    }
  }
}

} // namespace ixsi
