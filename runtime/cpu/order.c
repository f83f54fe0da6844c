/* Checks on the CPU that offsets or ids are in order. */
#include "cpu/schedules.h"

#include <inttypes.h>

enum { STRETCH = 256 }; /* Values that are compared with no branch between them. */

typedef struct search {
  const ixsi_sequence *sequence;
  int pieces;
  int64_t *found; /* For each piece. */
} search;

/* The first stretch from `first` on that holds a decrease, or else the start of what is left before `end`. */
IXSI_INLINE int64_t skip_stretches(const ixsi_ids values, int64_t first, int64_t end) {
  for (; first + STRETCH <= end; first += STRETCH) {
    int decreases = 0;
    for (int k = 0; k < STRETCH; k++)
      decreases |= ixsi_id_at(&values, first + k) < ixsi_id_at(&values, first + k - 1);
    if (decreases) break;
  }
  return first;
}

static void search_piece(const void *work, int piece) {
  const search *s = work;
  const ixsi_ids values = s->sequence->values;
  const int64_t count = s->sequence->count, end = ixsi_piece_start(count, s->pieces, piece + 1);
  int64_t at = ixsi_piece_start(count, s->pieces, piece);
  if (at < end && !ixsi_is_out_of_order(s->sequence, at)) {
    if (values.dtype == IXS_I32 && values.stride == 4) {
      at = skip_stretches((ixsi_ids){values.base, 4, IXS_I32}, at + 1, end);
    } else if (values.dtype == IXS_I64 && values.stride == 8) {
      at = skip_stretches((ixsi_ids){values.base, 8, IXS_I64}, at + 1, end);
    }
    while (at < end && !ixsi_is_out_of_order(s->sequence, at)) at++;
  }
  s->found[piece] = at < end ? at : -1;
}

int64_t ixsi_cpu_first_out_of_order(const ixs_context *ctx, const ixsi_sequence *sequence) {
  const ixsi_sharing sharing = ixsi_share(ctx, 4 * (double)sequence->count);
  int64_t found[IXSI_MOST_PIECES];
  ixsi_run_pieces(ctx, sharing, search_piece, &(search){sequence, sharing.pieces, found});
  for (int piece = 0; piece < sharing.pieces; piece++) {
    if (found[piece] >= 0) return found[piece];
  }
  return -1;
}

ixs_status ixsi_cpu_require_order(const ixsi_call *call, int arg, const ixsi_sequence *sequence,
                                  bool is_first) {
  (void)is_first;
  const int64_t at = ixsi_cpu_first_out_of_order(call->ctx, sequence);
  if (at < 0) return IXS_OK;
  const char *name = ixsi_arg_name(call, arg);
  const char *when = call->op->offsets >> arg & 1 ? ""
                     : call->no_workspace         ? " with ctx.no_workspace"
                                                  : " past 2^32 ids or segments";
  const int64_t value = ixsi_id_at(&sequence->values, at);
  if (!at)
    return IXSI_REFUSE(call, IXS_INVALID, "%s must not wrap%s, but %s[0] is %" PRId64, name, when, name,
                       value);
  return IXSI_REFUSE(call, IXS_INVALID,
                     "%s must not decrease%s, but %s[%" PRId64 "] is %" PRId64 " after %" PRId64, name, when,
                     name, at, value, ixsi_value_before(sequence, at));
}
