/* Loops over distinct ids on the CPU. See core/turns.h.
 *
 * A piece of work is a stretch of the sorted terms, and takes the turns that start on it. If a turn has more
 * terms than a stretch, all pieces first fold the leaves that start on theirs.
 */
#include "core/dtypes.h"
#include "cpu/reduction.h"

enum {
  ROUND_BYTES = 16 << 10, /* Of temporaries. They then stay in the nearest cache. */
  ROUND_TURNS = 256
};

/* A map or a row reduction, whose kernel runs along the turns. */
typedef struct later_stage {
  ixsi_cpu_launch launch;
  ixsi_map_kernel *kernel;
  int64_t strip;
  int operands;
  uint32_t locals; /* A bit for each operand. */
} later_stage;

typedef struct pass {
  const ixsi_loop *loop;
  int64_t turns, terms, pieces;
  ixsi_round round;
  ixsi_address rooms; /* One for each piece. */

  bool folds, folds_into_local;
  ixsi_cpu_launch fold_launch;
  ixsi_reduction fold;
  int64_t longest; /* Of the turns whose terms are not shared. */

  ixsi_tables tables;
  later_stage later[IXSI_MAX_PASS_STAGES];
  int later_count;
} pass;

static ixsi_span terms_of(const pass *p, int64_t turn) {
  const uint32_t *firsts = p->loop->firsts;
  return (ixsi_span){turn, firsts[turn], firsts[turn + 1] - firsts[turn]};
}

/* The first that starts on the piece, or on a later one. */
static int64_t first_turn(const pass *p, int piece) {
  const ixsi_ids firsts = {(uintptr_t)p->loop->firsts, sizeof(uint32_t), IXS_U32};
  return ixsi_first_above(&firsts, 0, p->turns, ixsi_piece_start(p->terms, p->pieces, piece) - 1);
}

/* Only the turns at a stretch's two ends can be longer than it. */
static void fold_shared_leaves(const void *work, int piece) {
  const pass *p = work;
  const int64_t low = ixsi_piece_start(p->terms, p->pieces, piece),
                high = ixsi_piece_start(p->terms, p->pieces, piece + 1);
  const int64_t ends[] = {first_turn(p, piece) - 1, first_turn(p, piece + 1) - 1};
  for (int end = ends[0] == ends[1]; end < 2; end++) {
    const ixsi_span span = ends[end] < 0 ? (ixsi_span){0} : terms_of(p, ends[end]);
    if (span.length > p->longest)
      ixsi_fold_leaves(&p->fold, &span, low - span.first, high - span.first, 0, ixsi_strips_of(&p->fold));
  }
}

static void fold_round(const pass *p, const ixsi_reduction *r, int64_t first, int64_t end) {
  ixsi_span listed[IXSI_MOST_LISTED];
  ixsi_list list = {.end_strip = ixsi_strips_of(r), .end = INT64_MAX, .groups = listed};
  for (int64_t turn = first; turn < end; turn++) {
    const ixsi_span span = terms_of(p, turn);
    if (span.length > p->longest) {
      ixsi_finish_from_slots(r, &span);
    } else if (span.length > IXSI_LEAF) {
      ixsi_reduce_groups(r, &span, 1, 0, ixsi_strips_of(r));
    } else {
      ixsi_add_to_list(r, &list, span);
    }
  }
  ixsi_reduce_list(r, &list);
}

static void run_later_stage(const later_stage *stage, ixsi_address room, int64_t first, int64_t turns) {
  const ixsi_cpu_launch *launch = &stage->launch;
  const int turn_loop = launch->frame.columns;
  const int64_t width = launch->frame.extent[0];
  int64_t step[IXSI_MAX_OPERANDS];
  for (int64_t row = ixsi_cpu_positions(&launch->frame, 1, turn_loop) - 1; row >= 0; row--) {
    ixsi_address at[IXSI_MAX_OPERANDS];
    for (int k = 0; k < stage->operands; k++) {
      step[k] = launch->operand[k].stride[turn_loop];
      at[k] = launch->operand[k].base + (stage->locals >> k & 1 ? room : (uint64_t)(first * step[k]));
    }
    ixsi_cpu_locate(launch, stage->operands, 1, turn_loop, row, at);
    int64_t left = width;
    for (; left > stage->strip; left -= stage->strip) {
      stage->kernel(launch, at, step, turns, stage->strip);
      ixsi_move_lanes(launch, stage->operands, at, stage->strip, at);
    }
    stage->kernel(launch, at, step, turns, left);
  }
}

static void run_piece(const void *work, int piece) {
  const pass *p = work;
  const ixsi_address room = p->rooms + (uint64_t)(piece * p->round.bytes);
  ixsi_cpu_launch launch;
  ixsi_reduction fold = p->fold;
  if (p->folds) memcpy(&launch, &p->fold_launch, ixsi_cpu_launch_bytes(fold.operands));
  fold.launch = &launch;
  const int64_t end = first_turn(p, piece + 1);
  for (int64_t first = first_turn(p, piece); first < end; first += p->round.turns) {
    const int64_t turns = ixsi_clamp(end - first, 1, p->round.turns);
    if (p->folds_into_local) {
      const ixsi_operand *target = p->fold_launch.operand;
      const int64_t step = target->stride[p->fold_launch.frame.columns];
      launch.operand->base = target->base + room - (uint64_t)(first * step);
    }
    if (p->folds) {
      fold_round(p, &fold, first, first + turns);
    } else {
      for (int64_t turn = first; turn < first + turns; turn++) ixsi_prefetch_turn(&p->tables, turn);
    }
    for (int number = 0; number < p->later_count; number++) {
      run_later_stage(&p->later[number], room, first, turns);
    }
  }
}

static void add_tables(const ixsi_call *call, const ixsi_stage *stage, pass *p) {
  for (int k = 0; k < stage->access_count; k++) {
    const ixsi_operand *operand = &call->nest.operand[k];
    int at = 0;
    while (at < p->tables.count && p->tables.table[at].base != operand->base) at++;
    if (!stage->accesses[k].is_own_row || ixsi_is_packed(operand->dtype) || at == IXSI_MOST_TABLES) continue;
    const int64_t elements = operand->stride[0] == operand->size ? call->nest.frame.extent[0] : 1;
    const int64_t bytes =
        ixsi_clamp(elements * operand->size, p->tables.table[at].row_bytes, IXSI_STRIP_BYTES);
    p->tables.table[at] = (ixsi_table){operand->base, operand->index_stride[0], bytes};
    p->tables.count += at == p->tables.count;
  }
}

static void add_later_stage(const ixsi_call *call, const ixsi_stage *stage, pass *p) {
  const ixsi_cpu_program *program = ixsi_cpu_program_of(call, stage);
  const bool in_strips = ixsi_may_launch(call, &program->base, IXSI_CPU_MAP_STRIPS) &&
                         call->nest.frame.extent[0] > 1 && ixsi_has_rows(stage, &call->nest);
  ixsi_note_launch(call, stage, in_strips ? IXSI_CPU_MAP_STRIPS : ixsi_general_variant(&program->base));
  later_stage *own = &p->later[p->later_count++];
  ixsi_cpu_prepare_launch(call, stage, false, &own->launch);
  p->tables.fetches_near = own->launch.fetches_near;
  own->kernel = in_strips ? program->strips : program->elements;
  own->strip = in_strips ? program->strip : INT64_MAX;
  own->operands = stage->access_count;
  own->locals = 0;
  for (int k = 0; k < stage->access_count; k++) own->locals |= (uint32_t)ixsi_is_local(call, stage, k) << k;
}

static void add_fold(ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena, pass *p) {
  call->groups = (ixsi_groups){.count = p->turns,
                               .terms = p->terms,
                               .readable_terms = p->terms,
                               .pairs = p->loop->keys.carried.dtype ? 0 : p->loop->pairs};
  ixsi_cpu_prepare_launch(call, stage, false, &p->fold_launch);
  p->fold = ixsi_open_reduction(call, stage, &p->fold_launch, arena);
  ixsi_note_launch(call, stage, p->fold.variant);
  p->folds = true;
  p->folds_into_local = ixsi_is_local(call, stage, 0);
}

static void take_rooms(const ixsi_call *call, ixsi_pass stages, ixsi_arena *arena, pass *p) {
  p->round = ixsi_size_round(call, stages, ROUND_BYTES, ROUND_TURNS);
  p->pieces = ixsi_clamp(p->loop->keys.count / p->round.turns, 1, IXSI_MOST_PIECES);
  p->rooms = ixsi_take(arena, p->pieces, 1, p->round.bytes);
}

static void run_pass(ixsi_call *call, const ixsi_loop *loop, ixsi_pass stages, ixsi_arena arena) {
  pass p = {.loop = loop, .turns = call->dry_run ? 0 : loop->rows[loop->keys.count]};
  p.tables.rows = loop->rows;
  p.terms = p.turns ? loop->firsts[p.turns] : 0;
  take_rooms(call, stages, &arena, &p);
  ixsi_place_locals(call, stages, p.round);
  double bytes = 0;
  for (const ixsi_stage *stage = stages.first; stage < stages.end; stage++) {
    if (!ixsi_build_turn_loops(call, loop, stage)) continue;
    add_tables(call, stage, &p);
    const bool is_fold = stage->schedule == IXSI_BY_TURNS;
    is_fold ? add_fold(call, stage, &arena, &p) : add_later_stage(call, stage, &p);
    const double width = (double)ixsi_cpu_positions(&call->nest.frame, 0, call->nest.frame.columns);
    bytes += (double)(is_fold ? p.terms : p.turns) * 4 * (width + 2);
  }
  if (!p.turns) return;
  p.fold_launch.tables = &p.tables;
  ixsi_sharing sharing = ixsi_share(call->ctx, bytes);
  p.pieces = sharing.pieces = (int)ixsi_clamp(sharing.pieces, 1, p.pieces);
  p.longest = p.terms / p.pieces + IXSI_LEAF;
  if (p.folds && p.pieces > 1) ixsi_run_pieces(call->ctx, sharing, fold_shared_leaves, &p);
  ixsi_run_pieces(call->ctx, sharing, run_piece, &p);
}

void ixsi_cpu_reserve_turns(const ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena) {
  const ixsi_arena before = *arena;
  for (ixsi_pass stages = ixsi_pass_from(loop, loop->head + 1); stages.first < stages.end;
       stages = ixsi_pass_from(loop, stages.end)) {
    ixsi_arena own = before;
    take_rooms(call, stages, &own, &(pass){.loop = loop});
    if (stages.first->schedule == IXSI_BY_TURNS) ixsi_cpu_reserve_segments(call, stages.first, &own);
    ixsi_take_turns(arena, &own);
  }
}

ixs_status ixsi_cpu_run_turns(ixsi_call *call, const ixsi_loop *loop, ixsi_arena *arena) {
  if (!call->dry_run) ixsi_cpu_list_turns(call, loop);
  for (ixsi_pass stages = ixsi_pass_from(loop, loop->head + 1); stages.first < stages.end;
       stages = ixsi_pass_from(loop, stages.end))
    run_pass(call, loop, stages, *arena);
  return IXS_OK;
}
