#include "cuda/reduce/prepass.h"

#include "core/thresholds.h"

void ixsi_form_subwarps(ixsi_partition *groups, int64_t columns, int64_t width, int lanes, int least,
                        int most) {
  groups->row_units = ixsi_ceil_div(width, lanes);
  groups->units = columns / width * groups->row_units;
  int subwarp = least;
  while (subwarp < most && subwarp < groups->row_units) subwarp *= 2;
  groups->subwarp_bits = __builtin_ctz((unsigned)subwarp);
  groups->row_subwarps = ixsi_ceil_div(groups->row_units, subwarp);
  groups->subwarps = columns / width * groups->row_subwarps;
  groups->by_subwarps = ixsi_make_divisor(groups->subwarps);
  groups->by_row_subwarps = ixsi_make_divisor(groups->row_subwarps);
}

void ixsi_require_rows(ixsi_job *job) {
  if (!ixsi_has_rows(job->stage, job->nest)) {
    ixsi_split_loop(job->nest, job->stage->access_count, 0, 1, 1);
    job->nest->frame.columns++;
    job->nest->frame.segment_loop++;
  }
  ixsi_set_divisors(job);
}

int64_t ixsi_slots_of_all_levels(int64_t terms) {
  int64_t slots = 0;
  for (int64_t level = terms / IXSI_SLOT; level; level /= IXSI_SLOT) slots += level;
  return slots;
}

void ixsi_take_slots(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena,
                     ixsi_partition *groups) {
  const ixsi_cuda_program *program = ixsi_cuda_program_of(call, stage);
  const int64_t columns = ixsi_counts_of(call, stage).columns,
                slots = ixsi_slots_of_all_levels(groups->terms);
  groups->slots = groups->terms / IXSI_SLOT;
  groups->partials =
      ixsi_take(arena, slots, ixsi_partial_columns(columns, program->lanes), program->state_size);
  groups->arrivals = ixsi_take(arena, slots, columns, 1);
  groups->arrival_vectors = ixsi_ceil_div(slots * groups->units, 16);
}

void ixsi_take_offsets(const ixsi_stage *stage, ixsi_arena *arena, ixsi_partition *groups) {
  if (stage->schedule == IXSI_EVENLY) return;
  const bool fits_32_bits = groups->terms <= UINT32_MAX && groups->count < INT32_MAX - IXSI_SECTION;
  const bool has_ids = stage->schedule != IXSI_BY_OFFSETS;
  if (has_ids && fits_32_bits && groups->count / IXSI_SPARSE <= groups->terms && !groups->by_heads) {
    groups->offsets = (ixsi_ids){ixsi_take(arena, groups->count + 1, 1, 4), 4, IXS_U32};
  } else if (has_ids) {
    const ixsi_ids ids = groups->ids;
    groups->owners = (ixsi_ids){ids.base + (IXSI_SLOT - 1) * (uint64_t)ids.stride,
                                (int64_t)(IXSI_SLOT * (uint64_t)ids.stride), ids.dtype};
  }
  const ixsi_address owners = ixsi_take(arena, groups->slots + 1, 1, 4);
  if (!has_ids || groups->offsets.dtype) groups->owners = (ixsi_ids){owners + 4, 4, IXS_U32};
}

ixsi_prepass ixsi_prepass_of(const ixsi_job *job, const ixsi_partition *groups) {
  ixsi_prepass p = {.arrivals = groups->arrivals,
                    .arrival_vectors = groups->arrival_vectors,
                    .verdict = groups->verdict,
                    .wraps = groups->ids_wrap};
  if (groups->ids.dtype && (groups->offsets.dtype || groups->verdict)) {
    p.values = groups->ids;
    p.count = groups->terms;
  }
  if (groups->ids.dtype && groups->offsets.dtype) {
    p.last = (int32_t)groups->count;
    p.firsts = (uint32_t *)groups->offsets.base;
    p.owners = (uint32_t *)groups->owners.base;
  } else if (groups->offsets.dtype && groups->slots) {
    /* A slot's owner is the group before the first that starts in a later slot. */
    p.values = groups->offsets;
    p.count = groups->count + 1;
    p.shift = __builtin_ctz(IXSI_SLOT);
    p.last = (int32_t)groups->slots;
    p.firsts = (uint32_t *)groups->owners.base - 1;
  }
  if (p.last > job->tuning->longest_gap || ixsi_treats_all_as_large())
    p.sections = (uint32_t)(p.last + 1) / IXSI_SECTION;
  p.section_blocks = (uint32_t)ixsi_ceil_div(p.sections, IXSI_PREPASS_THREADS / 32);
  return p;
}

uint32_t ixsi_prepass_pieces(const ixsi_prepass *p, int steps) {
  const int64_t per_block = (int64_t)IXSI_PREPASS_THREADS * steps;
  return p->values.dtype ? p->section_blocks + (uint32_t)ixsi_ceil_div(p->count + 1, per_block) : 0;
}

ixs_status ixsi_run_prepass(const ixsi_job *job, uint32_t *pieces) {
  ixsi_prepass p = ixsi_prepass_of(job, &job->grid.groups);
  if (job->stage->schedule == IXSI_BY_SORTING) p.gate = job->call->gate;
  const int64_t busy = ixsi_busy_threads(job->call);
  /* One that is mostly called off should have few blocks. */
  const bool is_many = p.count / (p.gate ? 4 : 8) >= busy && p.count >= p.last / 2;
  const ixsi_kernel *kernel = &ixsi_prepass_kernels[is_many ? 2 : p.count >= busy];
  *pieces = p.pieces = ixsi_prepass_pieces(&p, kernel->units);
  const int64_t for_zeroing = ixsi_ceil_div(p.arrival_vectors, (int64_t)4 * IXSI_PREPASS_THREADS);
  return ixsi_launch_kernel(job->call, kernel, p.pieces > for_zeroing ? p.pieces : for_zeroing, 0, &p);
}

ixs_status ixsi_fill_empty(ixsi_job *job) {
  const ixsi_kernel *kernel = ixsi_kernel_of(job, IXSI_FILL_EMPTY);
  const ixsi_operand *output = &job->nest->operand[0];
  ixsi_partition *groups = &job->grid.groups;
  const int64_t filled = (int64_t)(output->high - output->low), zeroed = 16 * groups->arrival_vectors;
  const int64_t in_block = (int64_t)16 * kernel->threads * kernel->units;
  groups->skips_empty = true;
  return ixsi_launch_variant(job, IXSI_FILL_EMPTY, ixsi_ceil_div(filled > zeroed ? filled : zeroed, in_block),
                             0);
}
