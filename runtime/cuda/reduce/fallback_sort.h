/* The sort of ids that are declared sorted but turn out not to be. For C and CUDA. */
#ifndef IXSI_CUDA_FALLBACK_SORT_H
#define IXSI_CUDA_FALLBACK_SORT_H

#include "cuda/reduce/prepass_kernel.h"
#include "cuda/sort/radix.h"

/* Each pass has three steps, and the last step of all prepares the groups. */
enum { IXSI_COUNT_STEP, IXSI_SCAN_STEP, IXSI_MOVE_STEP, IXSI_PASS_STEPS };
enum { IXSI_FALLBACK_STEPS = 4 }; /* Values that a thread takes in a piece of that last step. */

typedef struct ixsi_fallback_sort {
  ixsi_address gate;    /* The call's. */
  ixsi_address verdict; /* An ixsi_verdict, to which `checkers` blocks have given their bytes. */
  uint32_t checkers;
  uint32_t
      step_start[IXSI_PASS_STEPS * IXSI_MOST_PASSES + 2]; /* The pieces of all steps are numbered through. */
  ixsi_sort_plan plan;
  ixsi_prepass prepass;
} ixsi_fallback_sort;

#ifdef __cplusplus
extern "C" {
#endif
extern const ixsi_kernel ixsi_fallback_sort_kernel;
#ifdef __cplusplus
}
#endif

#endif
