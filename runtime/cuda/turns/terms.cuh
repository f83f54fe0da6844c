// A warp folds the terms of a round's turns, or one leaf of a longer turn. Its threads lie along the row, so
// the work is even whatever the turns' lengths. Leaves go to slots as in reduce/partition.cuh.
#pragma once

#include "cuda/reduce/subwarps.cuh"
#include "cuda/turns/round.cuh"

namespace ixsi {

template <class Formula, int Count>
struct TurnFold {
  using Sum = State<Formula, Count>;
  using Own = Columns<Count, Layout::aligned, (Count > 1)>;
  using Term = typename Formula::template Term<Own>;

  TurnStage<Formula> stage;
  const ixsi_turn_pass &pass;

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

  __device__ CursorOf<Formula> target(const Round &round, uint32_t row, uint32_t unit) const {
    auto cursor = stage.at(round, 0, row);
    cursor.move(0, unit * Count);
    return cursor;
  }

  // Works out the rows of up to 32 terms, and gives a bit for each that counts, and for each that ends a
  // turn. `turn` is that of the first.
  __device__ uint2 share_rows(const Round &round, uint32_t turn, uint32_t row, uint32_t first, uint32_t end,
                              typename Formula::TermRow *rows) const {
    const uint32_t at = first + threadIdx.x;
    const ixsi_address from = pass.list.pairs + 8 * uint64_t{at};
    uint32_t pair[2] = {}, next_group = 0;
    load_if<8>(Cached{}, at < end, from, pair);
    load_if<4>(Cached{}, at + 1 < end, from + 12, &next_group);
    prefetch_if(at + 32 < pass.list.terms, from + 8 * 32);
    const unsigned ends = __ballot_sync(~0U, (at < end) & ((at + 1 == end) | (next_group != pair[1])));
    turn += __popc(ends & ((1U << threadIdx.x) - 1));
    CursorOf<Formula> cursor[1] = {stage.at(round, Formula::reads_group ? turn : 0, row)};
    cursor[0].live = at < end;
    cursor[0].move_terms(pass.carries ? at : pair[0]);
    Term term[1];
    load_rows(stage.frame, term, cursor);
    __syncwarp();
    rows[threadIdx.x] = term[0].row();
    __syncwarp();
    return {__ballot_sync(~0U, term[0].is_wanted()), ends};
  }

  // The terms from `begin` to `end` are those of the round, or else a leaf whose result goes to `slot`.
  template <int Batch>
  __device__ void fold(const Round &round, uint32_t begin, uint32_t end, bool is_leaf, uint32_t slot) const {
    alignas(16) __shared__ typename Formula::TermRow rows[32];
    for_each_stretch([&](uint32_t row, uint32_t unit, bool has_unit) {
      const Own columns = {stage.operand, static_cast<int>(unit) * Count};
      auto to = target(round, row, unit);
      to.live = has_unit;
      Sum sum;
      sum.clear();
      uint32_t turn = 0, start = begin;
#pragma unroll 1
      for (uint32_t done = begin; done < end; done += 32) {
        const uint2 bits = share_rows(round, turn, row, done, end, rows);
        unsigned counts = bits.x, ends = is_leaf ? 0 : bits.y;
        turn += __popc(ends);
#pragma unroll 1
        for (uint32_t first = 0; first < min(end - done, 32U);
             first += Batch, counts >>= Batch, ends >>= Batch) {
          constexpr unsigned whole = (1U << Batch) - 1;
          if (!((~counts | ends) & whole)) {
            fold_plain_batch<Batch>(stage.frame, columns, rows + first, sum);
            continue;
          }
          Term term[Batch];
          adopt_rows(term, rows + first);
          load_lanes(stage.frame, term, columns);
          IXSI_EACH (u, Batch) {
            sum.add(stage.frame, term[u]);
            if (!(ends >> u & 1)) continue;
            stage.finish(to, sum, done + first + u + 1 - start);
            start = done + first + u + 1;
            to.move(IXSI_TURN_LOOP, 1U);
            sum.clear();
          }
        }
      }
      if (is_leaf && has_unit) save(slot, row, unit, sum);
    });
  }

  // Counts the arrival of a leaf. The last of up to 128 to arrive merges them, and takes the result a level
  // up. False unless this warp has thereby stored the whole turn's result.
  __device__ bool merge(const Round &round, uint32_t begin, uint32_t length, uint32_t leaf) const {
    uint32_t start = begin / IXSI_SLOT, level = 0, level_size = pass.list.terms / IXSI_SLOT;
#pragma unroll 1
    for (uint32_t leaves = (length + IXSI_LEAF - 1) / IXSI_LEAF; leaves > 1;) {
      const uint32_t lowest = leaf / IXSI_LEAF * IXSI_LEAF, first = level + start + lowest;
      const uint32_t members = min(leaves - lowest, uint32_t{IXSI_LEAF});
      uint32_t arrived = 0;
      __syncwarp();
      if (!threadIdx.x) { // The last to arrive leaves 0 behind.
        asm volatile("atom.release.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(arrived)
                     : "l"(pass.list.arrivals + first), "r"(members - 1)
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
        if (has_unit && leaves == 1) stage.finish(target(round, row, unit), sum, length);
      });
    }
    return true;
  }
};

} // namespace ixsi
