/* What the kernels of windows.cuh are told. For C and CUDA. */
#ifndef IXSI_CUDA_WINDOWS_PARAMETERS_H
#define IXSI_CUDA_WINDOWS_PARAMETERS_H

#include "cuda/parameters.h"

enum {
  IXSI_GROUP_LOOP = IXSI_MAX_LOOPS - 1, /* Where an operand keeps its stride along the groups. */
  IXSI_LISTING_THREADS = 256,
  IXSI_LISTING_STEP = 2048 /* Pairs that a block looks at together. */
};

/* The windows that have work. Blocks take them in order, and the last to be taken leaves `taken` at 0. */
typedef struct ixsi_window_queue {
  uint32_t first, end, groups, taken;
} ixsi_window_queue;

/* The groups are bags, or the turns of a loop. They lie along a line, which is cut into windows. A turn
 * stands at its first term. A bag may be empty, so it stands further on by its own number. */
typedef struct ixsi_windows {
  ixsi_ids offsets;   /* Group g has the terms from offsets[g] to offsets[g + 1]. */
  ixsi_address pairs; /* Of a loop. */
  ixsi_window_queue *queue;
  uint32_t *before;   /* For each window: how many groups start in earlier ones, or more if that is all. */
  uint32_t *arrivals; /* For each slot. They are 0 before and after a pass. */
  uint32_t terms, count, bits;
} ixsi_windows;

/* For the kernels that fill those tables. */
typedef struct ixsi_listing {
  ixsi_address gate;
  ixsi_windows windows;
  int64_t arrival_vectors; /* Of 16 bytes. */

  uint32_t bags;

  /* Of a loop. A block takes a tile of its pairs. */
  int64_t *rows;
  const uint32_t *kept; /* The count of pairs, unless that is windows.terms. */
  uint32_t bad_id, tile_terms;
  uint32_t *tile_turns;
} ixsi_listing;

/* A stage's loops within one group. It has no rows if the call leaves it out. */
typedef struct ixsi_stage_loops {
  uint32_t rows; /* The positions along the loops from 1 on. */
  int32_t subwarp_bits;
  bool has_vectors;
  uint32_t extent[IXSI_GROUP_LOOP];
  ixsi_divisor units; /* The vectors, or elements, of a row. */
} ixsi_stage_loops;

/* A kernel's parameter is a grid and a frame, then this, and then the operands of all stages. */
typedef struct ixsi_window_pass {
  ixsi_windows windows;
  ixsi_address partials;
  ixsi_address rooms; /* For each block's temporaries, if shared memory is too small. */
  int64_t room_bytes;
  uint32_t round_groups;
  bool carries; /* An operand reads what the pairs carry, so terms go by their place in the sort. */
  ixsi_stage_loops stage[IXSI_MAX_PASS_STAGES];
} ixsi_window_pass;

#ifdef __cplusplus
extern "C" {
#endif
extern const ixsi_kernel ixsi_count_turns_kernel, ixsi_list_turns_kernel, ixsi_list_bags_kernel;
#ifdef __cplusplus
}
#endif

#endif
