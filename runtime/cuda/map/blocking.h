/* Reorders a map's loops, so that what is read more than once is read again soon. */
#ifndef IXSI_CUDA_BLOCKING_H
#define IXSI_CUDA_BLOCKING_H

#include "cuda/launch.h"

enum { IXSI_SECTOR = 32, IXSI_LINE = 128 }; /* In bytes, on every GPU. */

/* Loop 0 is cut into tiles of `columns`; and unless `rows` is 0, loop `row_loop` into tiles of that many. */
typedef struct ixsi_tiling {
  int64_t columns, rows;
  int row_loop;
} ixsi_tiling;

/* With `columns` 0 if the order is good as it is. */
ixsi_tiling ixsi_choose_tiling(const ixsi_job *job);

/* The tiles must divide their loops. */
void ixsi_apply_tiling(ixsi_job *job, ixsi_tiling tiling);

/* Whether a thread can take `lanes` steps along the loop, with no index moving. */
bool ixsi_holds_rows_still(const ixsi_job *job, int loop, int64_t lanes);

/* Makes loop 0 of an outer loop that does so, if there is one, and stripes `lanes` over it. */
bool ixsi_batch_picks(ixsi_job *job, int lanes);

#endif
