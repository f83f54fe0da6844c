/* Finds which operands a kernel can read and write in vectors. */
#ifndef IXSI_CUDA_VECTORS_H
#define IXSI_CUDA_VECTORS_H

#include "core/call.h"

/* Sets each operand's is_vector. True if all can go `lanes` elements at a time, the row's length aside. */
bool ixsi_find_vectors(const ixsi_stage *stage, ixsi_nest *nest, int lanes);

/* The same, for rows that are also made of whole vectors. */
static inline bool ixsi_has_whole_vectors(const ixsi_stage *stage, ixsi_nest *nest, int lanes) {
  return !(nest->frame.extent[0] & (lanes - 1)) && ixsi_find_vectors(stage, nest, lanes);
}

/* The same, where no input is broadcast along the row. */
bool ixsi_has_only_vectors(const ixsi_stage *stage, ixsi_nest *nest, int lanes);

#endif
