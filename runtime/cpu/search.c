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

ixs_status ixsi_cpu_search(const ixsi_call *call, const ixsi_search *search) {
  const ixsi_sharing sharing = ixsi_share(call->ctx, (double)search->terms * TERM_COST);
  ixsi_run_pieces(call->ctx, sharing, search_piece, &(work){*search, sharing.pieces});
  return IXS_OK;
}
