/* What the kernels of a loop over distinct ids are told. For C and CUDA. */
#ifndef IXSI_CUDA_TURNS_PARAMETERS_H
#define IXSI_CUDA_TURNS_PARAMETERS_H

#include "cuda/parameters.h"

enum {
  IXSI_TURN_LOOP = IXSI_MAX_LOOPS - 1, /* Where an operand keeps its stride along the turns. */
  IXSI_LISTING_THREADS = 256,
  IXSI_LISTING_STEP = 2048 /* Pairs that a block looks at together. */
};

/* The turns of a loop; see core/turns.h. The sorted pairs are cut into windows, each of which a warp takes.
 */
typedef struct ixsi_turn_list {
  ixsi_address pairs;
  uint32_t *firsts;
  int64_t *rows;
  uint32_t *before;   /* For each window: how many turns start in earlier ones, or more if that is all. */
  uint32_t *arrivals; /* For each slot. They are 0 before and after a pass. */
  uint32_t terms, windows, window_bits;
} ixsi_turn_list;

/* For the two kernels that fill the list. A block takes a tile of pairs. */
typedef struct ixsi_listing {
  ixsi_address gate;
  ixsi_turn_list list;
  const uint32_t *kept; /* The count of pairs, unless that is list.terms. */
  uint32_t groups, tile_terms;
  uint32_t *tile_turns;
  int64_t arrival_vectors; /* Of 16 bytes. */
} ixsi_listing;

/* A stage's loops within one turn. It has no rows if the call leaves it out. */
typedef struct ixsi_turn_stage {
  uint32_t rows; /* The positions along the loops from 1 on. */
  int32_t loops, subwarp_bits;
  uint32_t extent[IXSI_TURN_LOOP];
  ixsi_divisor units; /* The vectors, or elements, of a row. */
} ixsi_turn_stage;

/* A kernel's parameter is a grid and a frame, then this, and then the operands of all stages. */
typedef struct ixsi_turn_pass {
  ixsi_turn_list list;
  ixsi_address partials;
  ixsi_address rooms; /* For each block's temporaries, if shared memory is too small. */
  int64_t room_bytes;
  uint32_t round_turns;
  bool carries; /* An operand reads what the pairs carry, so terms go by their place in the sort. */
  ixsi_turn_stage stage[IXSI_MAX_PASS_STAGES];
} ixsi_turn_pass;

#ifdef __cplusplus
extern "C" {
#endif
extern const ixsi_kernel ixsi_count_turns_kernel, ixsi_list_turns_kernel;
#ifdef __cplusplus
}
#endif

#endif
