#include "cuda/map/shared_gather.h"

#include "cuda/map/blocking.h"

#include <stdlib.h>

enum {
  MOST_PARTS = 256,           /* Each looks at every pick. */
  MOST_BATCH_BYTES = 44 << 10 /* A block gets this much shared memory on any GPU, with no request. */
};

/* The first operand that is read through an index. */
static int first_table(const ixsi_stage *stage) {
  int number = 1;
  while (!stage->accesses[number].indirect) number++;
  return number;
}

ixsi_choice ixsi_choose_transposed_gather(ixsi_job *job, bool is_wanted) {
  const ixsi_variant variant = IXSI_GATHER_SHARED_TRANSPOSED;
  const ixsi_choice none = {0};
  const ixsi_frame *frame = &job->nest->frame;
  if (!ixsi_job_wants(job, variant, is_wanted) || frame->loops < 2 || !ixsi_has_rows(job->stage, job->nest) ||
      IXSI_PART_ROOM > job->tuning->shared_bytes)
    return none;
  const int number = first_table(job->stage);
  const ixsi_access *access = &job->stage->accesses[number];
  const ixsi_operand *operand = &job->nest->operand[number];
  if (operand->index_stride[0] != operand->size || operand->stride[1]) return none;
  const int64_t column = ixsi_index_reach(job->call, access, operand), picks = frame->extent[1];
  const int64_t parts = ixsi_ceil_div(column, IXSI_PART_BYTES);
  const int64_t tiles = ixsi_ceil_div(frame->extent[0], IXSI_PART_COLUMNS);
  if (!parts || parts > MOST_PARTS) return none;
  int64_t blocks = parts * tiles;
  for (int loop = 2; loop < frame->loops; loop++) blocks *= frame->extent[loop];
  const bool pays = llabs(operand->stride[0]) >= IXSI_SECTOR && frame->extent[0] >= IXSI_PART_COLUMNS / 2 &&
                    picks * IXSI_SECTOR >= column && blocks >= ixsi_per_gpu(job->call, 1);
  if (!ixsi_job_wants(job, variant, pays)) return none;
  const int64_t busy = ixsi_per_gpu(job->call, job->tuning->busy_part_blocks);
  const int64_t strips = ixsi_ceil_div(tiles, ixsi_ceil_div(blocks, busy));
  job->grid.table = (ixsi_table){.operand = number,
                                 .loops = 2,
                                 .picks = (uint32_t)picks,
                                 .slice_bytes = (uint32_t)column,
                                 .parts = (uint32_t)parts,
                                 .tiles = (uint32_t)tiles,
                                 .strips = (uint32_t)strips};
  return (ixsi_choice){variant, blocks / tiles * strips, IXSI_PART_ROOM};
}

/* Fills grid.table, unless a slice is empty, runs backwards or is too large for shared memory. */
static bool find_slices(ixsi_job *job) {
  const ixsi_frame *frame = &job->nest->frame;
  const int number = first_table(job->stage);
  const ixsi_access *access = &job->stage->accesses[number];
  const ixsi_operand *operand = &job->nest->operand[number];
  if (operand->low == operand->high) return false;
  int64_t reach = ixsi_index_reach(job->call, access, operand), picks = 1;
  if (!reach || operand->stride[0] < 0) return false;

  /* A slice spans the lanes, and the loops after them along which only the index moves in the table. */
  int loops = 0;
  for (; loops < frame->loops && (!loops || !operand->stride[loops]); loops++) {
    reach += (frame->extent[loops] - 1) * operand->stride[loops];
    picks *= frame->extent[loops];
  }
  if (reach + 16 > job->tuning->shared_bytes) return false;
  job->grid.table = (ixsi_table){.operand = number,
                                 .loops = loops,
                                 .is_sampled = access->has_lanes && 2 * picks * operand->size < reach,
                                 .picks = (uint32_t)picks,
                                 .slice_bytes = (uint32_t)reach};
  return true;
}

/* Whether there are many slices, whose picks are narrow and touch about as many bytes as a copy would. */
static bool copies_pay(const ixsi_job *job) {
  const ixsi_table *table = &job->grid.table;
  const ixsi_operand *operand = &job->nest->operand[table->operand];
  const int64_t run = operand->stride[0] == operand->size ? job->nest->frame.extent[0] : 1;
  const int64_t touched = table->picks / run * (run * operand->size + (int64_t)2 * IXSI_SECTOR);
  return run * operand->size < IXSI_LINE && touched >= table->slice_bytes &&
         job->grid.elements / table->picks >= ixsi_per_gpu(job->call, job->tuning->fewest_slices);
}

/* Makes loop 0 of the loop from slice to slice, if their picks are the same. */
static ixsi_choice batch_slices(ixsi_job *job, bool pays) {
  const ixsi_variant variant = IXSI_GATHER_SHARED_BATCHED;
  const ixsi_choice none = {0};
  const ixsi_frame *frame = &job->nest->frame;
  ixsi_table *table = &job->grid.table;
  if (!ixsi_job_has(job, variant)) return none;
  const int64_t slices = ixsi_kernel_of(job, variant)->units;
  if (!ixsi_job_wants(job, variant, pays && table->picks * slices >= job->tuning->fewest_picks) ||
      table->slice_bytes * slices > MOST_BATCH_BYTES || table->loops == frame->loops ||
      !ixsi_holds_rows_still(job, table->loops, slices))
    return none;
  for (int at = table->loops++; at > 0; at--)
    ixsi_swap_loops(job->nest, job->stage->access_count, at, at - 1);
  int64_t *stride = &job->nest->operand[table->operand].stride[0];
  table->slice_stride = (int32_t)*stride;
  table->tiles = (uint32_t)ixsi_ceil_div(frame->extent[0], slices);
  /* Each copy starts at the same offset within 16 bytes as its slice. */
  *stride = ixsi_ceil_div(table->slice_bytes, 16) * 16 + (*stride & 15);
  return (ixsi_choice){variant, job->grid.elements / table->picks / frame->extent[0] * table->tiles,
                       slices * *stride + 16};
}

ixsi_choice ixsi_choose_shared_gather(ixsi_job *job, bool is_wanted) {
  const ixsi_choice none = {0};
  const ixsi_table *table = &job->grid.table;
  if (!ixsi_job_wants(job, IXSI_GATHER_SHARED, is_wanted) &&
      !ixsi_job_wants(job, IXSI_GATHER_SHARED_BATCHED, is_wanted))
    return none;
  if (!find_slices(job)) return none;
  const bool pays = is_wanted && copies_pay(job);
  const ixsi_choice batched = batch_slices(job, pays);
  if (batched.blocks) return batched;
  if (!ixsi_job_wants(job, IXSI_GATHER_SHARED, pays && table->picks >= job->tuning->fewest_picks))
    return none;
  return (ixsi_choice){IXSI_GATHER_SHARED, job->grid.elements / table->picks, table->slice_bytes + 16};
}
