/* The loops of the kernels that keep each group's running result in a bin. See bins.c. */
#ifndef IXSI_CPU_BIN_KERNELS_H
#define IXSI_CPU_BIN_KERNELS_H

#include "cpu/kernels.h"

/* `at` is at a term, and `bin` counts through the bins of all lanes. */
typedef void ixsi_term_visit(const ixsi_cpu_launch *launch, const ixsi_address *at, int64_t segment,
                             int64_t bin, ixsi_cpu_bins *bins);

IXSI_INLINE void ixsi_move_to_segment(const ixsi_cpu_launch *launch, int operands, const ixsi_address *from,
                                      int64_t segment, ixsi_address *to) {
  IXSI_PRAGMA(GCC unroll 24)
  for (int k = 0; k < operands; k++) to[k] = from[k] + (uint64_t)(segment * launch->operand[k].stride[1]);
}

/* Visits the terms with good ids, each lane's in order. The ids come after the formula's own operands. */
IXSI_INLINE void ixsi_visit_terms(ixsi_term_visit *visit, int operands, const ixsi_cpu_launch *launch,
                                  const ixsi_address *start, ixsi_cpu_bins *bins) {
  const int64_t segments = launch->frame.extent[1];
  const ixsi_bin_loop outer = bins->loop[1], inner = bins->loop[0];
  int64_t step[IXSI_MAX_OPERANDS];
  IXSI_PRAGMA(GCC unroll 24)
  for (int k = 0; k <= operands; k++) step[k] = inner.step[k];
  for (int64_t row = 0; row < outer.count; row++) {
    ixsi_address at[IXSI_MAX_OPERANDS];
    ixsi_move(operands + 1, start, outer.step, row, at);
    for (int64_t left = inner.count, first = row * outer.bins; left; left--, first += inner.bins) {
      const int64_t id = ixsi_read_id(at[operands], launch->operand[operands].dtype);
      const int64_t segment = ixsi_index(id, segments, launch->groups.ids_wrap);
      if (segment >= 0) visit(launch, at, segment, first + segment, bins);
      ixsi_move(operands + 1, at, step, 1, at);
    }
  }
}

/* With no branch on whether it is new, which could not be predicted. */
IXSI_INLINE void ixsi_list_bin(ixsi_cpu_bins *bins, int64_t bin, bool is_new) {
  if (!bins->listed) return;
  *bins->listed_end = (uint32_t)bin;
  bins->listed_end += is_new;
}

IXSI_INLINE void ixsi_visit_bins(ixsi_term_visit *visit, int operands, const ixsi_cpu_launch *launch,
                                 const ixsi_address *start, ixsi_cpu_bins *bins) {
  const int64_t segments = launch->frame.extent[1], lanes = bins->lanes;
  for (const uint32_t *next = bins->listed; next != bins->listed_end; next++) {
    const uint32_t lane = lanes > 1 ? *next / (uint32_t)segments : 0;
    ixsi_address at[IXSI_MAX_OPERANDS];
    ixsi_move_lanes(launch, operands, start, lane, at);
    visit(launch, at, *next - lane * segments, *next, bins);
  }
  for (int64_t lane = 0; lane < lanes && !bins->listed; lane++) {
    ixsi_address at[IXSI_MAX_OPERANDS];
    ixsi_move_lanes(launch, operands, start, lane, at);
    for (int64_t segment = 0; segment < segments; segment++)
      visit(launch, at, segment, lane * segments + segment, bins);
  }
}

#endif
