/* Chooses and launches the kernels of a keyed reduction. See segments.cuh. */
#include "cuda/reduce/fallback.h"
#include "cuda/reduce/prepass.h"

enum {
  SMALL_WORK =
      1 << 16, /* Terms, and groups, times the warps of each, up to which one launch beats several. */
  SMALL_BLOCKS = 128,
  WIDE_VECTORS = 2,      /* A row of this many fills a sector. */
  TILE_WIDTH = 4,        /* The widest rows that tiles take, */
  TILE_ELEMENTS = 160,   /* and the most in the average group, if its terms are read in order; */
  TAGGED_ELEMENTS = 24,  /* or if its partial results are also wider than 8 bytes. */
  BUSY_TILES = 512,      /* Tiles shrink rather than be fewer, */
  LEAST_TILE = 4,        /* down to this many leaves. */
  MERGED_TERMS = 2048,   /* From here on, a small subwarp's merges of partial results outlast its gain. */
  SINGLY_TERMS = 16,     /* From here on, the average group keeps a subwarp's loads in flight with no list. */
  CHECKING_BLOCKS = 512, /* Each of them reads all of the ids. */
  RUN_SLOTS = 8,         /* Slots are often idle, so they share work items too. */
  RUN_TERMS = 24,        /* Short groups share a work item until it has about this many terms. */
  LEAD_BYTES = 4 << 20,  /* Of rows, that move while an index is on its way from memory. */
  ATOMIC_COLUMNS = 8,    /* Atomics beat the sort on rows up to this wide, */
  ATOMIC_ELEMENTS = 1 << 20, /* and on sums too small to pay for its launches, */
  ATOMIC_CROWD = 4096        /* unless the average output has more terms than this to queue up. */
};

bool ixsi_cuda_prefers_atomics(const ixsi_call *call) {
  const ixsi_stage *stage = call->op->stages;
  while (stage->route != IXSI_ORDERED) stage++;
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  int rank = call->size[stage->term_axis].rank - 1;
  for (int axis = 0; axis < stage->axis_count; axis++) rank += call->size[stage->axes[axis]].rank;
  const bool is_cheap = counts.columns <= ATOMIC_COLUMNS || counts.terms <= ATOMIC_ELEMENTS / counts.columns;
  return rank <= IXS_MAX_RANK && is_cheap && !ixsi_cuda_is_small(call, stage) &&
         counts.terms / ATOMIC_CROWD < counts.groups;
}

static bool checks_own_order(const ixsi_call *call) {
  return call->no_workspace && ixsi_needs_gate(call);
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
         !checks_own_order(call) && !ixsi_treats_all_as_large();
}

static bool is_solo(const ixsi_call *call, const ixsi_stage *stage) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  /* Slots, and their owners, are counted in 32 bits. */
  const bool is_huge =
      ((stage->schedule == IXSI_BY_OFFSETS ? counts.groups : 0) | counts.terms / IXSI_SLOT) >> 30;
  return stage->schedule != IXSI_BY_SORTING && (call->no_workspace || is_huge);
}

void ixsi_cuda_reserve_segments(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                                ixsi_arena *arena) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  ixsi_groups groups = {.count = counts.groups, .terms = counts.terms};
  if (is_solo(call, stage)) return;
  ixsi_fallback fallback;
  ixsi_take_fallback(call, stage,
                     &(ixsi_keys){.count = (uint32_t)counts.terms, .groups = (uint32_t)counts.groups}, arena,
                     &fallback);
  ixsi_take_slots(call, stage, program, arena, &groups);
  ixsi_take_offsets(stage, arena, &groups);
}

/* Whether the launch's terms, and its subwarps of so many columns, can be counted in 31 bits with room to
 * spare.
 */
static bool is_short(const ixsi_call *call, const ixsi_stage *stage, int subwarp_columns) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  const int64_t most = INT32_MAX / 2, width = call->launch.frame.extent[0];
  const int64_t subwarps = counts.columns / width * ixsi_ceil_div(width, subwarp_columns);
  return (counts.terms | counts.groups | width) <= most &&
         subwarps <= most / (counts.groups + counts.terms / IXSI_SLOT + 1);
}

/* Whether the strides along the terms, and along the first `loops` loops, fit in 32 bits. */
static bool are_all_near(const ixsi_stage *stage, const ixsi_launch *launch, int loops) {
  bool result = true;
  for (const ixsi_operand *operand = launch->operand; operand < launch->operand + stage->access_count;
       operand++) {
    result &= ixsi_is_near(operand->term_stride);
    for (int loop = 0; loop < loops; loop++) result &= ixsi_is_near(operand->stride[loop]);
  }
  return result;
}

static bool reads_in_order(const ixsi_stage *stage) {
  bool result = stage->schedule != IXSI_BY_SORTING;
  for (int k = 0; k < stage->access_count; k++)
    result &= !stage->accesses[k].in_terms || !stage->accesses[k].indirect;
  return result;
}

/* Whether a thread for each output would leave the GPU partly idle. Latency then counts, and not
 * instructions. */
static bool is_light(const ixsi_call *call, const ixsi_stage *stage) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  return counts.groups + counts.terms / IXSI_LEAF < IXSI_BUSY_THREADS / 2 / counts.columns &&
         !ixsi_treats_all_as_large();
}

/* For rows below a sector. A thread for each output repeats the work of each group, and of each term's row,
 * in every column. It wins where that work is least: on long groups whose terms lie in order. */
static bool subwarps_pay(const ixsi_call *call, const ixsi_stage *stage, int64_t lanes) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  const int64_t width = call->launch.frame.extent[0], length = counts.terms / counts.groups;
  if (length >= MERGED_TERMS && reads_in_order(stage)) return false;
  const int64_t least = length < 8 ? 2 : !reads_in_order(stage) ? 4 : length < 32 ? 5 : 8;
  const int64_t padded = counts.columns / width * ixsi_ceil_div(width, lanes) * lanes;
  return !is_light(call, stage) && width >= least * ixsi_ceil_div(lanes, 8) &&
         padded <= ixsi_partial_columns(counts.columns, lanes);
}

static int choose_variant(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program) {
  ixsi_launch *launch = &call->launch;
  const int64_t width = launch->frame.extent[0];
  launch->frame.groups.has_wide_rows = width >= (stage->has_lanes ? WIDE_VECTORS * program->lanes : 8);
  if (is_solo(call, stage)) return IXSI_SOLO;
  if (!is_short(call, stage, 32) || !ixsi_has_rows(stage, launch)) return IXSI_NARROW;
  if (!launch->frame.groups.has_wide_rows && !subwarps_pay(call, stage, program->lanes)) return IXSI_NARROW;
  for (int k = 0; k < stage->access_count; k++) {
    if (!ixsi_is_near(launch->operand[k].stride[0])) return IXSI_NARROW;
  }
  if (!(width % program->lanes) && ixsi_cuda_find_vectors(stage, launch, program->lanes)) return IXSI_VECTORS;
  const int word = program->lanes / 4;
  bool has_words =
      program->kernel[IXSI_WORDS].function && !(width % word) && ixsi_cuda_find_vectors(stage, launch, word);
  for (int k = 0; k < stage->access_count; k++)
    has_words &= launch->operand[k].is_vector || !stage->accesses[k].has_lanes || !launch->operand[k].size;
  if (has_words) return IXSI_WORDS;
  /* With a register for each of so many lanes, a subwarp has few terms in flight. */
  if (program->lanes <= 4 || !is_light(call, stage)) return IXSI_SPREAD;
  launch->frame.groups.has_wide_rows = false;
  return IXSI_NARROW;
}

/* The most of `places`, up to `most`, that a subwarp can take while enough threads remain. */
static int32_t run_length(const ixsi_groups *groups, int64_t places, int64_t most) {
  const int64_t subwarp = (int64_t)1 << groups->subwarp_bits;
  /* A search for each group takes long, and the members of a subwarp do theirs side by side. */
  const int64_t busy = groups->offsets.dtype ? IXSI_BUSY_THREADS : IXSI_BUSY_THREADS / 8;
  int64_t run = 2;
  while (run <= subwarp && run <= most && places * groups->subwarps / run >= busy / subwarp) run *= 2;
  return (int32_t)(run / 2);
}

static void form_runs(ixsi_groups *groups, int64_t least) {
  const int64_t places = groups->by_heads ? groups->terms : groups->count;
  const int64_t wanted = places / (groups->terms / RUN_TERMS + 1);
  groups->run[0] = run_length(groups, places, wanted > least ? wanted : least);
  groups->run[1] = run_length(groups, groups->slots, RUN_SLOTS);
  groups->runs[0] = ixsi_ceil_div(places, groups->run[0]);
  groups->runs[1] = ixsi_ceil_div(groups->slots, groups->run[1]);
}

/* The groups of a run lie far apart, so each of them moves on more slowly. */
static void set_leads(ixsi_frame *frame, int64_t row_bytes, bool has_subwarps) {
  ixsi_groups *groups = &frame->groups;
  const int64_t rows = LEAD_BYTES / (row_bytes + 32) / groups->run[0], all = groups->terms + groups->count;
  groups->lead = (int32_t)(rows * groups->count / all);
  /* Longer groups of narrow rows keep L2 busy, and lose by it. */
  if (has_subwarps || groups->has_wide_rows || groups->terms < 4 * groups->count)
    frame->lead = (int32_t)(rows * groups->terms / all);
}

static bool goes_singly(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program) {
  const ixsi_frame *frame = &call->launch.frame;
  const ixsi_kernel *kernel = &program->kernel[IXSI_SINGLY];
  return kernel->function && frame->columns == 1 && frame->loops == 2 &&
         are_all_near(stage, &call->launch, 2) && 1 << frame->groups.subwarp_bits >= kernel->units &&
         frame->groups.terms / SINGLY_TERMS >= frame->groups.count;
}

/* The terms of a tile, or 0 if the call is not for tiles. */
static int32_t choose_tile(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program) {
  const ixsi_frame *frame = &call->launch.frame;
  const ixsi_kernel *kernel = &program->kernel[IXSI_TILES];
  const ixsi_groups *groups = &frame->groups;
  const int64_t width = frame->extent[0], room = (int64_t)kernel->threads * kernel->units;
  if (!kernel->function || !groups->is_short || frame->columns > 1 || !are_all_near(stage, &call->launch, 1))
    return 0;
  if (width > TILE_WIDTH || groups->has_wide_rows) return 0;
  const int64_t most = program->state_size > 8 ? TAGGED_ELEMENTS : width > 1 ? TILE_ELEMENTS : groups->terms;
  if (reads_in_order(stage) && groups->terms * width > most * groups->count) return 0;
  /* With a few terms for each thread, and threads to spare, a tile's barriers only add latency. */
  if (reads_in_order(stage) && groups->terms < 4 * groups->count && is_light(call, stage)) return 0;
  if (!groups->skips_empty && !ixsi_can_fill(call, stage, program)) return 0;
  /* The values run a leaf past the tile, and the ids a leaf past either end. */
  const int64_t leaves = room / width / IXSI_LEAF - (width == 1 ? 2 : 1);
  const int64_t least = leaves < LEAST_TILE ? leaves : LEAST_TILE;
  return (int32_t)ixsi_clamp(groups->terms / IXSI_LEAF / BUSY_TILES, least, leaves) * IXSI_LEAF;
}

/* Whether all that the terms read lies end to end, and is aligned. If so, loop 0 leads from one row to the
 * next. */
static bool join_rows(const ixsi_stage *stage, ixsi_launch *launch, int64_t lanes) {
  const int64_t width = launch->frame.extent[0];
  bool is_dense = true;
  for (int k = 0; k < stage->access_count; k++) {
    ixsi_operand *operand = &launch->operand[k];
    if (!stage->accesses[k].in_terms) continue;
    if (width == 1) operand->stride[0] = operand->size;
    is_dense &= stage->accesses[k].has_lanes && operand->size && operand->stride[0] == operand->size &&
                operand->term_stride == width * operand->size &&
                !(operand->base % (uint64_t)(lanes * operand->size));
  }
  return is_dense;
}

static ixs_status prepare(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                          ixsi_fallback *fallback) {
  uint32_t pieces = 0;
  IXSI_TRY(ixsi_run_prepass(call, &pieces));
  return ixsi_sort_if_out_of_order(call, stage, program, fallback, pieces);
}

static ixs_status run_tiles(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                            ixsi_fallback *fallback, ixsi_arena *arena) {
  ixsi_frame *frame = &call->launch.frame;
  ixsi_groups *groups = &frame->groups;
  frame->is_dense = join_rows(stage, &call->launch, program->lanes);
  groups->units = groups->row_units = frame->extent[0];
  ixsi_take_slots(call, stage, program, arena, groups);
  const int64_t tiles = ixsi_ceil_div(groups->terms, groups->tile);
  /* Tiles check the ids as they go, and by then may have stored wrong results. The fallback can replace
   * those, since they are of groups that have terms, unless they were added to old contents. */
  const bool is_filled = !groups->skips_empty;
  IXSI_TRY(is_filled ? ixsi_fill_empty(call, &program->kernel[IXSI_DEFAULTS])
                     : prepare(call, stage, program, fallback));
  IXSI_TRY(ixsi_cuda_launch(call, &program->kernel[IXSI_TILES], tiles, &call->launch));
  return is_filled ? ixsi_sort_if_out_of_order(call, stage, program, fallback, (uint32_t)tiles) : IXS_OK;
}

static ixs_status run_small(ixsi_call *call, const ixsi_stage *stage, const ixsi_kernel *kernel) {
  ixsi_frame *frame = &call->launch.frame;
  ixsi_groups *groups = &frame->groups;
  const ixsi_operand *key = &call->launch.operand[stage->access_count - 1];
  if (stage->schedule == IXSI_BY_SORTING) groups->ids = (ixsi_ids){key->base, key->term_stride, key->dtype};
  if (!ixsi_has_rows(stage, &call->launch)) ixsi_add_unit_loop(&call->launch, stage->access_count);
  ixsi_cuda_set_divisors(frame);
  ixsi_form_subwarps(groups, ixsi_counts_of(call, stage).columns, frame->extent[0], 1, 32, 32);
  const int64_t range =
      ixsi_ceil_div(groups->count, groups->subwarps < SMALL_BLOCKS ? SMALL_BLOCKS / groups->subwarps : 1);
  groups->run[0] = (int32_t)(range < kernel->threads ? range : kernel->threads);
  const int64_t ranges = ixsi_ceil_div(groups->count, groups->run[0]);
  frame->lead = (int32_t)ixsi_ceil_div(groups->terms, ranges);
  return ixsi_cuda_launch(call, kernel, ranges * groups->subwarps, &call->launch);
}

static ixs_status run_in_order(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                               ixsi_fallback *fallback, ixsi_arena *arena) {
  ixsi_frame *frame = &call->launch.frame;
  ixsi_groups *groups = &frame->groups;
  const int variant = choose_variant(call, stage, program);
  const bool has_subwarps = variant != IXSI_NARROW && variant != IXSI_SOLO;
  ixsi_cuda_set_divisors(frame);
  groups->is_short = is_short(call, stage, 1);
  groups->tile = variant == IXSI_SOLO ? 0 : choose_tile(call, stage, program);
  if (groups->tile) return run_tiles(call, stage, program, fallback, arena);
  if (ixsi_filling_pays(call, stage, variant) && ixsi_can_fill(call, stage, program))
    IXSI_TRY(ixsi_fill_empty(call, &program->kernel[IXSI_DEFAULTS]));
  groups->by_heads = ixsi_goes_by_heads(groups);
  ixsi_form_subwarps(groups, ixsi_counts_of(call, stage).columns, frame->extent[0],
                     has_subwarps ? program->lanes : 1, 1, has_subwarps ? 32 : 1);
  if (variant != IXSI_SOLO) {
    ixsi_take_slots(call, stage, program, arena, groups);
    ixsi_take_offsets(stage, arena, groups);
    IXSI_TRY(prepare(call, stage, program, fallback));
  }
  const bool is_singly = variant == IXSI_VECTORS && goes_singly(call, stage, program);
  const ixsi_kernel *kernel = &program->kernel[is_singly ? IXSI_SINGLY : variant];
  /* Vectors of many lanes are short of instructions, so two bags share their set-up. */
  form_runs(groups, is_singly && program->lanes > 4 ? 2 : 1);
  frame->lead = 0;
  if (groups->is_short)
    set_leads(frame, ixsi_counts_of(call, stage).columns * 16 / program->lanes, has_subwarps);
  const int64_t subwarps_in_block = kernel->threads >> groups->subwarp_bits;
  const int64_t slot_blocks = ixsi_ceil_div(groups->runs[1] * groups->subwarps, subwarps_in_block);
  const int64_t run_blocks = ixsi_ceil_div(groups->runs[0] * groups->subwarps, subwarps_in_block);
  groups->slot_blocks = (uint32_t)slot_blocks;
  groups->run_blocks = (uint32_t)run_blocks;
  groups->checks_order = checks_own_order(call) && ixsi_is_updated(call, stage->target);
  const int64_t most = groups->checks_order ? CHECKING_BLOCKS : INT64_MAX;
  return ixsi_cuda_launch(call, kernel, ixsi_clamp(slot_blocks + run_blocks, 0, most), &call->launch);
}

ixs_status ixsi_cuda_segments(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                              ixsi_arena *arena) {
  if (ixsi_cuda_is_small(call, stage)) return run_small(call, stage, &program->kernel[IXSI_SMALL]);
  ixsi_fallback fallback;
  const ixsi_keys keys = ixsi_keys_of(call, stage);
  ixsi_take_fallback(call, stage, &keys, arena, &fallback);
  call->launch.frame.groups.verdict = fallback.sort.verdict;
  IXSI_TRY(run_in_order(call, stage, program, &fallback, arena));
  return ixsi_reduce_if_out_of_order(call, stage, program, &fallback);
}
