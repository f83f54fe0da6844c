/* Chooses and launches the kernels of a keyed reduction. See segments.cuh. */
#include "prepare.h"
#include "schedules.h"

enum {
  SMALL_WORK =
      1 << 16, /* Terms, and groups, times the warps of each, up to which one launch beats several. */
  SMALL_BLOCKS = 128,
  NARROW_VECTORS = 2,        /* Rows below one sector are loaded by the warp together. */
  RUN_SLOTS = 8,             /* Slots are often idle, so they share work items too. */
  RUN_TERMS = 24,            /* Short groups share a work item until it has about this many terms, */
  BUSY_THREADS = 1 << 19,    /* as long as there are enough threads left to fill any GPU. */
  SPARSE = 8,                /* With more groups per term than this, offsets would outweigh the ids. */
  LONGEST_FILL = 1 << 16,    /* One warp writes this many offsets in the time of a search for long gaps. */
  LEAD_BYTES = 4 << 20,      /* Of rows, that move while an index is on its way from memory. */
  FILLED_BYTES = 1 << 20,    /* Of an output, from which filling it first is worth a launch. */
  ATOMIC_COLUMNS = 8,        /* Atomics beat the sort on rows up to this wide, */
  ATOMIC_ELEMENTS = 1 << 20, /* and on sums too small to pay for its launches, */
  ATOMIC_CROWD = 4096        /* unless the average output has more terms than this to queue up. */
};

bool ixsi_cuda_prefers_atomics(const ixsi_call *call) {
  const ixsi_stage *stage = call->op->stages;
  while (stage->route != IXSI_ORDERED) stage++;
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  int rank = call->size[stage->term_axis].rank - 1;
  for (int axis = 0; axis < stage->axis_count; axis++) rank += call->size[stage->axes[axis]].rank;
  const bool is_light = counts.columns <= ATOMIC_COLUMNS || counts.terms <= ATOMIC_ELEMENTS / counts.columns;
  return rank <= IXS_MAX_RANK && is_light && !ixsi_cuda_is_small(call, stage) &&
         counts.terms / ATOMIC_CROWD < counts.groups;
}

bool ixsi_cuda_is_small(const ixsi_call *call, const ixsi_stage *stage) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  const ixsi_extent *last = &call->size[stage->axes[stage->axis_count - 1]];
  /* A warp takes up to 32 columns of one row. */
  const int64_t width =
      stage->has_lanes && last->rank && last->count && last->shape[last->rank - 1] >= 16 ? 32 : 1;
  const int64_t most = SMALL_WORK / (counts.columns / width + 1);
  const bool has_batches = counts.terms != call->size[stage->term_axis].count ||
                           counts.groups != call->size[stage->segment_axis].count;
  return counts.terms <= IXSI_SMALL_TERMS && counts.terms <= most && counts.groups <= most && !has_batches &&
         !ixsi_treats_all_as_large();
}

static bool is_solo(const ixsi_call *call, const ixsi_stage *stage) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  /* Slots, and their owners, are counted in 32 bits. */
  const bool is_huge =
      ((stage->schedule == IXSI_BY_OFFSETS ? counts.groups : 0) | counts.terms / IXSI_SLOT) >> 30;
  return stage->schedule != IXSI_BY_SORTING && (call->no_workspace || is_huge);
}

static int64_t slots_of_all_levels(int64_t terms) {
  int64_t slots = 0;
  for (int64_t level = terms / IXSI_SLOT; level; level /= IXSI_SLOT) slots += level;
  return slots;
}

/* Sized for one element a thread, which needs the most: the variant depends on strides that a plan lacks. */
static void lay_out(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                    ixsi_arena *arena, ixsi_groups *groups) {
  const int64_t columns = ixsi_counts_of(call, stage).columns, slots = slots_of_all_levels(groups->terms);
  groups->slots = groups->terms / IXSI_SLOT;
  /* Spread lanes may pass the end of a row by up to half its length. */
  groups->partials = ixsi_take(arena, slots, columns + columns / 2, program->state_size);
  groups->arrivals = ixsi_take(arena, slots, columns, 1);
  const bool fits_32_bits = groups->terms <= UINT32_MAX && groups->count < INT32_MAX - IXSI_CHUNK;
  const bool has_ids = stage->schedule != IXSI_BY_OFFSETS;
  if (has_ids && fits_32_bits && groups->count / SPARSE <= groups->terms && !groups->by_heads) {
    groups->offsets = (ixsi_ids){ixsi_take(arena, groups->count + 1, 1, 4), 4, IXS_U32};
  } else if (has_ids) {
    const ixsi_ids ids = groups->ids;
    groups->owners = (ixsi_ids){ids.base + (IXSI_SLOT - 1) * (uint64_t)ids.stride,
                                (int64_t)(IXSI_SLOT * (uint64_t)ids.stride), ids.dtype};
  }
  const ixsi_address owners = ixsi_take(arena, groups->slots + 1, 1, 4);
  if (!has_ids || groups->offsets.dtype) groups->owners = (ixsi_ids){owners + 4, 4, IXS_U32};
}

void ixsi_cuda_reserve_segments(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                                ixsi_arena *arena) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  ixsi_groups groups = {.count = counts.groups, .terms = counts.terms};
  if (!is_solo(call, stage)) lay_out(call, stage, program, arena, &groups);
}

/* Whether the launch's terms, and its teams of so many columns, can be counted in 31 bits with room to spare.
 */
static bool is_short(const ixsi_call *call, const ixsi_stage *stage, int team_columns) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  const int64_t most = INT32_MAX / 2, width = call->launch.frame.extent[0];
  const int64_t teams = counts.columns / width * ixsi_ceil_div(width, team_columns);
  return (counts.terms | counts.groups | width) <= most &&
         teams <= most / (counts.groups + counts.terms / IXSI_SLOT + 1);
}

static int choose_variant(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program) {
  ixsi_launch *launch = &call->launch;
  const int64_t width = launch->frame.extent[0];
  launch->frame.groups.has_wide_rows = width >= (stage->has_lanes ? NARROW_VECTORS * program->lanes : 8);
  if (is_solo(call, stage)) return IXSI_SOLO;
  if (!launch->frame.groups.has_wide_rows || !is_short(call, stage, 32) || !ixsi_has_rows(stage, launch))
    return IXSI_NARROW;
  for (int k = 0; k < stage->access_count; k++) {
    if (launch->operand[k].stride[0] != (int32_t)launch->operand[k].stride[0]) return IXSI_NARROW;
  }
  if (!(width % program->lanes) && ixsi_cuda_find_vectors(stage, launch, program->lanes)) return IXSI_VECTORS;
  const int word = program->lanes / 4;
  bool has_words =
      program->kernel[IXSI_WORDS].function && !(width % word) && ixsi_cuda_find_vectors(stage, launch, word);
  for (int k = 0; k < stage->access_count; k++)
    has_words &= launch->operand[k].is_vector || !stage->accesses[k].has_lanes || !launch->operand[k].size;
  return has_words ? IXSI_WORDS : IXSI_SPREAD;
}

static void form_teams(ixsi_groups *groups, int64_t columns, int64_t width, int lanes, int least, int most) {
  groups->row_units = ixsi_ceil_div(width, lanes);
  groups->units = columns / width * groups->row_units;
  int team = least;
  while (team < most && team < groups->row_units) team *= 2;
  groups->team_bits = __builtin_ctz((unsigned)team);
  groups->row_teams = ixsi_ceil_div(groups->row_units, team);
  groups->teams = columns / width * groups->row_teams;
  groups->by_teams = ixsi_make_divisor(groups->teams);
  groups->by_row_teams = ixsi_make_divisor(groups->row_teams);
}

/* The most of `places`, up to `most`, that a team can take while enough threads remain. */
static int32_t run_length(const ixsi_groups *groups, int64_t places, int64_t most) {
  const int64_t team = (int64_t)1 << groups->team_bits;
  /* A search for each group takes long, and the members of a team do theirs side by side. */
  const int64_t busy = groups->offsets.dtype ? BUSY_THREADS : BUSY_THREADS / 8;
  int64_t run = 2;
  while (run <= team && run <= most && places * groups->teams / run >= busy / team) run *= 2;
  return (int32_t)(run / 2);
}

static void form_runs(ixsi_groups *groups) {
  const int64_t places = groups->by_heads ? groups->terms : groups->count;
  groups->run[0] = run_length(groups, places, places / (groups->terms / RUN_TERMS + 1));
  groups->run[1] = run_length(groups, groups->slots, RUN_SLOTS);
  groups->runs[0] = ixsi_ceil_div(places, groups->run[0]);
  groups->runs[1] = ixsi_ceil_div(groups->slots, groups->run[1]);
}

/* The groups of a run lie far apart, so each of them moves on more slowly. */
static void set_leads(ixsi_frame *frame, int64_t row_bytes) {
  ixsi_groups *groups = &frame->groups;
  const int64_t rows = LEAD_BYTES / (row_bytes + 32) / groups->run[0], all = groups->terms + groups->count;
  groups->lead = (int32_t)(rows * groups->count / all);
  /* Longer groups of narrow rows keep L2 busy, and lose by it. */
  if (groups->has_wide_rows || groups->terms < 4 * groups->count)
    frame->lead = (int32_t)(rows * groups->terms / all);
}

static ixs_status prepare(const ixsi_call *call) {
  const ixsi_groups *groups = &call->launch.frame.groups;
  ixsi_preparation p = {
      .arrivals = groups->arrivals,
      .arrival_vectors = ixsi_ceil_div(slots_of_all_levels(groups->terms) * groups->units, 16),
  };
  if (groups->ids.dtype && groups->offsets.dtype) {
    p.values = groups->ids;
    p.count = groups->terms;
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
  if (p.last > LONGEST_FILL || ixsi_treats_all_as_large()) p.chunks = (uint32_t)(p.last + 1) / IXSI_CHUNK;
  p.chunk_blocks = (uint32_t)ixsi_ceil_div(p.chunks, IXSI_PREPARE_THREADS / 32);
  const bool is_many = p.count / 8 >= BUSY_THREADS && p.count >= p.last / 2;
  const ixsi_kernel *kernel = &ixsi_prepare_kernels[is_many ? 2 : p.count >= BUSY_THREADS];
  const int64_t per_block = (int64_t)kernel->threads * kernel->units;
  const int64_t for_finding = p.values.dtype ? p.chunk_blocks + ixsi_ceil_div(p.count + 1, per_block) : 0;
  const int64_t for_zeroing = ixsi_ceil_div(p.arrival_vectors, (int64_t)4 * IXSI_PREPARE_THREADS);
  return ixsi_cuda_launch(call, kernel, for_finding > for_zeroing ? for_finding : for_zeroing, &p);
}

/* Whether to fill the output first, and then visit only the groups that have terms. */
static bool fills_first(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                        int variant) {
  const ixsi_groups *groups = &call->launch.frame.groups;
  const ixsi_operand *output = &call->launch.operand[0];
  if (!program->kernel[IXSI_DEFAULTS].function || groups->skips_empty || !groups->ids.dtype ||
      variant == IXSI_SOLO)
    return false;
  /* The other rows are written twice. That costs least where visiting a row costs most. */
  const int64_t row_bytes = ixsi_counts_of(call, stage).columns * output->size,
                bytes = groups->count * row_bytes;
  const int groups_per_term = row_bytes < 128 ? 2 : variant != IXSI_VECTORS ? 4 : SPARSE + 1;
  if (groups->count / groups_per_term < groups->terms ||
      (bytes < FILLED_BYTES && !ixsi_treats_all_as_large()))
    return false;
  for (int k = 1; k < stage->access_count; k++) {
    const ixsi_operand *input = &call->launch.operand[k];
    if (input->low < output->high && output->low < input->high && stage->accesses[k].tensor != stage->target)
      return false;
  }
  return (int64_t)(output->high - output->low) == bytes;
}

static ixs_status fill_defaults(ixsi_call *call, const ixsi_kernel *kernel) {
  const ixsi_operand *output = &call->launch.operand[0];
  const int64_t in_block = (int64_t)16 * kernel->threads * kernel->units;
  call->launch.frame.groups.skips_empty = true;
  return ixsi_cuda_launch(call, kernel, ixsi_ceil_div((int64_t)(output->high - output->low), in_block),
                          &call->launch);
}

/* Leaves one column in each row. */
static void add_unit_loop(ixsi_launch *launch, int operands) {
  ixsi_split_loop(launch, operands, 0, 1, 1);
  launch->frame.columns++;
  launch->frame.segment_loop++;
}

static ixs_status run_small(ixsi_call *call, const ixsi_stage *stage, const ixsi_kernel *kernel) {
  ixsi_frame *frame = &call->launch.frame;
  ixsi_groups *groups = &frame->groups;
  const ixsi_operand *key = &call->launch.operand[stage->access_count - 1];
  if (stage->schedule == IXSI_BY_SORTING) {
    groups->ids = (ixsi_ids){key->base, key->term_stride, key->dtype};
    groups->ids_wrap = frame->wraps && stage->key_wraps;
  }
  if (!ixsi_has_rows(stage, &call->launch)) add_unit_loop(&call->launch, stage->access_count);
  ixsi_cuda_set_divisors(frame);
  form_teams(groups, ixsi_counts_of(call, stage).columns, frame->extent[0], 1, 32, 32);
  const int64_t range =
      ixsi_ceil_div(groups->count, groups->teams < SMALL_BLOCKS ? SMALL_BLOCKS / groups->teams : 1);
  groups->run[0] = (int32_t)(range < kernel->threads ? range : kernel->threads);
  const int64_t ranges = ixsi_ceil_div(groups->count, groups->run[0]);
  frame->lead = (int32_t)ixsi_ceil_div(groups->terms, ranges);
  return ixsi_cuda_launch(call, kernel, ranges * groups->teams, &call->launch);
}

ixs_status ixsi_cuda_segments(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                              ixsi_arena *arena) {
  ixsi_frame *frame = &call->launch.frame;
  ixsi_groups *groups = &frame->groups;
  if (ixsi_cuda_is_small(call, stage)) return run_small(call, stage, &program->kernel[IXSI_SMALL]);
  const int variant = choose_variant(call, stage, program);
  const ixsi_kernel *kernel = &program->kernel[variant];
  const bool has_teams = variant != IXSI_NARROW && variant != IXSI_SOLO;
  ixsi_cuda_set_divisors(frame);
  groups->is_short = is_short(call, stage, 1);
  if (fills_first(call, stage, program, variant))
    IXSI_TRY(fill_defaults(call, &program->kernel[IXSI_DEFAULTS]));
  groups->by_heads = groups->ids.dtype && groups->skips_empty && groups->count > groups->terms;
  form_teams(groups, ixsi_counts_of(call, stage).columns, frame->extent[0], has_teams ? program->lanes : 1, 1,
             has_teams ? 32 : 1);
  if (variant != IXSI_SOLO) {
    lay_out(call, stage, program, arena, groups);
    IXSI_TRY(prepare(call));
  }
  form_runs(groups);
  frame->lead = 0;
  if (groups->is_short) set_leads(frame, ixsi_counts_of(call, stage).columns * 16 / program->lanes);
  const int64_t teams_in_block = kernel->threads >> groups->team_bits;
  const int64_t slot_blocks = ixsi_ceil_div(groups->runs[1] * groups->teams, teams_in_block);
  const int64_t run_blocks = ixsi_ceil_div(groups->runs[0] * groups->teams, teams_in_block);
  groups->slot_blocks = (uint32_t)slot_blocks;
  groups->run_blocks = (uint32_t)run_blocks;
  return ixsi_cuda_launch(call, kernel, slot_blocks + run_blocks, &call->launch);
}
