/* Reductions over groups of consecutive terms on the CPU.
 *
 * Groups and terms are laid along one line: a group's term stands at the sum of both numbers. Each piece of
 * work is a stretch of that line, and does the groups that start on it. Of a long group it does only the
 * leaves that start on it, and leaves their results in slots. Later
 * rounds merge those, one level of the tree each.
 */
#include "core/thresholds.h"
#include "cpu/group_iterator.h"
#include "cpu/reduction.h"

enum { FILLED_BYTES = 1024 }; /* An empty group's row of this many is filled with one element. */

typedef struct work {
  ixsi_reduction reduction;
  bool fills_empty;
  uint64_t empty; /* The element that fills them. */

  int64_t weight;         /* Of a group on the line. It is 0 if empty ones are skipped. */
  int64_t line;           /* The line's length. */
  int stretches, parts;   /* A piece is one stretch, for one part of the strips. */
  int64_t longest;        /* Of the groups that are not cut up. */
  ixsi_span *long_groups; /* The one that starts on each stretch; with no length if there is none. */
  int64_t node;           /* In a later round: the leaves in each of the results that it merges. */
} work;

static void merge_piece(const void *given, int piece) {
  const work *w = given;
  const ixsi_reduction *r = &w->reduction;
  const int64_t pieces = (int64_t)w->stretches * w->parts, strips = ixsi_strips_of(r);
  int64_t next = piece; /* Pieces take turns with the nodes' strips. */
  for (const ixsi_span *group = w->long_groups; group < w->long_groups + w->stretches; group++) {
    const int64_t leaves = ixsi_leaves_in(group->length), step = w->node * IXSI_LEAF;
    const int64_t items = leaves > w->node ? ixsi_ceil_div(leaves, step) * strips : 0;
    for (; next < items; next += pieces)
      ixsi_merge_slots(r, group, w->node, next / strips * step, next % strips);
    next -= items;
  }
}

static void fill_group(const work *w, int64_t group, int64_t first_strip, int64_t end_strip) {
  const ixsi_reduction *r = &w->reduction;
  ixsi_strip s = {0};
  for (int64_t number = first_strip; number < end_strip; number++) {
    ixsi_find_strip(r, group, number, &s);
    ixsi_fill(r->launch->store_mode, r->launch->operand->size, s.at[0], w->empty, s.count);
  }
}

static void fold_piece(const void *given, int piece) {
  const work *w = given;
  const ixsi_reduction *r = &w->reduction;
  const int stretch = piece / w->parts, part = piece % w->parts;
  const int64_t low = ixsi_piece_start(w->line, w->stretches, stretch),
                high = ixsi_piece_start(w->line, w->stretches, stretch + 1);
  const int64_t first_strip = ixsi_piece_start(ixsi_strips_of(r), w->parts, part);
  const int64_t end_strip = ixsi_piece_start(ixsi_strips_of(r), w->parts, part + 1);
  const ixsi_groups *groups = &r->launch->groups;
  ixsi_span listed[IXSI_MOST_LISTED];
  ixsi_list list = {.first_strip = first_strip, .end_strip = end_strip, .groups = listed};
  int64_t ends[IXSI_SEARCHES];
  ixsi_group_iterator it = ixsi_groups_around(groups, w->weight, low, ends);
  const int64_t weight = w->weight, shortest_listed = w->fills_empty || groups->skips_empty;
  while (ixsi_next_group(&it)) {
    const int64_t start = weight * it.group + it.first, length = it.end - it.first;
    if (start >= high) break;
    if (__builtin_expect(start >= low && length >= shortest_listed && length <= IXSI_LEAF, 1)) {
      ixsi_add_to_list(r, &list, (ixsi_span){it.group, it.first, length});
      continue;
    }
    const ixsi_span group = {it.group, it.first, length};
    if (length > w->longest) {
      ixsi_fold_leaves(r, &group, low - start, high - start, first_strip, end_strip);
      if (start >= low && !part) w->long_groups[stretch] = group;
    } else if (start < low) {
      ixsi_skip_empty_groups(&it, weight, low);
    } else if (length) {
      ixsi_reduce_groups(r, &group, 1, first_strip, end_strip);
    } else if (w->fills_empty) {
      fill_group(w, group.group, first_strip, end_strip);
    }
  }
  ixsi_reduce_list(r, &list);
}

ixsi_sharing ixsi_cpu_share_segments(const ixsi_call *call, const ixsi_stage *stage) {
  const ixsi_counts counts = ixsi_counts_of(call, stage);
  return ixsi_share(call->ctx,
                    ((double)counts.terms + (double)counts.groups) * 4 * ((double)counts.columns + 2));
}

void ixsi_cpu_segments(ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena) {
  const ixsi_cpu_program *program = ixsi_cpu_program_of(call, stage);
  const ixsi_groups *groups = &call->groups;
  ixsi_cpu_launch launch[1];
  ixsi_cpu_prepare_launch(call, stage, !groups->skips_empty, launch);
  ixsi_span long_groups[IXSI_MOST_PIECES];
  work w = {.reduction = ixsi_open_reduction(call, stage, launch, arena),
            .weight = !(groups->ids.dtype && groups->skips_empty),
            .long_groups = long_groups};
  if (!ixsi_note_launch(call, stage, w.reduction.variant)) return;
  const bool in_strips = w.reduction.variant != IXSI_CPU_REDUCE_ELEMENTS;
  w.line = w.weight * groups->count + groups->terms;
  const ixsi_operand *output = launch->operand;
  w.fills_empty = program->has_one_default && !groups->skips_empty && in_strips &&
                  launch->store_mode != IXSI_SCATTERED &&
                  (launch->frame.extent[0] * output->size >= FILLED_BYTES || ixsi_treats_all_as_large());
  if (w.fills_empty) w.empty = ixsi_cpu_empty_element(launch, program, stage->access_count);

  /* Without slots, only the columns of a long group can be shared. */
  ixsi_sharing sharing = ixsi_cpu_share_segments(call, stage);
  const int most =
      call->no_workspace ? (sharing.pieces + sharing.threads - 1) / sharing.threads : sharing.pieces;
  w.parts = (int)ixsi_clamp(ixsi_strips_of(&w.reduction), 1,
                            sharing.pieces / ixsi_clamp(w.line / IXSI_LEAF, 1, most));
  w.stretches = sharing.pieces / w.parts;
  w.longest = w.stretches == 1 || call->no_workspace ? INT64_MAX : w.line / w.stretches + IXSI_LEAF;
  sharing.pieces = w.stretches * w.parts;
  memset(long_groups, 0, (size_t)w.stretches * sizeof *long_groups);
  ixsi_run_pieces(call->ctx, sharing, fold_piece, &w);

  int64_t leaves = 0;
  for (int stretch = 0; stretch < w.stretches; stretch++)
    leaves = ixsi_clamp(ixsi_leaves_in(long_groups[stretch].length), leaves, INT64_MAX);
  for (w.node = 1; w.node < leaves; w.node *= IXSI_LEAF) ixsi_run_pieces(call->ctx, sharing, merge_piece, &w);
}
