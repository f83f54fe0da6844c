/* A loop over distinct ids, as both devices see it.
 *
 * Its head sorts the ids, and lists the turns. The stages of its body follow, in passes. A pass takes a round
 * of a few turns through all of its stages, and its local temporaries have room for one round.
 */
#ifndef IXSI_TURNS_H
#define IXSI_TURNS_H

#include "core/call.h"

typedef struct ixsi_loop {
  const ixsi_stage *head, *end;
  ixsi_keys keys;
  ixsi_address pairs;
  uint32_t *firsts; /* Turn u has the pairs from firsts[u] to firsts[u + 1]. */
  int64_t *rows;    /* Each turn's id. rows[keys.count] is the count of turns. */
} ixsi_loop;

typedef struct ixsi_pass {
  const ixsi_stage *first, *end;
} ixsi_pass;

/* The pass that starts at this stage. It is empty at the loop's end. */
ixsi_pass ixsi_pass_from(const ixsi_loop *loop, const ixsi_stage *first);

static inline bool ixsi_is_local(const ixsi_call *call, const ixsi_stage *stage, int access) {
  return stage->accesses[access].tensor >= 0 && call->op->args[stage->accesses[access].tensor].is_local;
}

/* How many turns make a round, if that should have at most `bytes` of temporaries. It may need more. */
typedef struct ixsi_round {
  int64_t turns, bytes;
} ixsi_round;

ixsi_round ixsi_size_round(const ixsi_call *call, ixsi_pass pass, int64_t bytes, int64_t most_turns);

/* Makes the base of each local temporary its place in a round's room. */
void ixsi_place_locals(ixsi_call *call, ixsi_pass pass, ixsi_round round);

/* As ixsi_build_loops. The turns are the last loop. False also if the call has no use for the stage. */
bool ixsi_build_turn_loops(ixsi_call *call, const ixsi_loop *loop, const ixsi_stage *stage);

ixs_status ixsi_reserve_loop(const ixsi_call *call, const ixsi_stage *head, ixsi_arena *arena);
ixs_status ixsi_run_loop(ixsi_call *call, const ixsi_stage *head, ixsi_arena arena);

#endif
