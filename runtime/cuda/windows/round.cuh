// A round is a few groups that one warp takes through the stages of a pass. This has the maps and the row
// reductions of a round. Each thread works out one row, and all then share the rows' elements.
#pragma once

#include "cuda/reduce/rows.cuh"
#include "cuda/windows/parameters.h"

namespace ixsi {

struct Round {
  uint32_t first, groups;
  ixsi_address room; // Of its local temporaries.
};

template <class Formula>
struct StageOf {
  const Frame *frame;
  const ixsi_stage_loops &loops;
  const ixsi_operand *operand;

  // `group` counts from the round's first.
  __device__ CursorOf<Formula> at(const Round &round, uint32_t group, uint32_t row) const {
    CursorOf<Formula> cursor;
    cursor.start(operand);
    IXSI_EACH (k, Formula::operands) {
      const auto stride = static_cast<uint64_t>(operand[k].stride[IXSI_GROUP_LOOP]);
      cursor.at[k] +=
          Formula::local_operands >> k & 1 ? round.room + stride * group : stride * (round.first + group);
    }
#pragma unroll 1
    for (int loop = 1; row; row /= loops.extent[loop++]) cursor.move(loop, row % loops.extent[loop]);
    return cursor;
  }

  // The rows of all groups are numbered through.
  __device__ CursorOf<Formula> at_row(const Round &round, uint32_t number) const {
    const uint32_t group = loops.rows == 1 ? number : number / loops.rows;
    auto cursor = at(round, group, number - group * loops.rows);
    cursor.live = group < round.groups;
    return cursor;
  }

  // Runs the rest of the formula's line on a finished reduction, and stores it. If the target's offset is
  // known, the compiler drops the work for it.
  template <int Count>
  __device__ void finish(const CursorOf<Formula> &to, const State<Formula, Count> &state, int64_t length,
                         const int64_t *offset = nullptr) const {
    const RowColumns<Formula, Count> columns = {{operand}, true};
    typename Formula::template Store<RowColumns<Formula, Count>> body[1];
    hand_over(state, length, body[0]);
    load_all(frame, body, {to}, columns);
    columns.template store<Formula::local_operands & 1>(frame, body[0],
                                                        to.at[0] + (offset ? *offset - body[0].offset() : 0));
  }
};

template <int Count, class Formula>
IXSI_INLINE void map_round(const StageOf<Formula> &stage, const Round &round) {
  constexpr int batch = Formula::round_units;
  using Store = typename Formula::template Store<RowColumns<Formula, Count>>;
  const ixsi_divisor &units = stage.loops.units;
  const uint32_t rows = round.groups * stage.loops.rows;
#pragma unroll 1
  for (uint32_t first = 0; first < rows; first += 32) {
    const CursorOf<Formula> cursor[1] = {stage.at_row(round, first + threadIdx.x)};
    Store own[1];
    load_rows(stage.frame, own, cursor);
    const auto row = own[0].row();
    const uint32_t all_units = min(rows - first, 32U) * units.by;
#pragma unroll 1
    for (uint32_t done = 0; done < all_units; done += 32 * batch) {
      Store body[batch];
      RowColumns<Formula, Count> columns[batch];
      int owner[batch];
      IXSI_EACH (u, batch) {
        const uint32_t unit = done + 32 * u + threadIdx.x;
        owner[u] = static_cast<int>(divide(unit, units));
        columns[u] = {{stage.operand, static_cast<int>(unit - owner[u] * units.by) * Count},
                      unit < all_units};
        body[u].adopt(shuffle(row, owner[u]));
      }
      IXSI_EACH (phase, lane_phases)
        IXSI_EACH (u, batch) body[u].load_lanes(phase, stage.frame, columns[u]);
      IXSI_EACH (u, batch) {
        const ixsi_address to = columns[u].address(0, shuffle(cursor[0].at[0], owner[u]));
        if (columns[u].exists)
          columns[u].template store<Formula::local_operands & 1>(stage.frame, body[u], to);
      }
    }
  }
}

// A row that is reduced in pieces never goes in vectors.
template <int Count, class Formula>
IXSI_INLINE void reduce_rows_of_round(const StageOf<Formula> &stage, const Round &round) {
  const uint32_t rows = round.groups * stage.loops.rows, length = stage.loops.extent[0];
#pragma unroll 1
  for (uint32_t first = 0; first < rows; first += 32) {
    const auto cursor = stage.at_row(round, first + threadIdx.x);
    const auto count = static_cast<int32_t>(min(rows - first, 32U));
    State<Formula, 1> result = {};
    if (Count == 1 && length > IXSI_WHOLE_ROW) {
#pragma unroll 1
      for (int row = 0; row < count; row++) {
        const auto sum =
            shuffle(fold_long_row<Formula>(stage.frame, stage.at_row(round, first + row), length), 0);
        if (row == threadIdx.x) result = sum;
      }
    } else {
      const RowShare share = {stage.loops.subwarp_bits, count, length <= IXSI_ROW_ACCUMULATORS};
      result = fold_in_turns<1>(stage.frame, share, Piece<Formula, Count>(stage.frame, cursor, length));
    }
    if (cursor.live) stage.finish(cursor, result, length);
  }
}

template <int Count, class Formula>
IXSI_INLINE void run_round(const StageOf<Formula> &stage, const Round &round) {
  if constexpr (Formula::kind == Kind::rows) {
    reduce_rows_of_round<Count>(stage, round);
  } else {
    map_round<Count>(stage, round);
  }
}

} // namespace ixsi
