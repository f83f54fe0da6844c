/* `segment_of` on the CPU. */
#include "cpu/schedules.h"

enum { TERM_COST = 8 }; /* In bytes of a copy that take as long. */

typedef struct work {
  ixsi_search search;
  int pieces;
} work;

static void search_piece(const void *given, int piece) {
  const work *w = given;
  const ixsi_search search = w->search;
  const int64_t end = ixsi_piece_start(search.terms, w->pieces, piece + 1);
  int64_t above = 0; /* The first offset above the term. */
  for (int64_t term = ixsi_piece_start(search.terms, w->pieces, piece); term < end; above++) {
    above = ixsi_end_of_run(&search.offsets, above, search.segments + 1, term);
    const bool is_past = above > search.segments;
    const int64_t stop = is_past ? end : ixsi_clamp(ixsi_id_at(&search.offsets, above), term + 1, end);
    for (; term < stop; term++) ixsi_set_id(&search.found, term, is_past ? -1 : above - 1);
  }
}

ixsi_span ixsi_segment_around(ixsi_ids offsets, int64_t segments, int64_t term, int64_t guess) {
  const bool is_right =
      guess < segments && ixsi_id_at(&offsets, guess) <= term && term < ixsi_id_at(&offsets, guess + 1);
  const int64_t segment = is_right ? guess : ixsi_find_segment(&offsets, segments, term);
  if (segment < 0) return (ixsi_span){.group = -1};
  return (ixsi_span){segment, term, ixsi_id_at(&offsets, segment + 1) - term};
}

ixs_status ixsi_cpu_search(const ixsi_call *call, const ixsi_search *search) {
  const ixsi_sharing sharing = ixsi_share(call->ctx, (double)search->terms * TERM_COST);
  ixsi_run_pieces(call->ctx, sharing, search_piece, &(work){*search, sharing.pieces});
  return IXS_OK;
}
