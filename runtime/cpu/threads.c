#include "cpu/threads.h"
#include "core/thresholds.h"
#include "cpu/float_mode.h"
#include "cpu/openmp.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <unistd.h>
#endif

enum {
  THREAD_BYTES = 128 << 10, /* Less is done before another thread has woken up. */
  PIECE_BYTES = 64 << 10,
  PIECES_EACH = 16, /* So that a thread that is slow, or late, holds the others up for little. */
  MOST_THREADS = 256
};

static int cpu_count(void) {
#ifdef _WIN32
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  return (int)system.dwNumberOfProcessors;
#else
  return (int)sysconf(_SC_NPROCESSORS_ONLN);
#endif
}

static int threads_on_offer(const ixs_context *ctx) {
  if (ctx->parallel_for) return ctx->threads ? ctx->threads : cpu_count();
  const int most = ixsi_openmp_threads();
  return ctx->threads && ctx->threads < most ? ctx->threads : most;
}

static int at_most(double count, int most) {
  return count < most ? (int)count : most;
}

ixsi_sharing ixsi_share(const ixs_context *ctx, double bytes) {
  if (ixsi_treats_all_as_large()) bytes *= PIECE_BYTES;
  const int threads = bytes < 2 * THREAD_BYTES
                          ? 1
                          : at_most(bytes / THREAD_BYTES, at_most(threads_on_offer(ctx), MOST_THREADS));
  if (threads <= 1) return (ixsi_sharing){1, 1};
  return (ixsi_sharing){threads,
                        at_most(bytes / PIECE_BYTES, at_most(threads * PIECES_EACH, IXSI_MOST_PIECES))};
}

typedef struct queue {
  ixsi_piece_function *run;
  const void *work;
  int pieces, next;
} queue;

static void take_pieces(void *data, int32_t number) {
  (void)number;
  queue *q = data;
  const uint64_t mode = ixsi_enter_standard_mode();
  for (int piece = 0; (piece = __atomic_fetch_add(&q->next, 1, __ATOMIC_RELAXED)) < q->pieces;)
    q->run(q->work, piece);
  ixsi_leave_standard_mode(mode);
#ifdef __x86_64__
  __builtin_ia32_sfence(); /* Nothing else orders streamed stores. */
#endif
}

void ixsi_run_pieces(const ixs_context *ctx, ixsi_sharing sharing, ixsi_piece_function *run,
                     const void *work) {
  queue q = {run, work, sharing.pieces, 0};
  const int threads = at_most(sharing.threads, sharing.pieces);
  if (threads <= 1)
    take_pieces(&q, 0);
  else if (ctx->parallel_for)
    ctx->parallel_for(ctx->pool, threads, take_pieces, &q);
  else
    ixsi_openmp_run(threads, take_pieces, &q);
}
