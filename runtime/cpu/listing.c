/* Lists the turns of a loop from its sorted pairs, on the CPU. See core/turns.h. */
#include "cpu/schedules.h"

enum { PAIR_COST = 16 }; /* In bytes of a copy that take as long. */

typedef struct work {
  const ixsi_loop *loop;
  int pieces;
  uint32_t *ends; /* For each piece, the turns that start on it; later also on those before. */
} work;

static int64_t row_of(uint64_t pair) {
  return (int64_t)(pair >> 32);
}

static int64_t row_before(const uint64_t *pairs, int64_t position) {
  return position > 0 ? row_of(pairs[position - 1]) : -1;
}

static void count_piece(const void *given, int piece) {
  const work *w = given;
  const uint64_t *pairs = (const uint64_t *)w->loop->pairs;
  const int64_t terms = *w->loop->keys.kept, end = ixsi_piece_start(terms, w->pieces, piece + 1);
  uint32_t count = 0;
  for (int64_t at = ixsi_piece_start(terms, w->pieces, piece), before = row_before(pairs, at); at < end;
       at++) {
    count += row_of(pairs[at]) != before;
    before = row_of(pairs[at]);
  }
  w->ends[piece] = count;
}

static void list_piece(const void *given, int piece) {
  const work *w = given;
  const ixsi_loop loop = *w->loop;
  const uint64_t *pairs = (const uint64_t *)loop.pairs;
  int64_t at = ixsi_piece_start(*loop.keys.kept, w->pieces, piece), before = row_before(pairs, at);
  for (uint32_t turn = piece ? w->ends[piece - 1] : 0, end = w->ends[piece]; turn < end; at++) {
    const int64_t row = row_of(pairs[at]);
    loop.firsts[turn] = (uint32_t)at;
    loop.rows[turn] = row;
    turn += row != before; /* The next term overwrites one that starts no turn. */
    before = row;
  }
}

void ixsi_cpu_list_turns(const ixsi_call *call, const ixsi_loop *loop) {
  ixsi_sharing sharing = ixsi_share(call->ctx, (double)*loop->keys.kept * PAIR_COST);
  uint32_t ends[IXSI_MOST_PIECES];
  const work w = {loop, sharing.pieces, ends};
  ixsi_run_pieces(call->ctx, sharing, count_piece, &w);
  for (int piece = 1; piece < w.pieces; piece++) ends[piece] += ends[piece - 1];
  ixsi_run_pieces(call->ctx, sharing, list_piece, &w);
  loop->firsts[ends[w.pieces - 1]] = *loop->keys.kept;
  loop->rows[loop->keys.count] = ends[w.pieces - 1];
}
