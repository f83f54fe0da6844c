#include "cuda/map/blocking.h"

#include <stdlib.h>

enum {
  SECTOR = 32,
  LINE = 128,
  SHORTEST_BURST = 512,    /* Pieces of a row below this waste memory's time. */
  CACHED_BYTES = 12 << 20, /* What stays in L2 while other data streams through. */
  PAGE = 2 << 20,          /* Leaving one before its end costs more than reading a row again. */
  MOST_PARTS = 256,        /* Each looks at every pick. */
  FEWEST_PART_BLOCKS = 128,
  BUSY_PART_BLOCKS = 2048 /* With more, a block does several tiles for one look at the picks. */
};

/* A transposed input is read in sectors down its rows, and everything else in pairs of sectors across. */
static ixsi_tiling tile_transposed(const ixsi_launch *launch, const ixsi_operand *operand, int64_t lanes) {
  for (int loop = 1; loop < launch->frame.loops; loop++) {
    const int64_t step = llabs(operand->stride[loop]);
    if (step && step < SECTOR) return (ixsi_tiling){IXSI_TILE_VECTORS * lanes, IXSI_TILE_ROWS, loop};
  }
  return (ixsi_tiling){0};
}

/* All rows are gathered for some columns before the next, so a row that is picked twice is still in cache. */
static ixsi_tiling tile_wide_rows(const ixsi_frame *frame, int64_t size) {
  int64_t rows = 1, columns = frame->extent[0];
  for (int loop = 1; loop < frame->loops; loop++) rows *= frame->extent[loop];
  while (rows * columns * size > CACHED_BYTES) {
    const int64_t parts = columns % 2 == 0 ? 2 : 3;
    if (columns % parts || columns / parts * size < SHORTEST_BURST || columns / parts * size % LINE) break;
    columns /= parts;
  }
  return (ixsi_tiling){.columns = columns < frame->extent[0] ? columns : 0};
}

/* A long row that an outer loop repeats is done a stretch at a time, so that it is read from memory once. */
static ixsi_tiling tile_repeated(const ixsi_launch *launch, const ixsi_operand *operand) {
  const int64_t columns = PAGE / launch->operand[0].size;
  bool repeats = false;
  for (int loop = 1; loop < launch->frame.loops; loop++) repeats |= !operand->stride[loop];
  const bool is_long = operand->stride[0] && launch->frame.extent[0] >= 2 * columns;
  return (ixsi_tiling){.columns = repeats && is_long ? columns : 0};
}

ixsi_tiling ixsi_choose_tiling(const ixsi_call *call, const ixsi_stage *stage, int lanes) {
  const ixsi_launch *launch = &call->launch;
  const ixsi_frame *frame = &launch->frame;
  ixsi_tiling tiling = {0};
  if (frame->loops < 2 || frame->loops + 2 > IXSI_MAX_LOOPS) return tiling;
  for (int number = 1; number < stage->access_count && !tiling.rows; number++) {
    const ixsi_operand *operand = &launch->operand[number];
    const bool is_gathered = stage->accesses[number].indirect;
    if (!stage->accesses[number].has_lanes || !operand->size) continue;
    if (llabs(operand->stride[0]) < SECTOR) {
      if (!tiling.columns)
        tiling = is_gathered ? tile_wide_rows(frame, operand->size) : tile_repeated(launch, operand);
    } else if (is_gathered && llabs(operand->index_stride[0]) < SECTOR) {
      tiling = (ixsi_tiling){.columns = (int64_t)8 * lanes};
    } else {
      tiling = tile_transposed(launch, operand, lanes);
    }
  }
  const bool fits = tiling.columns < frame->extent[0] && tiling.rows <= frame->extent[tiling.row_loop];
  return fits ? tiling : (ixsi_tiling){0};
}

void ixsi_apply_tiling(const ixsi_stage *stage, ixsi_launch *launch, ixsi_tiling tiling) {
  const int operands = stage->access_count;
  if (tiling.rows) {
    ixsi_swap_loops(launch, operands, 1, tiling.row_loop);
    ixsi_split_loop(launch, operands, 1, tiling.rows, 2);
    for (int k = 1; k < operands; k++) {
      ixsi_operand *operand = &launch->operand[k];
      operand->is_transposed = operand->size && !stage->accesses[k].indirect &&
                               llabs(operand->stride[0]) >= SECTOR && operand->stride[1] == operand->size;
    }
  }
  ixsi_split_loop(launch, operands, 0, tiling.columns, tiling.rows ? 2 : launch->frame.loops);
}

static bool holds_rows_still(const ixsi_stage *stage, const ixsi_launch *launch, int loop, int64_t lanes) {
  for (int k = 0; k < stage->access_count; k++) {
    const int64_t step = llabs(launch->operand[k].stride[loop]);
    /* The slices of all lanes must stay in cache together. */
    if (stage->accesses[k].has_lanes ? step * lanes > CACHED_BYTES : step != 0) return false;
  }
  return launch->frame.extent[loop] >= lanes;
}

bool ixsi_batch_picks(const ixsi_stage *stage, ixsi_launch *launch, int lanes) {
  ixsi_frame *frame = &launch->frame;
  int loop = frame->loops - 1;
  while (loop > 0 && !holds_rows_still(stage, launch, loop, lanes)) loop--;
  if (!loop || frame->loops == IXSI_MAX_LOOPS) return false;
  for (int at = loop; at > 0; at--) ixsi_swap_loops(launch, stage->access_count, at, at - 1);
  for (int k = 0; k < stage->access_count; k++)
    launch->operand[k].stride[frame->loops] = launch->operand[k].stride[0];
  frame->extent[frame->loops++] = (frame->extent[0] + lanes - 1) / lanes;
  return true;
}

static int first_table(const ixsi_stage *stage) {
  int number = 1;
  while (number < stage->access_count && !stage->accesses[number].indirect) number++;
  return number;
}

int64_t ixsi_find_parts(ixsi_call *call, const ixsi_stage *stage) {
  ixsi_frame *frame = &call->launch.frame;
  const int number = first_table(stage);
  if (number == stage->access_count || frame->loops < 2 || call->arch->sm < 80) return 0;
  const ixsi_access *access = &stage->accesses[number];
  const ixsi_operand *operand = &call->launch.operand[number];
  const bool is_transposed = access->has_lanes && !(access->indirect & (access->indirect - 1)) &&
                             operand->index_stride[0] == operand->size &&
                             llabs(operand->stride[0]) >= SECTOR && !operand->stride[1];
  if (!is_transposed || frame->extent[0] < IXSI_PART_COLUMNS / 2) return 0;
  const int64_t column = ixsi_index_reach(call, access, operand), picks = frame->extent[1];
  const int64_t parts = ixsi_ceil_div(column, IXSI_PART_BYTES),
                tiles = ixsi_ceil_div(frame->extent[0], IXSI_PART_COLUMNS);
  int64_t blocks = parts * tiles;
  for (int loop = 2; loop < frame->loops; loop++) blocks *= frame->extent[loop];
  if (parts > MOST_PARTS || picks * SECTOR < column || blocks < FEWEST_PART_BLOCKS) return 0;
  const int64_t strips = ixsi_ceil_div(tiles, ixsi_ceil_div(blocks, BUSY_PART_BLOCKS));
  frame->table = (ixsi_table){.operand = number,
                              .loops = 2,
                              .picks = (uint32_t)picks,
                              .slice_bytes = (uint32_t)column,
                              .parts = (uint32_t)parts,
                              .tiles = (uint32_t)tiles,
                              .strips = (uint32_t)strips};
  return blocks / tiles * strips;
}

bool ixsi_find_slices(ixsi_call *call, const ixsi_stage *stage) {
  ixsi_frame *frame = &call->launch.frame;
  const int number = first_table(stage);
  if (number == stage->access_count) return false;
  const ixsi_operand *operand = &call->launch.operand[number];
  if (operand->low == operand->high) return false;
  int64_t reach = ixsi_index_reach(call, &stage->accesses[number], operand), picks = 1, run = 1;
  if (!reach || operand->stride[0] < 0) return false;

  /* A slice spans the lanes, and the loops after them along which only the index moves in the table. */
  int loops = 0;
  for (; loops < frame->loops && (!loops || !operand->stride[loops]); loops++) {
    reach += (frame->extent[loops] - 1) * operand->stride[loops];
    picks *= frame->extent[loops];
  }
  if (operand->stride[0] == operand->size) run = frame->extent[0];
  const int64_t touched = picks / run * (run * operand->size + (int64_t)2 * SECTOR);
  if (run * operand->size >= LINE || reach > CACHED_BYTES || touched < reach) return false;
  const bool is_sampled = stage->accesses[number].has_lanes && 2 * picks * operand->size < reach;
  frame->table = (ixsi_table){.operand = number,
                              .loops = loops,
                              .is_sampled = is_sampled,
                              .picks = (uint32_t)picks,
                              .slice_bytes = (uint32_t)reach};
  return true;
}

int64_t ixsi_batch_slices(const ixsi_stage *stage, ixsi_launch *launch, int slices) {
  ixsi_frame *frame = &launch->frame;
  ixsi_table *table = &frame->table;
  if (table->loops == frame->loops || !holds_rows_still(stage, launch, table->loops, slices)) return 0;
  for (int at = table->loops++; at > 0; at--) ixsi_swap_loops(launch, stage->access_count, at, at - 1);
  int64_t *stride = &launch->operand[table->operand].stride[0];
  table->slice_stride = (int32_t)*stride;
  table->tiles = (uint32_t)ixsi_ceil_div(frame->extent[0], slices);
  /* Each copy starts at the same offset within 16 bytes as its slice. */
  *stride = ixsi_ceil_div(table->slice_bytes, 16) * 16 + (*stride & 15);
  return frame->elements / table->picks / frame->extent[0] * table->tiles;
}
