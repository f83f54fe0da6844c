/* The kernels of one stage, for one choice of types on one arch. For C and CUDA. */
#ifndef IXSI_PROGRAM_H
#define IXSI_PROGRAM_H

#include "core/nest.h"
#include "manifest.h"

/* Each back end has a struct that starts with this, and goes on with the kernels. */
typedef struct ixsi_program {
  ixs_variants variants;
} ixsi_program;

#endif
