// Where rows are narrow, a warp holds many teams, and waits for the one with the longest block. If the
// blocks differ much in length, the teams pool them: each reads every so-manyth term, and hands it to its
// owner.
#pragma once

#include "cuda/reduce/fold.cuh"

namespace ixsi {

// The blocks of a warp's teams, as one list. The whole warp calls these together.
struct Pool {
  int team_bits, terms;
  int most; // Terms of any team.

  __device__ Pool(int bits, int own_terms) : team_bits(bits), terms(own_terms), most(warp_max(own_terms)) {}

  __device__ bool pays(int batch) const {
    if (most <= 2 * batch) return false;
    const int sum = warp_sum(terms);
    return 3 * sum <= 32 * most && sum <= 2 * IXSI_BLOCK << team_bits;
  }

  // `place` is at the block's first term, unless terms were sorted: then `first` is that term's position.
  template <class Formula, int Batch, class Columns>
  __device__ void fold(const ixsi_frame *frame, Place<Formula::operands> place, const Columns &columns,
                       uint32_t first, State<Formula, Columns::count> &state) const {
    const int lane = threadIdx.x % 32, team_size = 1 << team_bits, teams = 32 >> team_bits;
    const int end = warp_running_sum(terms, team_size);
    const int total = __shfl_sync(~0U, end, 31);
    int next = end - terms;
    first -= next;
    if (!Formula::was_sorted) place.move_terms(-next);

#pragma unroll 1
    for (int done = 0; done < total; done += Batch * teams) {
      Place<Formula::operands> of_term[Batch];
      typename Formula::template Term<Columns> term[Batch];
      IXSI_EACH (u, Batch) {
        const int at = done + u * teams + (lane >> team_bits);
        int owner = 0; // Any member of that team.
        IXSI_EACH (bit, 5) owner += __shfl_sync(~0U, end, owner + (16 >> bit) - 1) <= at ? 16 >> bit : 0;
        of_term[u] = {place.operand, {}, at < total};
        IXSI_EACH (k, Formula::operands) of_term[u].at[k] = from_lane(place.at[k], owner);
        move_to_term<Formula>(frame, of_term[u], (Formula::was_sorted ? from_lane(first, owner) : 0) + at);
      }
      load_all(frame, term, of_term, columns);
      IXSI_EACH (u, Batch) {
        const auto read = State<Formula, Columns::count>::of(frame, term[u]);
        const int start = done + u * teams, count = min(end, start + teams) - next;
        int reader = (next - start) * team_size + (lane & (team_size - 1));
#pragma unroll 1
        for (int taken = 0, turns = warp_max(count); taken < turns; taken++, reader += team_size) {
          const auto handed = from_lane(read, reader);
          if (taken < count) state.merge(handed);
        }
        next += max(count, 0);
      }
    }
  }
};

} // namespace ixsi
