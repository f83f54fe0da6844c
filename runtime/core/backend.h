/* What a kind of device does for the runtime. */
#ifndef IXSI_BACKEND_H
#define IXSI_BACKEND_H

#include "core/call.h"
#include "core/search.h"

struct ixsi_loop; /* In turns.h. */

/* Room for a back end's own description of a call; see plan_direct_call. */
typedef struct ixsi_direct_call {
  uint64_t opaque[sizeof(ixsi_nest) / 8 + 48];
} ixsi_direct_call;

typedef struct ixsi_backend {
  /* Describes the current GPU. */
  ixs_status (*identify)(const char *who, ixsi_gpu *gpu);

  /* Takes from `arena` what `run` will, from shapes alone. */
  void (*reserve)(const ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena);

  /* Runs the loops in call->nest, which it may change. It calls ixsi_sort_terms if it needs the pairs. */
  ixs_status (*run)(ixsi_call *call, const ixsi_stage *stage, ixsi_arena *arena);

  /* Optional, for a stage that is one call of a function on this thread. The first describes that call in
   * `room`, if it can, and the second makes it. */
  bool (*plan_direct_call)(const ixsi_call *call, const ixsi_stage *stage, ixsi_direct_call *room);
  ixs_status (*run_direct_call)(const ixsi_direct_call *room, const ixsi_address *base);

  /* Whether `run` does a keyed stage with no workspace at all. */
  bool (*works_alone)(const ixsi_call *call, const ixsi_stage *stage);

  /* Asked only of a call whose cell has a route with atomics. */
  bool (*prefers_atomics)(const ixsi_call *call);

  /* The first reads only the counts in `keys`. */
  void (*reserve_sort)(const ixsi_call *call, const ixsi_keys *keys, ixsi_arena *arena);
  ixs_status (*sort)(const ixsi_call *call, const ixsi_keys *keys, ixsi_address pairs, ixsi_arena *arena);
  ixs_status (*write_grouping)(const ixsi_call *call, const ixsi_grouping *grouping);

  ixs_status (*search)(const ixsi_call *call, const ixsi_search *search);

  /* For a loop whose pairs are sorted: these list the turns, and run all passes. */
  void (*reserve_turns)(const ixsi_call *call, const struct ixsi_loop *loop, ixsi_arena *arena);
  ixs_status (*run_turns)(ixsi_call *call, const struct ixsi_loop *loop, ixsi_arena *arena);

  /* Unless the argument is in order, the CPU refuses the call. A GPU cannot: it poisons the outputs that the
   * call overwrites, notes a fault, and closes the gate, if there is one. The first check opens that gate. */
  ixs_status (*require_order)(const ixsi_call *call, int arg, const ixsi_sequence *sequence, bool is_first);

  ixs_status (*borrow)(const ixsi_call *call, size_t size, void **memory);
  void (*give_back)(const ixsi_call *call, void *memory);

  /* Waits, copies ctx->faults to the host, and zeroes it. */
  ixs_status (*take_faults)(const char *who, const ixs_context *ctx, ixs_faults *copy);
} ixsi_backend;

extern const ixsi_backend ixsi_cpu_backend, ixsi_cuda_backend;

#endif
