/* Runs pieces of CPU work on the caller's thread, on OpenMP's, or on the host program's. */
#ifndef IXSI_CPU_THREADS_H
#define IXSI_CPU_THREADS_H

#include "core/nest.h"

enum { IXSI_MOST_PIECES = 512 };

/* How work that moves so many bytes is shared. There are several pieces for each thread, unless there is one.
 */
typedef struct ixsi_sharing {
  int threads, pieces;
} ixsi_sharing;

ixsi_sharing ixsi_share(const ixs_context *ctx, double bytes);

typedef void ixsi_piece_function(const void *work, int piece);

/* Returns when all pieces are done, and their stores are visible. Each runs in the standard float mode. */
void ixsi_run_pieces(const ixs_context *ctx, ixsi_sharing sharing, ixsi_piece_function *run,
                     const void *work);

/* Where piece `piece` of `count` things starts. */
static inline int64_t ixsi_piece_start(int64_t count, int64_t pieces, int64_t piece) {
  return count / pieces * piece + count % pieces * piece / pieces;
}

#endif
