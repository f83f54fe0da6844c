/* Reorders a map's loops, so that what is read more than once is read again soon. */
#ifndef IXSI_CUDA_BLOCKING_H
#define IXSI_CUDA_BLOCKING_H

#include "core/call.h"

/* Loop 0 is cut into tiles of `columns`; and unless `rows` is 0, loop `row_loop` into tiles of that many. */
typedef struct ixsi_tiling {
  int64_t columns, rows;
  int row_loop;
} ixsi_tiling;

/* With `columns` 0 if the order is good as it is. */
ixsi_tiling ixsi_choose_tiling(const ixsi_call *call, const ixsi_stage *stage, int lanes);

/* The tiles must divide their loops. */
void ixsi_apply_tiling(const ixsi_stage *stage, ixsi_launch *launch, ixsi_tiling tiling);

/* Makes loop 0 of an outer loop along which no index moves, if there is one, and spreads `lanes` over it. */
bool ixsi_batch_picks(const ixsi_stage *stage, ixsi_launch *launch, int lanes);

/* Fills frame.table if narrow picks cover most of a table, one slice after the other. */
bool ixsi_find_slices(ixsi_call *call, const ixsi_stage *stage);

/* After that: makes loop 0 of the loop from slice to slice, if their picks are the same. Gives the blocks, or
 * 0. */
int64_t ixsi_batch_slices(const ixsi_stage *stage, ixsi_launch *launch, int slices);

/* The same for a transposed table whose columns are picked from often enough. Gives the blocks, or 0. */
int64_t ixsi_find_parts(ixsi_call *call, const ixsi_stage *stage);

#endif
