/* `segment_of` on the CPU. */
#include "cpu/schedules.h"

enum { TERM_COST = 16 }; /* In bytes of a copy that take as long. */

typedef struct work {
  ixsi_search search;
  int pieces;
} work;

static void search_piece(const void *given, int piece) {
  const work w = *(const work *)given;
  const int64_t first = ixsi_piece_start(w.search.terms, w.pieces, piece),
                end = ixsi_piece_start(w.search.terms, w.pieces, piece + 1);
  ixsi_next_offset next = ixsi_start_search(&w.search, first);
  for (int64_t term = first; term < end; term++)
    ixsi_set_id(&w.search.found, term, ixsi_next_segment(&w.search, &next, term));
}

ixs_status ixsi_cpu_search(const ixsi_call *call, const ixsi_search *search) {
  const ixsi_sharing sharing = ixsi_share(call->ctx, (double)search->terms * TERM_COST);
  ixsi_run_pieces(call->ctx, sharing, search_piece, &(work){*search, sharing.pieces});
  return IXS_OK;
}
