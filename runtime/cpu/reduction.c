#include "cpu/reduction.h"

enum {
  REGISTER_ROW_BYTES = 1024, /* Longer rows are better read whole, one after the other. */
  LISTED_TERMS = 256         /* The rows of so many stay in cache from one stretch of columns to the next. */
};

/* The leaves of a single column go to the kernel as if they were groups, which it can fold side by side. */
__attribute__((noinline)) static void reduce_column(const ixsi_reduction *r, const ixsi_strip *s,
                                                    int64_t first, int64_t length, ixsi_state *state) {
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
static void reduce(const ixsi_reduction *r, const ixsi_strip *s, int64_t first, int64_t length,
                   ixsi_state *state) {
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

void ixsi_reduce_groups(const ixsi_reduction *r, const ixsi_span *groups, int count, int64_t first_strip,
                        int64_t end_strip) {
  ixsi_state state;
  ixsi_strip s;
  for (int64_t number = first_strip; number < end_strip && count; number++) {
    ixsi_find_strip(r, groups->group, number, &s);
    if (count > 1) {
      r->fold(r->launch, s.at, s.count, groups, count, &state);
    } else {
      reduce(r, &s, groups->first, groups->length, &state);
    }
    r->finish(r->launch, s.at, s.count, groups, count, &state);
  }
}

/* ---- Long groups ---- */

static char *slot_of(const ixsi_reduction *r, const ixsi_span *group, int64_t leaf, const ixsi_strip *s) {
  const int64_t slot = group->first / IXSI_SLOT + leaf, columns = r->rows * r->launch->frame.extent[0];
  return (char *)r->slots + (slot * columns + s->column) * (r->program->value_size + r->program->tag_size);
}

/* A strip is longer than a state has tags only if its lanes share one. */
static size_t tag_bytes(const ixsi_reduction *r, int count) {
  return (size_t)(r->program->strip > IXSI_MOST_TAGS ? 1 : count) * (size_t)r->program->tag_size;
}

static void save(const ixsi_reduction *r, int count, const ixsi_state *state, char *slot) {
  const size_t values = (size_t)count * (size_t)r->program->value_size;
  memcpy(slot, state->value, values);
  memcpy(slot + values, state->tag, tag_bytes(r, count));
}

static void restore(const ixsi_reduction *r, int count, const char *slot, ixsi_state *state) {
  const size_t values = (size_t)count * (size_t)r->program->value_size;
  memcpy(state->value, slot, values);
  memcpy(state->tag, slot + values, tag_bytes(r, count));
}

void ixsi_fold_leaves(const ixsi_reduction *r, const ixsi_span *group, int64_t low, int64_t high,
                      int64_t first_strip, int64_t end_strip) {
  ixsi_state state;
  ixsi_strip s;
  const int64_t end = ixsi_leaves_in(ixsi_clamp(high, 0, group->length));
  for (int64_t leaf = ixsi_leaves_in(ixsi_clamp(low, 0, group->length)); leaf < end; leaf++) {
    for (int64_t number = first_strip; number < end_strip; number++) {
      const int64_t before = leaf * IXSI_LEAF;
      ixsi_find_strip(r, group->group, number, &s);
      reduce(r, &s, group->first + before, ixsi_clamp(group->length - before, 0, IXSI_LEAF), &state);
      save(r, s.count, &state, slot_of(r, group, leaf, &s));
    }
  }
}

void ixsi_merge_slots(const ixsi_reduction *r, const ixsi_span *group, int64_t node, int64_t first,
                      int64_t number) {
  ixsi_state state, next;
  ixsi_strip s;
  ixsi_find_strip(r, group->group, number, &s);
  const int64_t leaves = ixsi_leaves_in(group->length), end = ixsi_clamp(first + node * IXSI_LEAF, 0, leaves);
  restore(r, s.count, slot_of(r, group, first, &s), &state);
  for (int64_t leaf = first + node; leaf < end; leaf += node) {
    restore(r, s.count, slot_of(r, group, leaf, &s), &next);
    r->merge(s.count, &state, &next);
  }
  if (end - first < leaves) {
    save(r, s.count, &state, slot_of(r, group, first, &s));
  } else {
    r->finish(r->launch, s.at, s.count, group, 1, &state);
  }
}

void ixsi_finish_from_slots(const ixsi_reduction *r, const ixsi_span *group) {
  const int64_t leaves = ixsi_leaves_in(group->length);
  for (int64_t node = 1; node < leaves; node *= IXSI_LEAF) {
    for (int64_t first = 0; first < leaves; first += node * IXSI_LEAF)
      for (int64_t number = 0; number < ixsi_strips_of(r); number++)
        ixsi_merge_slots(r, group, node, first, number);
  }
}

/* ---- The choice of kernels ---- */

static int most_listed(const ixsi_frame *frame, int strip, int value_size) {
  const int64_t room = ixsi_ceil_div(frame->extent[0], IXSI_CHUNK_BYTES) * IXSI_CHUNK_BYTES;
  const int64_t lanes = (int64_t)sizeof((ixsi_state *)0)->value / value_size;
  return strip == 1 ? IXSI_MOST_LISTED
                    : (int)ixsi_clamp((strip > IXSI_MOST_TAGS ? lanes : strip) / room, 1, IXSI_MOST_LISTED);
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

static ixsi_variant choose_variant(const ixsi_call *call, const ixsi_stage *stage,
                                   const ixsi_cpu_launch *launch) {
  const ixsi_program *program = ixsi_program_of(call, stage);
  const int64_t width = launch->frame.extent[0];
  if (width == 1 || !ixsi_has_rows(stage, &call->nest)) return IXSI_CPU_REDUCE_ELEMENTS;
  /* Ids that are declared sorted may have needed a sort after all, and that kernel cannot follow one. */
  bool fits_registers = stage->schedule != IXSI_BY_IDS || !launch->groups.pairs;
  for (int k = 1; k < stage->access_count; k++)
    fits_registers &=
        !stage->accesses[k].in_terms || !ixsi_cpu_has_gaps(&stage->accesses[k], &launch->operand[k]);
  const bool is_short = width * ixsi_cpu_lane_bytes(launch, stage) <= REGISTER_ROW_BYTES;
  if (fits_registers && ixsi_should_launch(call, program, IXSI_CPU_REDUCE_IN_REGISTERS, is_short))
    return IXSI_CPU_REDUCE_IN_REGISTERS;
  return ixsi_may_launch(call, program, IXSI_CPU_REDUCE_STRIPS) ? IXSI_CPU_REDUCE_STRIPS
                                                                : IXSI_CPU_REDUCE_ELEMENTS;
}

ixsi_reduction ixsi_open_reduction(const ixsi_call *call, const ixsi_stage *stage,
                                   const ixsi_cpu_launch *launch, ixsi_arena *arena) {
  const ixsi_cpu_program *program = ixsi_cpu_program_of(call, stage);
  const ixsi_variant variant = choose_variant(call, stage, launch);
  const bool in_strips = variant != IXSI_CPU_REDUCE_ELEMENTS;
  const int strip = in_strips ? program->strip : 1;
  const int64_t rows = ixsi_cpu_positions(&launch->frame, 1, launch->frame.columns);
  return (ixsi_reduction){
      .launch = launch,
      .program = program,
      .variant = variant,
      .operands = stage->access_count,
      .strip = strip,
      .rows = rows,
      .strips = ixsi_ceil_div(launch->frame.extent[0], strip),
      .most_listed = most_listed(&launch->frame, strip, program->value_size),
      .listed_terms = rows * launch->frame.extent[0] == 1 ? INT64_MAX : LISTED_TERMS,
      .fold = !in_strips                          ? program->fold_elements
              : variant == IXSI_CPU_REDUCE_STRIPS ? program->fold_strips
                                                  : program->fold_in_registers,
      .finish = in_strips ? program->finish_strips : program->finish_elements,
      .merge = program->merge,
      .slots = take_slots(call, stage, arena),
  };
}
