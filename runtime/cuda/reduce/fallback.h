/* What a reduction over ids that are declared sorted does if they are not.
 *
 * The host never learns which it is, so two further kernels are always launched, and leave at once if the ids
 * are in order. The first follows the kernel that checks them: it sorts them, and closes the gate of the
 * usual reduction. The second then takes that reduction's place. For other stages these functions do nothing.
 */
#ifndef IXSI_CUDA_FALLBACK_H
#define IXSI_CUDA_FALLBACK_H

#include "cuda/launch.h"
#include "cuda/reduce/fallback_sort.h"

typedef struct ixsi_fallback {
  ixsi_fallback_sort sort; /* Its verdict is 0 if the stage has no fallback. */
  ixsi_address pairs;
  ixsi_arena arena; /* Both reductions take their slots and offsets from here on. */
  ixsi_partition groups;
} ixsi_fallback;

/* To measure the workspace, the counts in `keys` are enough. */
void ixsi_take_fallback(const ixsi_call *call, const ixsi_stage *stage, const ixsi_keys *keys,
                        ixsi_arena *arena, ixsi_fallback *fallback);

/* Follows a kernel in which so many blocks gave their verdict. Until ixsi_reduce_if_out_of_order, the job's
 * launches then run only if the ids are in order. */
ixs_status ixsi_sort_if_out_of_order(ixsi_job *job, ixsi_fallback *fallback, uint32_t checkers);

ixs_status ixsi_reduce_if_out_of_order(ixsi_job *job, const ixsi_fallback *fallback);

#endif
