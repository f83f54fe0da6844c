// One pass of a loop over distinct ids; see core/turns.h.
//
// A block is one warp. It takes a window of up to 128 sorted terms, and does the turns, and the leaves of
// longer turns, that start there. The warp that merges a long turn's last leaves also does the rest of it.
#pragma once

#include "cuda/turns/terms.cuh"

namespace ixsi {

template <int Operands>
struct Pass {
  Frame frame;
  ixsi_turn_pass own;
  ixsi_operand operand[Operands];
};
static_assert(sizeof(Pass<IXSI_MAX_PASS_OPERANDS>) <= 4096, "older drivers take no larger parameter");

template <class... Formulas>
struct Stages {};

template <bool HasVectors, class Formula>
constexpr int lanes_of = HasVectors &&Formula::has_lanes ? Formula::lanes : 1;

// Runs the stages from the one at `Place` on, but for a fold of the turns' terms.
template <bool HasVectors, int Place, int FirstOperand, class Pass, class Formula, class... Later>
IXSI_INLINE void finish_round(const Pass &pass, const Round &round, Stages<Formula, Later...>) {
  constexpr int count = lanes_of<HasVectors, Formula>;
  const TurnStage<Formula> stage = {&pass.frame, pass.own.stage[Place], pass.operand + FirstOperand};
  if constexpr (Formula::kind == Kind::rows) reduce_rows_of_round<count, !HasVectors>(stage, round);
  if constexpr (Formula::kind == Kind::map) map_round<count, Formula::turn_units>(stage, round);
  __syncwarp();
  if constexpr (sizeof...(Later) > 0)
    finish_round<HasVectors, Place + 1, FirstOperand + Formula::operands>(pass, round, Stages<Later...>{});
}

template <bool HasVectors, int Batch, class Pass, class First, class... Later>
IXSI_INLINE void take_window(const Pass &pass, uint32_t window, ixsi_address room,
                             Stages<First, Later...> stages) {
  constexpr bool folds = First::kind == Kind::segments;
  const ixsi_turn_list &list = pass.own.list;
  const uint32_t low = window << list.window_bits, high = low + (1U << list.window_bits);
  prefetch_if(folds && low + 4 * threadIdx.x < list.terms, list.pairs + 8 * uint64_t{low + 4 * threadIdx.x});
  const auto count = static_cast<uint32_t>(list.rows[list.terms]);
  const uint32_t end = window + 1 < list.windows ? min(list.before[window + 1], count) : count;
  // The turn before may have a leaf here.
  Round round = {max(list.before[window], uint32_t{folds}) - folds, 0, room};
#pragma unroll 1
  for (; round.first < end; round.first += round.turns) {
    round.turns = min(end - round.first, pass.own.round_turns);
    if constexpr (folds) {
      const uint32_t own = round.first + min(threadIdx.x, round.turns - 1);
      const uint32_t own_begin = list.firsts[own], own_end = list.firsts[own + 1];
      const unsigned apart = __ballot_sync(~0U, own_end - own_begin > IXSI_LEAF || own_begin < low);
      const bool is_leaf = apart & 1;
      if (apart) round.turns = max(__ffs(static_cast<int>(apart)) - 1, 1);
      const uint32_t begin = shuffle(own_begin, 0),
                     stop = shuffle(own_end, static_cast<int>(round.turns) - 1);
      const uint32_t leaf = (max(low, begin) - begin + IXSI_LEAF - 1) / IXSI_LEAF,
                     first = begin + leaf * IXSI_LEAF;
      if (first >= min(stop, high)) continue;
      const TurnFold<First, lanes_of<HasVectors, First>> terms = {
          {&pass.frame, pass.own.stage[0], pass.operand}, pass.own};
      terms.template fold<Batch>(round, first, is_leaf ? min(first + IXSI_LEAF, stop) : stop, is_leaf,
                                 begin / IXSI_SLOT + leaf);
      if (is_leaf && !terms.merge(round, begin, stop - begin, leaf)) continue;
    }
    finish_round<HasVectors, 0, 0>(pass, round, stages);
  }
}

template <bool HasVectors, class Formulas, int Batch, class Pass>
IXSI_INLINE void take_windows(const Pass &pass) {
  extern __shared__ uint4 shared_room[];
  const ixsi_address room = pass.own.rooms ? pass.own.rooms + blockIdx.x * pass.own.room_bytes
                                           : reinterpret_cast<ixsi_address>(shared_room);
  follow_previous_kernel();
#pragma unroll 1
  for (uint32_t window = blockIdx.x; window < pass.own.list.windows; window += gridDim.x)
    take_window<HasVectors, Batch>(pass, window, room, Formulas{});
}

template <class Formulas, int Threads, int Batch, class Pass>
IXSI_INLINE void turns_elements(const Pass &pass) {
  take_windows<false, Formulas, Batch>(pass);
}

template <class Formulas, int Threads, int Batch, class Pass>
IXSI_INLINE void turns_vectors(const Pass &pass) {
  take_windows<true, Formulas, Batch>(pass);
}

} // namespace ixsi
