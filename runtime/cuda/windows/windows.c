#include "cuda/windows/windows.h"

#include "core/thresholds.h"
#include "cuda/reduce/prepass.h"
#include "cuda/reduce/rows.h"
#include "cuda/sort/sort.h"
#include "cuda/vectors.h"
#include "cuda/windows/parameters.h"

enum {
  MOST_TILES = 2048,          /* Each block of a loop's listing adds up the counts of all earlier ones. */
  MOST_SHARED_ROOM = 16 << 10 /* With more, too few warps would fit on a multiprocessor. */
};

typedef struct parameter {
  ixsi_grid grid;
  ixsi_frame frame;
  ixsi_window_pass own;
  ixsi_operand operand[IXSI_MAX_PASS_OPERANDS];
} parameter;

static ixsi_listing take_windows(const ixsi_call *call, int64_t bags, int64_t terms, ixsi_arena *arena) {
  const ixsi_gpu_tuning *tuning = call->arch->tuning;
  const int64_t line = bags + terms,
                least = ixsi_per_gpu(call, bags ? tuning->bag_windows : tuning->turn_windows);
  ixsi_listing listing = {.gate = call->gate,
                          .bags = (uint32_t)bags,
                          .windows = {.terms = (uint32_t)terms},
                          .arrival_vectors = ixsi_ceil_div(ixsi_slots_of_all_levels(terms), 4)};
  ixsi_windows *windows = &listing.windows;
  while (1 << windows->bits < IXSI_LEAF &&
         line >> windows->bits >= (ixsi_treats_all_as_large() ? 2 : 2 * least))
    windows->bits++;
  windows->count = (uint32_t)ixsi_ceil_div(line, 1 << windows->bits);
  const int64_t most =
      ixsi_clamp(line, 0, 2 * least) + line / IXSI_LEAF + 1; /* Unlike the count, it never falls. */
  windows->before = (uint32_t *)ixsi_take(arena, most, 1, sizeof(uint32_t));
  windows->queue = (ixsi_window_queue *)ixsi_take(arena, 1, 1, sizeof *windows->queue);
  windows->arrivals = (uint32_t *)ixsi_take(arena, listing.arrival_vectors, 1, 16);
  return listing;
}

static ixsi_address take_partials(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  return ixsi_take(arena, ixsi_slots_of_all_levels(counts.terms), counts.columns,
                   ixsi_cuda_program_of(call, stage)->state_size);
}

/* Of the running stage. A fold gives a row the whole warp, so a short one is better off in single elements.
 */
static bool wants_vectors(ixsi_call *call, const ixsi_stage *stage) {
  const int64_t width = call->nest.frame.extent[0];
  if (ixsi_has_groups(stage) ? width <= 32 : stage->schedule == IXSI_ROWS && width > IXSI_WHOLE_ROW)
    return false;
  return ixsi_has_only_vectors(stage, &call->nest, ixsi_cuda_program_of(call, stage)->lanes);
}

static void describe_stage(ixsi_call *call, const ixsi_stage *stage, ixsi_stage_loops *own,
                           ixsi_operand *operand) {
  ixsi_nest *nest = &call->nest;
  const ixsi_frame *frame = &nest->frame;
  if (stage->schedule != IXSI_ROWS && !ixsi_has_rows(stage, nest) && frame->extent[0] > 1)
    ixsi_split_loop(nest, stage->access_count, 0, 1, 1);
  own->has_vectors = wants_vectors(call, stage);
  const int lanes = own->has_vectors ? ixsi_cuda_program_of(call, stage)->lanes : 1,
            groups = frame->loops - 1;
  own->units = ixsi_make_divisor(frame->extent[0] / lanes);
  own->subwarp_bits = __builtin_ctz((unsigned)ixsi_choose_row_subwarp(frame->extent[0], lanes));
  own->rows = 1;
  for (int loop = 0; loop < groups; loop++) {
    own->extent[loop] = (uint32_t)frame->extent[loop];
    own->rows *= loop ? own->extent[loop] : 1;
  }
  for (int k = 0; k < stage->access_count - (stage->schedule == IXSI_BY_OFFSETS); k++) {
    operand[k] = nest->operand[k];
    operand[k].stride[IXSI_GROUP_LOOP] = operand[k].stride[groups];
  }
}

/* The kernel is that of the pass's last stage. */
static ixs_status launch(const ixsi_call *call, const ixsi_stage *last, ixsi_variant variant, int64_t blocks,
                         parameter *p) {
  const ixsi_job job = {.call = call, .program = ixsi_cuda_program_of(call, last)};
  p->grid = (ixsi_grid){.gate = call->gate, .is_bf16 = job.program->is_bf16};
  p->frame = call->nest.frame;
  blocks = ixsi_clamp(blocks, 0,
                      ixsi_treats_all_as_large()
                          ? 3
                          : (int64_t)call->gpu.multiprocessors * call->arch->tuning->window_blocks);
  if (!ixsi_note_launch(call, last, variant)) return IXS_OK;
  return ixsi_launch_kernel(call, ixsi_kernel_of(&job, variant), blocks, p->own.rooms ? 0 : p->own.room_bytes,
                            p);
}

/* ---- Bags ---- */

bool ixsi_takes_bags_in_windows(const ixsi_call *call, const ixsi_stage *stage) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  const bool pays = counts.columns > 1; /* A warp's threads lie along the row. */
  return ixsi_should_launch(call, ixsi_program_of(call, stage), IXSI_REDUCE_WINDOWS, pays) &&
         !call->no_workspace && !ixsi_is_forced(call, IXSI_REDUCE_NO_WORKSPACE) &&
         (counts.groups | counts.terms | counts.columns) < IXSI_WIDEST_TURN;
}

void ixsi_reserve_bags_in_windows(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  take_windows(call, counts.groups, counts.terms, arena);
  take_partials(call, stage, arena);
}

ixs_status ixsi_reduce_bags_in_windows(ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  ixsi_listing listing = take_windows(call, call->groups.count, call->groups.terms, arena);
  listing.windows.offsets = call->groups.offsets;
  const int64_t windows = listing.windows.count;
  IXSI_TRY(ixsi_launch_kernel(call, &ixsi_list_bags_kernel, ixsi_ceil_div(windows, IXSI_LISTING_THREADS), 0,
                              &listing));
  parameter p = {
      .own = {.windows = listing.windows, .partials = take_partials(call, stage, arena), .round_groups = 32}};
  describe_stage(call, stage, p.own.stage, p.operand);
  return launch(call, stage, IXSI_REDUCE_WINDOWS, windows, &p);
}

/* ---- Loops ---- */

static ixsi_listing take_listing(const ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena) {
  const int64_t terms = loop->keys.count;
  ixsi_listing listing = take_windows(call, 0, terms, arena);
  listing.windows.offsets = (ixsi_ids){(uintptr_t)loop->firsts, sizeof *loop->firsts, IXS_U32};
  listing.windows.pairs = loop->pairs;
  listing.rows = loop->rows;
  listing.kept = ixsi_cuda_may_drop(&loop->keys) ? loop->keys.kept : NULL;
  listing.bad_id = loop->keys.groups;
  listing.tile_terms =
      (uint32_t)ixsi_ceil_div(terms + 1, (int64_t)MOST_TILES * IXSI_LISTING_STEP) * IXSI_LISTING_STEP;
  listing.tile_turns = (uint32_t *)ixsi_take(arena, MOST_TILES, 1, sizeof(uint32_t));
  return listing;
}

/* Gives the most blocks that have a room. */
static int64_t take_memory(const ixsi_call *call, ixsi_pass stages, ixsi_arena *arena,
                           ixsi_window_pass *own) {
  const ixsi_round round = ixsi_size_round(call, stages, call->arch->tuning->round_bytes, 32);
  own->round_groups = (uint32_t)round.turns;
  own->room_bytes = round.bytes;
  if (stages.first->schedule == IXSI_BY_TURNS) own->partials = take_partials(call, stages.first, arena);
  if (round.bytes <= MOST_SHARED_ROOM) return INT32_MAX;
  const int64_t blocks =
      ixsi_clamp(own->windows.terms, 0, ixsi_per_gpu(call, call->arch->tuning->roomy_blocks));
  own->rooms = ixsi_take(arena, blocks, 1, round.bytes);
  return blocks;
}

static ixs_status run_pass(ixsi_call *call, const ixsi_loop *loop, const ixsi_windows *windows,
                           ixsi_pass stages, ixsi_arena arena) {
  parameter p = {.own = {.windows = *windows, .carries = loop->keys.carried.dtype}};
  const int64_t blocks = ixsi_clamp(windows->count, 0, take_memory(call, stages, &arena, &p.own));
  ixsi_place_locals(call, stages, (ixsi_round){p.own.round_groups, p.own.room_bytes});
  bool has_work = false;
  ixsi_operand *operand = p.operand;
  for (const ixsi_stage *stage = stages.first; stage < stages.end; operand += stage++->access_count) {
    if (!ixsi_build_turn_loops(call, loop, stage)) continue;
    has_work = true;
    describe_stage(call, stage, &p.own.stage[stage->place], operand);
  }
  return has_work ? launch(call, stages.end - 1, IXSI_TAKE_TURNS, blocks, &p) : IXS_OK;
}

void ixsi_cuda_reserve_turns(const ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena) {
  const ixsi_listing listing = take_listing(call, loop, arena);
  const ixsi_arena before = *arena;
  for (ixsi_pass stages = ixsi_pass_from(loop, loop->head + 1); stages.first < stages.end;
       stages = ixsi_pass_from(loop, stages.end)) {
    ixsi_arena own = before;
    take_memory(call, stages, &own, &(ixsi_window_pass){.windows = listing.windows});
    ixsi_take_turns(arena, &own);
  }
}

ixs_status ixsi_cuda_run_turns(ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena) {
  const ixsi_listing listing = take_listing(call, loop, arena);
  const int64_t tiles = ixsi_ceil_div((int64_t)loop->keys.count + 1, listing.tile_terms);
  IXSI_TRY(ixsi_launch_kernel(call, &ixsi_count_turns_kernel, tiles - 1, 0, &listing));
  IXSI_TRY(ixsi_launch_kernel(call, &ixsi_list_turns_kernel, tiles, 0, &listing));
  for (ixsi_pass stages = ixsi_pass_from(loop, loop->head + 1); stages.first < stages.end;
       stages = ixsi_pass_from(loop, stages.end))
    IXSI_TRY(run_pass(call, loop, &listing.windows, stages, *arena));
  return IXS_OK;
}
