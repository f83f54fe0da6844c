/* Chooses the variants of a keyed reduction. Those that take only a call are decided from shapes alone. */
#ifndef IXSI_CUDA_CHOICE_H
#define IXSI_CUDA_CHOICE_H

#include "cuda/launch.h"

bool ixsi_cuda_prefers_atomics(const ixsi_call *call);
bool ixsi_cuda_is_small(const ixsi_call *call, const ixsi_stage *stage);
bool ixsi_goes_without_workspace(const ixsi_call *call, const ixsi_stage *stage);

static inline bool ixsi_checks_own_order(const ixsi_call *call) {
  return call->no_workspace && ixsi_needs_gate(call);
}

/* Whether the output's columns lie further apart than its groups, as in a scatter along the last axis. */
bool ixsi_has_far_columns(const ixsi_nest *nest);

/* For a job that is not small. It also sets the partition's is_short, has_wide_rows and tile. */
ixsi_variant ixsi_choose_reduction(ixsi_job *job);

/* Whether to fill the output first, so that `variant` visits only the groups that have terms. */
bool ixsi_should_fill(const ixsi_job *job, ixsi_variant variant);

#endif
