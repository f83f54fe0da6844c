// Where rows are narrow, a warp holds many subwarps, and waits for the one with the longest leaf. If the
// leaves differ much in length, the subwarps pool them: each reads every k-th term, and hands it to its
// owner.
#pragma once

#include "cuda/reduce/fold.cuh"

namespace ixsi {

// The leaves of a warp's subwarps, as one list. The whole warp calls these together.
struct Pool {
  int subwarp_bits, terms;
  int most; // Terms of any subwarp.

  __device__ Pool(int bits, int own_terms)
      : subwarp_bits(bits), terms(own_terms), most(warp_max(own_terms)) {}

  __device__ bool pays(int batch) const {
    if (most <= 2 * batch) return false;
    const int sum = warp_sum(terms);
    return 3 * sum <= 32 * most && sum <= 2 * IXSI_LEAF << subwarp_bits;
  }

  // `cursor` is at the leaf's first term, unless terms were sorted: then `first` is that term's position.
  template <class Formula, int Batch, class Columns>
  __device__ void fold(const Frame *frame, Cursor<Formula::operands> cursor, const Columns &columns,
                       uint32_t first, State<Formula, Columns::count> &state) const {
    const int warp_thread = threadIdx.x % 32, subwarp_size = 1 << subwarp_bits, subwarps = 32 >> subwarp_bits;
    const int end = warp_running_sum(terms, subwarp_size);
    const int total = __shfl_sync(~0U, end, 31);
    int next = end - terms;
    first -= next;
    if (!Formula::was_sorted) cursor.move_terms(-next);

#pragma unroll 1
    for (int done = 0; done < total; done += Batch * subwarps) {
      Cursor<Formula::operands> of_term[Batch];
      typename Formula::template Term<Columns> term[Batch];
      const int own = done + (warp_thread >> subwarp_bits);
      int owner[Batch] = {}; // Any member of that subwarp.
#pragma unroll 1
      for (int step = 16; step >= subwarp_size; step /= 2) {
        IXSI_EACH (u, Batch)
          owner[u] += __shfl_sync(~0U, end, owner[u] + step - 1) <= own + u * subwarps ? step : 0;
      }
      IXSI_EACH (u, Batch) {
        const int at = own + u * subwarps;
        of_term[u] = {cursor.operand, {}, at < total};
        IXSI_EACH (k, Formula::operands) of_term[u].at[k] = shuffle(cursor.at[k], owner[u]);
        move_to_term<Formula>(frame, of_term[u], (Formula::was_sorted ? shuffle(first, owner[u]) : 0) + at);
      }
      load_all(frame, term, of_term, columns);
      IXSI_EACH (u, Batch) {
        const auto read = State<Formula, Columns::count>::of(frame, term[u]);
        const int start = done + u * subwarps, count = min(end, start + subwarps) - next;
        int reader = (next - start) * subwarp_size + (warp_thread & (subwarp_size - 1));
#pragma unroll 1
        for (int taken = 0, turns = warp_max(count); taken < turns; taken++, reader += subwarp_size) {
          const auto handed = shuffle(read, reader);
          if (taken < count) state.merge(handed);
        }
        next += max(count, 0);
      }
    }
  }
};

} // namespace ixsi
