/* Reductions over groups of consecutive terms on the CPU.
 *
 * Groups and terms are laid along one line: a group's term stands at the sum of both numbers. Each piece of
 * work is a stretch of that line, and does the groups that start on it. Of a long group it does only the
 * leaves that start on it, and leaves their results in slots, placed as in cuda/reduce/partition.cuh. Later
 * rounds merge those, one level of the tree each.
 */
#include "core/thresholds.h"
#include "cpu/group_iterator.h"
#include "cpu/schedules.h"

enum {
  REGISTER_ROW_BYTES = 1024, /* Longer rows are better read whole, one after the other. */
  FILLED_BYTES = 1024,       /* An empty group's row of this many is filled with one element. */
  MOST_LISTED = 64,          /* Short groups go to a kernel together, */
  LISTED_TERMS = 256 /* as long as their rows stay in cache from one stretch of columns to the next. */
};

typedef struct reduction {
  const ixsi_cpu_launch *launch;
  const ixsi_cpu_program *program;
  int operands, strip;
  int64_t rows, strips; /* Of columns in one group, and of those in one row. */
  int most_listed;      /* Groups whose strips fit in one state. */
  bool fills_empty;
  uint64_t empty; /* The element that fills them. */
  ixsi_groups_kernel *fold, *finish;
  ixsi_merge_kernel *merge;

  int64_t weight,
      line; /* Of a group on the line, which is 0 if empty ones are skipped; and the line's length. */
  int stretches, parts; /* A piece is one stretch, for one part of the strips. */
  int64_t longest;      /* Of the groups that are not cut up. */
  ixsi_address slots;
  ixsi_span *long_groups; /* The one that starts on each stretch; with no length if there is none. */
  int64_t node;           /* In a later round: the leaves in each of the results that it merges. */
} reduction;

/* Some of a group's columns. */
typedef struct strip {
  ixsi_address at[IXSI_MAX_OPERANDS];
  int64_t column; /* Counted through all rows. */
  int count;
} strip;

IXSI_INLINE void find_strip(const reduction *r, int64_t group, int64_t number, strip *s) {
  const ixsi_cpu_launch *launch = r->launch;
  const ixsi_frame *frame = &launch->frame;
  const int64_t row = r->rows > 1 ? number / r->strips : 0, first = (number - row * r->strips) * r->strip;
  const bool has_batches = frame->loops > frame->columns + 1;
  for (int k = 0; k < r->operands; k++) {
    const int64_t *stride = launch->operand[k].stride;
    s->at[k] = launch->operand[k].base +
               (uint64_t)(first * stride[0] + (has_batches ? 0 : group * stride[frame->columns]));
  }
  if (has_batches) ixsi_cpu_locate(launch, r->operands, frame->columns, frame->loops, group, s->at);
  if (row) ixsi_cpu_locate(launch, r->operands, 1, frame->columns, row, s->at);
  s->column = row * frame->extent[0] + first;
  s->count = (int)ixsi_clamp(frame->extent[0] - first, 1, r->strip);
}

/* The leaves of a single column go to the kernel as if they were groups, which it can fold side by side. */
__attribute__((noinline)) static void reduce_column(const reduction *r, const strip *s, int64_t first,
                                                    int64_t length, ixsi_state *state) {
  ixsi_span leaves[IXSI_LEAF];
  int count = 0;
  for (; length > IXSI_LEAF; first += IXSI_LEAF, length -= IXSI_LEAF)
    leaves[count++] = (ixsi_span){.first = first, .length = IXSI_LEAF};
  leaves[count++] = (ixsi_span){.first = first, .length = length};
  r->fold(r->launch, s->at, 1, leaves, count, state);
  ixsi_state next;
  for (int leaf = 1; leaf < count; leaf++) {
    memcpy(next.value, (char *)state->value + (int64_t)leaf * r->program->value_size, sizeof *next.value);
    next.tag[0] = state->tag[leaf];
    r->merge(1, state, &next);
  }
}

/* Going from the top down gives the same merge tree as going up from the leaves. */
static void reduce(const reduction *r, const strip *s, int64_t first, int64_t length, ixsi_state *state) {
  if (length <= IXSI_LEAF) {
    r->fold(r->launch, s->at, s->count, &(ixsi_span){.first = first, .length = length}, 1, state);
    return;
  }
  int64_t child = IXSI_LEAF;
  while (child * IXSI_LEAF < length) child *= IXSI_LEAF;
  if (r->strip == 1 && child == IXSI_LEAF) {
    reduce_column(r, s, first, length, state);
    return;
  }
  ixsi_state next;
  reduce(r, s, first, child, state);
  for (int64_t done = child; done < length; done += child) {
    reduce(r, s, first + done, length - done < child ? length - done : child, &next);
    r->merge(s->count, state, &next);
  }
}

/* ---- Long groups ---- */

static char *slot_of(const reduction *r, const ixsi_span *group, int64_t leaf, const strip *s) {
  const int64_t slot = group->first / IXSI_SLOT + leaf, columns = r->rows * r->launch->frame.extent[0];
  return (char *)r->slots + (slot * columns + s->column) * (r->program->value_size + r->program->tag_size);
}

/* A strip is longer than a state has tags only if its lanes share one. */
static size_t tag_bytes(const reduction *r, int count) {
  return (size_t)(r->program->strip > IXSI_MOST_TAGS ? 1 : count) * (size_t)r->program->tag_size;
}

static void save(const reduction *r, int count, const ixsi_state *state, char *slot) {
  const size_t values = (size_t)count * (size_t)r->program->value_size;
  memcpy(slot, state->value, values);
  memcpy(slot + values, state->tag, tag_bytes(r, count));
}

static void restore(const reduction *r, int count, const char *slot, ixsi_state *state) {
  const size_t values = (size_t)count * (size_t)r->program->value_size;
  memcpy(state->value, slot, values);
  memcpy(state->tag, slot + values, tag_bytes(r, count));
}

static int64_t leaves_in(int64_t terms) {
  return ixsi_ceil_div(terms, IXSI_LEAF);
}

/* Those that start from `low` up to `high`, counted from the group's start. */
static void fold_leaves(const reduction *r, const ixsi_span *group, int64_t low, int64_t high,
                        int64_t first_strip, int64_t end_strip) {
  ixsi_state state;
  strip s;
  const int64_t end = leaves_in(ixsi_clamp(high, 0, group->length));
  for (int64_t leaf = leaves_in(ixsi_clamp(low, 0, group->length)); leaf < end; leaf++) {
    for (int64_t number = first_strip; number < end_strip; number++) {
      const int64_t before = leaf * IXSI_LEAF;
      find_strip(r, group->group, number, &s);
      reduce(r, &s, group->first + before, ixsi_clamp(group->length - before, 0, IXSI_LEAF), &state);
      save(r, s.count, &state, slot_of(r, group, leaf, &s));
    }
  }
}

/* The result goes to the first one's slot, or to the output if it is the whole group's. */
static void merge_slots(const reduction *r, const ixsi_span *group, int64_t first, int64_t number) {
  ixsi_state state, next;
  strip s;
  find_strip(r, group->group, number, &s);
  const int64_t leaves = leaves_in(group->length), end = ixsi_clamp(first + r->node * IXSI_LEAF, 0, leaves);
  restore(r, s.count, slot_of(r, group, first, &s), &state);
  for (int64_t leaf = first + r->node; leaf < end; leaf += r->node) {
    restore(r, s.count, slot_of(r, group, leaf, &s), &next);
    r->merge(s.count, &state, &next);
  }
  if (end - first < leaves) {
    save(r, s.count, &state, slot_of(r, group, first, &s));
  } else {
    r->finish(r->launch, s.at, s.count, group, 1, &state);
  }
}

static void merge_piece(const void *work, int piece) {
  const reduction *r = work;
  const int64_t pieces = (int64_t)r->stretches * r->parts, strips = r->rows * r->strips;
  int64_t next = piece; /* Pieces take turns with the nodes' strips. */
  for (const ixsi_span *group = r->long_groups; group < r->long_groups + r->stretches; group++) {
    const int64_t leaves = leaves_in(group->length), step = r->node * IXSI_LEAF;
    const int64_t items = leaves > r->node ? ixsi_ceil_div(leaves, step) * strips : 0;
    for (; next < items; next += pieces) merge_slots(r, group, next / strips * step, next % strips);
    next -= items;
  }
}

/* ---- The first round ---- */

/* Several groups of one leaf at most, or one of any length. */
static void reduce_groups(const reduction *r, const ixsi_span *groups, int count, int64_t first_strip,
                          int64_t end_strip) {
  ixsi_state state;
  strip s;
  for (int64_t number = first_strip; number < end_strip && count; number++) {
    find_strip(r, groups->group, number, &s);
    if (count > 1) {
      r->fold(r->launch, s.at, s.count, groups, count, &state);
    } else {
      reduce(r, &s, groups->first, groups->length, &state);
    }
    r->finish(r->launch, s.at, s.count, groups, count, &state);
  }
}

static void fill_group(const reduction *r, int64_t group, int64_t first_strip, int64_t end_strip) {
  strip s = {0};
  for (int64_t number = first_strip; number < end_strip; number++) {
    find_strip(r, group, number, &s);
    ixsi_fill(r->launch->store_mode, r->launch->operand->size, s.at[0], r->empty, s.count);
  }
}

static void fold_piece(const void *work, int piece) {
  const reduction *r = work;
  const int stretch = piece / r->parts, part = piece % r->parts;
  const int64_t low = ixsi_piece_start(r->line, r->stretches, stretch),
                high = ixsi_piece_start(r->line, r->stretches, stretch + 1);
  const int64_t first_strip = ixsi_piece_start(r->rows * r->strips, r->parts, part);
  const int64_t end_strip = ixsi_piece_start(r->rows * r->strips, r->parts, part + 1);
  const ixsi_groups *groups = &r->launch->groups;
  const int64_t listed_terms = r->rows * r->launch->frame.extent[0] == 1 ? INT64_MAX : LISTED_TERMS;
  ixsi_span list[MOST_LISTED];
  int listed = 0;
  int64_t ends[IXSI_SEARCHES];
  ixsi_group_iterator it = ixsi_groups_around(groups, r->weight, low, ends);
  const int64_t weight = r->weight, shortest_listed = r->fills_empty || groups->skips_empty;
  while (ixsi_next_group(&it)) {
    const int64_t start = weight * it.group + it.first, length = it.end - it.first;
    if (start >= high) break;
    if (__builtin_expect(start >= low && length >= shortest_listed && length <= IXSI_LEAF, 1)) {
      list[listed++] = (ixsi_span){it.group, it.first, length};
      if (listed < r->most_listed && it.end - list->first < listed_terms) continue;
      reduce_groups(r, list, listed, first_strip, end_strip);
      listed = 0;
      continue;
    }
    const ixsi_span group = {it.group, it.first, length};
    if (length > r->longest) {
      fold_leaves(r, &group, low - start, high - start, first_strip, end_strip);
      if (start >= low && !part) r->long_groups[stretch] = group;
    } else if (start < low) {
      ixsi_skip_empty_groups(&it, weight, low);
    } else if (length) {
      reduce_groups(r, &group, 1, first_strip, end_strip);
    } else if (r->fills_empty) {
      fill_group(r, group.group, first_strip, end_strip);
    }
  }
  reduce_groups(r, list, listed, first_strip, end_strip);
}

/* A kernel steps from group to group along one loop. */
static int most_listed(const ixsi_frame *frame, int strip) {
  if (frame->loops > frame->columns + 1) return 1;
  const int64_t room = ixsi_ceil_div(frame->extent[0], IXSI_CHUNK_BYTES) * IXSI_CHUNK_BYTES;
  return strip == 1 ? MOST_LISTED : (int)ixsi_clamp(strip / room, 1, MOST_LISTED);
}

static ixsi_address take_slots(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  const ixsi_cpu_program *program = ixsi_cpu_program_of(call, stage);
  const int64_t slots = call->no_workspace ? 0 : counts.terms / IXSI_SLOT;
  return ixsi_take(arena, slots, counts.columns, program->value_size + program->tag_size);
}

void ixsi_cpu_reserve_segments(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  take_slots(call, stage, arena);
}

ixsi_sharing ixsi_cpu_share_segments(const ixsi_call *call, const ixsi_stage *stage) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  return ixsi_share(call->ctx,
                    ((double)counts.terms + (double)counts.groups) * 4 * ((double)counts.columns + 2));
}

static ixsi_variant choose_variant(const ixsi_call *call, const ixsi_stage *stage,
                                   const ixsi_cpu_launch *launch) {
  const ixsi_program *program = ixsi_program_of(call, stage);
  const int64_t width = launch->frame.extent[0];
  if (width == 1 || !ixsi_has_rows(stage, &call->nest)) return IXSI_CPU_REDUCE_ELEMENTS;
  /* Ids that are declared sorted may have needed a sort after all, and that kernel cannot follow one. */
  bool fits_registers = stage->schedule == IXSI_BY_SORTING || !launch->groups.pairs;
  for (int k = 1; k < stage->access_count; k++)
    fits_registers &=
        !stage->accesses[k].in_terms || !ixsi_cpu_has_gaps(&stage->accesses[k], &launch->operand[k]);
  const bool is_short = width * ixsi_cpu_lane_bytes(launch, stage) <= REGISTER_ROW_BYTES;
  if (fits_registers && ixsi_should_launch(call, program, IXSI_CPU_REDUCE_IN_REGISTERS, is_short))
    return IXSI_CPU_REDUCE_IN_REGISTERS;
  return ixsi_may_launch(call, program, IXSI_CPU_REDUCE_STRIPS) ? IXSI_CPU_REDUCE_STRIPS
                                                                : IXSI_CPU_REDUCE_ELEMENTS;
}

void ixsi_cpu_segments(ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  const ixsi_cpu_program *program = ixsi_cpu_program_of(call, stage);
  const ixsi_groups *groups = &call->groups;
  ixsi_cpu_launch launch[1];
  ixsi_cpu_prepare_launch(call, stage, !groups->skips_empty, launch);
  const ixsi_variant variant = choose_variant(call, stage, launch);
  if (!ixsi_note_launch(call, stage, variant)) return;
  const bool in_strips = variant != IXSI_CPU_REDUCE_ELEMENTS;
  ixsi_span long_groups[IXSI_MOST_PIECES];
  reduction r = {
      .launch = launch,
      .program = program,
      .operands = stage->access_count,
      .strip = in_strips ? program->strip : 1,
      .rows = ixsi_cpu_positions(&launch->frame, 1, launch->frame.columns),
      .fold = !in_strips                          ? program->fold_elements
              : variant == IXSI_CPU_REDUCE_STRIPS ? program->fold_strips
                                                  : program->fold_in_registers,
      .finish = in_strips ? program->finish_strips : program->finish_elements,
      .merge = program->merge,
      .weight = !(groups->ids.dtype && groups->skips_empty),
      .slots = take_slots(call, stage, arena),
      .long_groups = long_groups,
  };
  r.strips = ixsi_ceil_div(launch->frame.extent[0], r.strip);
  r.most_listed = most_listed(&launch->frame, r.strip);
  r.line = r.weight * groups->count + groups->terms;
  const ixsi_operand *output = launch->operand;
  r.fills_empty = program->has_one_default && !groups->skips_empty && in_strips &&
                  launch->store_mode != IXSI_SCATTERED &&
                  (launch->frame.extent[0] * output->size >= FILLED_BYTES || ixsi_treats_all_as_large());
  if (r.fills_empty) r.empty = ixsi_cpu_empty_element(launch, program, r.operands);

  /* Without slots, only the columns of a long group can be shared. */
  ixsi_sharing sharing = ixsi_cpu_share_segments(call, stage);
  const int most =
      call->no_workspace ? (sharing.pieces + sharing.threads - 1) / sharing.threads : sharing.pieces;
  r.parts = (int)ixsi_clamp(r.rows * r.strips, 1, sharing.pieces / ixsi_clamp(r.line / IXSI_LEAF, 1, most));
  r.stretches = sharing.pieces / r.parts;
  r.longest = r.stretches == 1 || call->no_workspace ? INT64_MAX : r.line / r.stretches + IXSI_LEAF;
  sharing.pieces = r.stretches * r.parts;
  memset(long_groups, 0, (size_t)r.stretches * sizeof *long_groups);
  ixsi_run_pieces(call->ctx, sharing, fold_piece, &r);

  int64_t leaves = 0;
  for (int stretch = 0; stretch < r.stretches; stretch++)
    leaves = ixsi_clamp(leaves_in(long_groups[stretch].length), leaves, INT64_MAX);
  for (r.node = 1; r.node < leaves; r.node *= IXSI_LEAF) ixsi_run_pieces(call->ctx, sharing, merge_piece, &r);
}
