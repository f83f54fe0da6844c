#include "cuda/turns/turns.h"

#include "core/thresholds.h"
#include "cuda/reduce/prepass.h"
#include "cuda/reduce/rows.h"
#include "cuda/sort/sort.h"
#include "cuda/turns/parameters.h"
#include "cuda/vectors.h"

enum {
  MOST_TILES = 2048,          /* Each block of the listing adds up the counts of all earlier ones. */
  MOST_SHARED_ROOM = 16 << 10 /* With more, too few warps would fit on a multiprocessor. */
};

typedef struct parameter {
  ixsi_grid grid;
  ixsi_frame frame;
  ixsi_turn_pass own;
  ixsi_operand operand[IXSI_MAX_PASS_OPERANDS];
} parameter;

static ixsi_listing take_list(const ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena) {
  const int64_t terms = loop->keys.count;
  const int64_t busy = ixsi_treats_all_as_large() ? 1 : ixsi_per_gpu(call, call->arch->tuning->busy_windows);
  ixsi_listing listing = {
      .gate = call->gate,
      .list = {.pairs = loop->pairs, .firsts = loop->firsts, .rows = loop->rows, .terms = (uint32_t)terms},
      .kept = ixsi_cuda_may_drop(&loop->keys) ? loop->keys.kept : NULL,
      .groups = loop->keys.groups,
      .tile_terms =
          (uint32_t)ixsi_ceil_div(terms + 1, (int64_t)MOST_TILES * IXSI_LISTING_STEP) * IXSI_LISTING_STEP,
      .arrival_vectors = ixsi_ceil_div(ixsi_slots_of_all_levels(terms), 4),
  };
  ixsi_turn_list *list = &listing.list;
  while (1 << list->window_bits < IXSI_LEAF && terms >> list->window_bits >= 2 * busy) list->window_bits++;
  list->windows = (uint32_t)ixsi_ceil_div(terms, 1 << list->window_bits);
  list->before = (uint32_t *)ixsi_take(arena, terms, 1, sizeof(uint32_t)); /* Windows may be single terms. */
  list->arrivals = (uint32_t *)ixsi_take(arena, listing.arrival_vectors, 1, 16);
  listing.tile_turns = (uint32_t *)ixsi_take(arena, MOST_TILES, 1, sizeof(uint32_t));
  return listing;
}

/* Gives the most blocks that have a room. */
static int64_t take_memory(const ixsi_call *call, ixsi_pass stages, ixsi_arena *arena, ixsi_turn_pass *own) {
  const ixsi_round round = ixsi_size_round(call, stages, call->arch->tuning->round_bytes, 32);
  own->round_turns = (uint32_t)round.turns;
  own->room_bytes = round.bytes;
  if (stages.first->schedule == IXSI_BY_TURNS) {
    own->partials = ixsi_take(arena, ixsi_slots_of_all_levels(own->list.terms),
                              ixsi_counts_of(call, stages.first).columns,
                              ixsi_cuda_program_of(call, stages.first)->state_size);
  }
  if (round.bytes <= MOST_SHARED_ROOM) return INT32_MAX;
  const int64_t blocks = ixsi_clamp(own->list.terms, 0, ixsi_per_gpu(call, call->arch->tuning->roomy_blocks));
  own->rooms = ixsi_take(arena, blocks, 1, round.bytes);
  return blocks;
}

/* Of the running stage. */
static bool suits_vectors(ixsi_call *call, const ixsi_stage *stage) {
  if (stage->schedule == IXSI_ROWS && call->nest.frame.extent[0] > IXSI_WHOLE_ROW) return false;
  return !stage->has_lanes ||
         ixsi_has_only_vectors(stage, &call->nest, ixsi_cuda_program_of(call, stage)->lanes);
}

static void describe_stage(ixsi_nest *nest, const ixsi_stage *stage, ixsi_turn_stage *own,
                           ixsi_operand *operand) {
  const ixsi_frame *frame = &nest->frame;
  if (stage->schedule != IXSI_ROWS && !ixsi_has_rows(stage, nest) && frame->extent[0] > 1)
    ixsi_split_loop(nest, stage->access_count, 0, 1, 1);
  own->loops = frame->loops - 1;
  own->rows = 1;
  for (int loop = 0; loop < own->loops; loop++) {
    own->extent[loop] = (uint32_t)frame->extent[loop];
    own->rows *= loop ? own->extent[loop] : 1;
  }
  for (int k = 0; k < stage->access_count; k++) {
    operand[k] = nest->operand[k];
    operand[k].stride[IXSI_TURN_LOOP] = operand[k].stride[own->loops];
  }
}

static ixs_status run_pass(ixsi_call *call, const ixsi_loop *loop, const ixsi_turn_list *list,
                           ixsi_pass stages, ixsi_arena arena) {
  const ixsi_stage *last = stages.end - 1;
  const ixsi_job job = {.call = call, .program = ixsi_cuda_program_of(call, last)};
  parameter p = {.grid = {.gate = call->gate, .is_bf16 = job.program->is_bf16},
                 .own = {.list = *list, .carries = loop->keys.carried.dtype}};
  const int64_t most_blocks = take_memory(call, stages, &arena, &p.own);
  ixsi_place_locals(call, stages, (ixsi_round){p.own.round_turns, p.own.room_bytes});
  bool has_vectors = ixsi_job_has(&job, IXSI_TURNS_VECTORS), has_work = false;
  ixsi_operand *operand = p.operand;
  for (const ixsi_stage *stage = stages.first; stage < stages.end; operand += stage++->access_count) {
    if (!ixsi_build_turn_loops(call, loop, stage)) continue;
    has_work = true;
    has_vectors &= suits_vectors(call, stage);
    describe_stage(&call->nest, stage, &p.own.stage[stage->place], operand);
  }
  for (const ixsi_stage *stage = stages.first; stage < stages.end; stage++) {
    ixsi_turn_stage *own = &p.own.stage[stage->place];
    const int lanes = has_vectors && stage->has_lanes ? ixsi_cuda_program_of(call, stage)->lanes : 1;
    own->units = ixsi_make_divisor(own->extent[0] / (uint32_t)lanes);
    own->subwarp_bits = __builtin_ctz((unsigned)ixsi_choose_row_subwarp(own->extent[0], lanes));
  }
  p.frame = call->nest.frame;
  const ixsi_variant variant = has_vectors ? IXSI_TURNS_VECTORS : IXSI_TURNS_ELEMENTS;
  if (!has_work || !ixsi_note_launch(call, last, variant)) return IXS_OK;
  return ixsi_launch_kernel(call, ixsi_kernel_of(&job, variant), ixsi_clamp(list->windows, 0, most_blocks),
                            p.own.rooms ? 0 : p.own.room_bytes, &p);
}

void ixsi_cuda_reserve_turns(const ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena) {
  const ixsi_listing listing = take_list(call, loop, arena);
  const ixsi_arena before = *arena;
  for (ixsi_pass stages = ixsi_pass_from(loop, loop->head + 1); stages.first < stages.end;
       stages = ixsi_pass_from(loop, stages.end)) {
    ixsi_arena own = before;
    take_memory(call, stages, &own, &(ixsi_turn_pass){.list = listing.list});
    ixsi_take_turns(arena, &own);
  }
}

ixs_status ixsi_cuda_run_turns(ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena) {
  const ixsi_listing listing = take_list(call, loop, arena);
  const int64_t tiles = ixsi_ceil_div((int64_t)listing.list.terms + 1, listing.tile_terms);
  IXSI_TRY(ixsi_launch_kernel(call, &ixsi_count_turns_kernel, tiles - 1, 0, &listing));
  IXSI_TRY(ixsi_launch_kernel(call, &ixsi_list_turns_kernel, tiles, 0, &listing));
  for (ixsi_pass stages = ixsi_pass_from(loop, loop->head + 1); stages.first < stages.end;
       stages = ixsi_pass_from(loop, stages.end))
    IXSI_TRY(run_pass(call, loop, &listing.list, stages, *arena));
  return IXS_OK;
}
