// Runs one pass of a loop over distinct ids (core/turns.h), or a reduction of bags as a pass of one stage.
//
// A block is one warp. It takes a window of up to 128 places on the line of groups, and does the groups, and
// the leaves of longer groups, that start there. The warp that merges a long group's last leaves also does
// the rest of its pass. The windows go in order, so what neighbouring groups read is still in cache.
#pragma once

#include "cuda/windows/terms.cuh"

namespace ixsi {

template <int Operands>
struct Pass {
  Frame frame;
  ixsi_window_pass own;
  ixsi_operand operand[Operands];
};
static_assert(sizeof(Pass<IXSI_MAX_PASS_OPERANDS>) <= 4096, "older drivers take no larger parameter");

template <class... Formulas>
struct Stages {};

template <class Formula>
constexpr int vector_of = Formula::has_lanes ? Formula::lanes : 1;

// Runs the stages from the one at `Place` on, but for a fold of the groups' terms.
template <int Place, int FirstOperand, class Pass, class Formula, class... Later>
IXSI_INLINE void finish_round(const Pass &pass, const Round &round, Stages<Formula, Later...>) {
  if constexpr (Formula::kind != Kind::segments) {
    const StageOf<Formula> stage = {&pass.frame, pass.own.stage[Place], pass.operand + FirstOperand};
    __syncwarp();
    if (vector_of<Formula> != 1 && stage.loops.has_vectors) {
      run_round<vector_of<Formula>>(stage, round);
    } else {
      run_round<1>(stage, round);
    }
  }
  if constexpr (sizeof...(Later) > 0)
    finish_round<Place + 1, FirstOperand + Formula::operands>(pass, round, Stages<Later...>{});
}

template <class Formula>
IXSI_INLINE uint32_t offset_of(const ixsi_windows &windows, uint32_t group) {
  if (Formula::was_sorted) return reinterpret_cast<const uint32_t *>(windows.offsets.base)[group];
  return clamped_id<uint32_t>(windows.offsets, group, 0, windows.terms);
}

// Cuts the round short before a long group, or to that alone, and folds it. False if nothing is left to do.
template <class Formula, class Pass>
IXSI_INLINE bool fold_round(const Pass &pass, Round &round, uint32_t low, uint32_t high) {
  alignas(16) __shared__ typename Formula::TermRow rows[32];
  __shared__ Member members[Formula::was_sorted ? 1 : 32];
  const uint32_t number = round.first + min(threadIdx.x, round.groups - 1);
  Terms own = {offset_of<Formula>(pass.own.windows, number),
               offset_of<Formula>(pass.own.windows, number + 1)};
  const uint32_t own_place = own.begin + (Formula::was_sorted ? 0 : number);
  const unsigned apart = __ballot_sync(~0U, own.end - own.begin > IXSI_LEAF || own_place < low);
  if (apart) round.groups = max(__ffs(static_cast<int>(apart)) - 1, 1);
  const bool is_leaf = apart & 1;
  const Terms group = shuffle(own, 0);
  const uint32_t place = shuffle(own_place, 0), leaf = (max(low, place) - place + IXSI_LEAF - 1) / IXSI_LEAF;
  if (is_leaf) {
    own = {group.begin + leaf * IXSI_LEAF, min(group.begin + (leaf + 1) * IXSI_LEAF, group.end)};
    if (own.begin >= own.end || place + leaf * IXSI_LEAF >= high) return false;
  }
  if (threadIdx.x >= round.groups) own = {};
  const StageOf<Formula> stage = {&pass.frame, pass.own.stage[0], pass.operand};
  if (vector_of<Formula> != 1 && stage.loops.has_vectors)
    return RoundFold<Formula, vector_of<Formula>>{stage, pass.own, round, rows, members}.run(own, is_leaf,
                                                                                             group, leaf);
  return RoundFold<Formula, 1>{stage, pass.own, round, rows, members}.run(own, is_leaf, group, leaf);
}

template <class Pass, class First, class... Later>
IXSI_INLINE void take_window(const Pass &pass, uint32_t window, uint32_t groups, ixsi_address room,
                             Stages<First, Later...> stages) {
  constexpr bool folds = First::kind == Kind::segments;
  const ixsi_windows &windows = pass.own.windows;
  const uint32_t low = window << windows.bits, before = windows.before[window];
  const uint32_t end = window + 1 < windows.count ? min(windows.before[window + 1], groups) : groups;
  // The group before may have a leaf here.
  Round round = {max(before, uint32_t{folds}) - folds, 0, room};
#pragma unroll 1
  for (; round.first < end; round.first += round.groups) {
    round.groups = min(end - round.first, pass.own.round_groups);
    __syncwarp();
    if constexpr (folds) {
      if (!fold_round<First>(pass, round, low, low + (1U << windows.bits))) continue;
    }
    finish_round<0, 0>(pass, round, stages);
  }
}

template <class Formulas, class Pass>
IXSI_INLINE void take_windows(const Pass &pass, ixsi_address room) {
  follow_previous_kernel();
  ixsi_window_queue *queue = pass.own.windows.queue;
  const uint32_t first = queue->first, count = queue->end - first, groups = queue->groups;
#pragma unroll 1
  for (uint32_t number = blockIdx.x; number < count;) {
    take_window(pass, first + number, groups, room, Formulas{});
    const uint32_t taken = threadIdx.x || count <= gridDim.x ? 0 : atomicInc(&queue->taken, count - 1);
    number = gridDim.x + shuffle(taken, 0);
  }
}

template <class Formulas, int Threads, int Units, class Pass>
IXSI_INLINE void take_turns(const Pass &pass) {
  extern __shared__ uint4 shared_room[];
  take_windows<Formulas>(pass, pass.own.rooms ? pass.own.rooms + blockIdx.x * pass.own.room_bytes
                                              : reinterpret_cast<ixsi_address>(shared_room));
}

template <class Formulas, int Threads, int Units, class Pass>
IXSI_INLINE void reduce_windows(const Pass &pass) {
  take_windows<Formulas>(pass, 0);
}

} // namespace ixsi
