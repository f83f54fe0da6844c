// A warp folds the terms of a round's groups as one list, or one leaf of a longer group. Its threads lie
// along the row, so the work is even whatever the groups' lengths. Leaves go to slots as in
// reduce/partition.cuh.
#pragma once

#include "cuda/reduce/subwarps.cuh"
#include "cuda/windows/round.cuh"

namespace ixsi {

// The terms that a thread stands for: those of one group of the round, or of the leaf.
struct Terms {
  uint32_t begin, end;
};

// A group of the round. Those with terms are listed first.
struct alignas(16) Member {
  int64_t offset; // How far its indices move the target.
  uint32_t number, length;
};

template <class Formula, int Count>
struct RoundFold {
  using Sum = State<Formula, Count>;
  using Own = Columns<Count, Layout::aligned, (Count > 1)>;
  using Term = typename Formula::template Term<Own>;
  using Row = typename Formula::TermRow;
  static constexpr int batch = Count > 1 ? Formula::vector_terms : Formula::element_terms;

  StageOf<Formula> stage;
  const ixsi_window_pass &pass;
  const Round &round;
  Row *rows;
  Member *members;

  // Calls `work` for every 32 units of each row. A thread past the row's end gets the last unit again.
  template <class Work>
  __device__ void for_each_stretch(const Work &work) const {
    const uint32_t units = stage.loops.units.by;
#pragma unroll 1
    for (uint32_t row = 0; row < stage.loops.rows; row++) {
#pragma unroll 1
      for (uint32_t first = 0; first < units; first += 32)
        work(row, min(first + threadIdx.x, units - 1), first + threadIdx.x < units);
    }
  }

  __device__ uint32_t slot_units() const {
    return stage.loops.rows * stage.loops.units.by;
  }

  __device__ Partial<Sum> *partial(uint32_t slot, uint32_t row, uint32_t unit) const {
    auto *partials = reinterpret_cast<Partial<Sum> *>(pass.partials);
    return partials + uint64_t{slot} * slot_units() + (row * stage.loops.units.by + unit);
  }

  __device__ void save(uint32_t slot, uint32_t row, uint32_t unit, const Sum &sum) const {
    Partial<Sum> own = {};
    memcpy(&own, &sum, sizeof sum);
    *partial(slot, row, unit) = own;
  }

  // In the round's first group.
  __device__ CursorOf<Formula> target(uint32_t row, uint32_t unit, bool has_unit) const {
    auto cursor = stage.at(round, 0, row);
    cursor.move(0, unit * Count);
    cursor.live = has_unit;
    return cursor;
  }

  // Each thread works out where its own bag goes. Gives the count of those with terms. A turn is never empty,
  // and mostly goes to a temporary, so turns need no list.
  __device__ uint32_t list_members(const Terms &own, uint32_t row) const {
    if constexpr (Formula::was_sorted) return round.groups;
    const unsigned busy = __ballot_sync(~0U, own.end > own.begin), lower = (1U << threadIdx.x) - 1;
    const int place = own.end > own.begin ? __popc(busy & lower) : __popc(busy | lower);
    CursorOf<Formula> cursor[1] = {stage.at(round, threadIdx.x, row)};
    cursor[0].live = threadIdx.x < round.groups;
    typename Formula::template Store<Own> body[1] = {};
    load_rows(stage.frame, body, cursor);
    __syncwarp();
    members[place] = {body[0].offset(), threadIdx.x, own.end - own.begin};
    __syncwarp();
    return __popc(busy);
  }

  __device__ void finish(CursorOf<Formula> to, uint32_t place, const Sum &sum, uint32_t length) const {
    if constexpr (Formula::was_sorted) {
      to.move(IXSI_GROUP_LOOP, place);
      stage.finish(to, sum, length);
    } else {
      const Member member = members[place];
      to.move(IXSI_GROUP_LOOP, member.number);
      stage.finish(to, sum, member.length, &member.offset);
    }
  }

  // Each thread works out the row of one term. Gives a bit for each that counts.
  __device__ unsigned share_rows(uint32_t place, uint32_t row, uint32_t at, bool exists) const {
    uint32_t term = at;
    if (Formula::was_sorted)
      load_if<4>(Cached{}, exists && !pass.carries, pass.windows.pairs + 8 * uint64_t{at}, &term);
    const uint32_t group = !Formula::reads_group ? 0
                           : Formula::was_sorted ? place
                                                 : members[place % 32].number;
    CursorOf<Formula> cursor[1] = {stage.at(round, group, row)};
    cursor[0].live = exists;
    cursor[0].move_terms(term);
    Term own[1];
    load_rows(stage.frame, own, cursor);
    __syncwarp();
    rows[threadIdx.x] = own[0].row();
    __syncwarp();
    return __ballot_sync(~0U, own[0].is_wanted());
  }

  // A leaf's result goes to `slot`.
  __device__ void fold(const Terms &own, bool is_leaf, uint32_t slot) const {
    const uint32_t begin = shuffle(own.begin, 0), end = shuffle(own.end, static_cast<int>(round.groups) - 1);
    for_each_stretch([&](uint32_t row, uint32_t unit, bool has_unit) {
      const Own columns = {stage.operand, static_cast<int>(unit) * Count};
      const auto to = target(row, unit, has_unit);
      Sum sum;
      sum.clear();
#pragma unroll 1
      for (uint32_t empty = list_members(own, row); empty < round.groups; empty++) finish(to, empty, sum, 0);
      uint32_t place = 0, start = begin;
#pragma unroll 1
      for (uint32_t done = begin; done < end; done += 32) {
        const uint32_t last = own.end - 1 - done;
        unsigned ends = warp_or(!is_leaf && own.end > own.begin && last < 32 ? 1U << last : 0);
        unsigned counts = share_rows(place + __popc(ends & ((1U << threadIdx.x) - 1)), row,
                                     done + threadIdx.x, done + threadIdx.x < end);
#pragma unroll 1
        for (uint32_t first = 0; first < min(end - done, 32U);
             first += batch, counts >>= batch, ends >>= batch) {
          if (!((~counts | ends) & ((1U << batch) - 1))) {
            fold_plain_batch<batch>(stage.frame, columns, rows + first, sum);
            continue;
          }
          Term term[batch];
          adopt_rows(term, rows + first);
          load_lanes(stage.frame, term, columns);
          IXSI_EACH (u, batch) {
            sum.add(stage.frame, term[u]);
            if (!(ends >> u & 1)) continue;
            finish(to, place++, sum, done + first + u + 1 - start);
            start = done + first + u + 1;
            sum.clear();
          }
        }
      }
      if (is_leaf && has_unit) save(slot, row, unit, sum);
    });
  }

  // Counts the arrival of a leaf. The last of up to 128 to arrive merges them, and takes the result a level
  // up. False unless this warp has thereby stored the whole group's result.
  __device__ bool merge(uint32_t begin, uint32_t length, uint32_t leaf) const {
    uint32_t start = begin / IXSI_SLOT, level = 0, level_size = pass.windows.terms / IXSI_SLOT;
#pragma unroll 1
    for (uint32_t leaves = (length + IXSI_LEAF - 1) / IXSI_LEAF; leaves > 1;) {
      const uint32_t lowest = leaf / IXSI_LEAF * IXSI_LEAF, first = level + start + lowest;
      const uint32_t members = min(leaves - lowest, uint32_t{IXSI_LEAF});
      uint32_t arrived = 0;
      __syncwarp();
      if (!threadIdx.x) { // The last to arrive leaves 0 behind.
        asm volatile("atom.release.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(arrived)
                     : "l"(pass.windows.arrivals + first), "r"(members - 1)
                     : "memory");
      }
      if (shuffle(arrived, 0) != members - 1) return false;
      asm volatile("fence.acq_rel.gpu;" ::: "memory");
      __syncwarp();
      level += level_size;
      level_size /= IXSI_SLOT;
      start /= IXSI_SLOT;
      leaf /= IXSI_LEAF;
      leaves = (leaves + IXSI_LEAF - 1) / IXSI_LEAF;
      for_each_stretch([&](uint32_t row, uint32_t unit, bool has_unit) {
        Sum sum;
        merge_partials<128>(partial(first, row, unit), static_cast<int>(members), slot_units(), sum);
        if (has_unit && leaves > 1) save(level + start + leaf, row, unit, sum);
        if (has_unit && leaves == 1) stage.finish(target(row, unit, true), sum, length);
      });
    }
    return true;
  }

  // False if the group's later stages are left to another warp.
  __device__ bool run(const Terms &own, bool is_leaf, const Terms &group, uint32_t leaf) const {
    fold(own, is_leaf, group.begin / IXSI_SLOT + leaf);
    return !is_leaf || merge(group.begin, group.end - group.begin, leaf);
  }
};

} // namespace ixsi
