/* The fast way through a plan for a small map, where checking would cost more than the work.
 *
 * A plan keeps the loops for the strides that it was made with. A run that has the same strides, and buffers
 * that are plainly sound, only fills in its pointers. Any other run takes the full checks.
 */
#ifndef IXSI_SHORTCUT_H
#define IXSI_SHORTCUT_H

#include "call.h"

enum { IXSI_SHORTCUT_TENSORS = 12 };

typedef struct ixsi_layout {
  ixs_tensor tensor;
  size_t offset;         /* Of its field in the arguments. */
  uint64_t below, above; /* Its reach around the data pointer. */
  uint64_t misaligned;   /* The bits that the pointer must not have. */
} ixsi_layout;

typedef struct ixsi_shortcut {
  int32_t stage; /* Or -1 if there is no shortcut. */
  int32_t tensors, output;
  ixsi_layout layout[IXSI_SHORTCUT_TENSORS];
  int8_t layout_of[IXSI_MAX_OPERANDS]; /* Or -1 for an axis. */
  int64_t count[IXSI_MAX_ARGS];        /* The values of positions and sizes. */
  ixsi_launch launch;
} ixsi_shortcut;

/* For a call whose shapes are bound. */
void ixsi_find_shortcut(ixsi_call *call, ixsi_shortcut *shortcut);

/* If true, call->launch lacks only the scalars. */
bool ixsi_take_shortcut(ixsi_call *call, const ixsi_shortcut *shortcut);

#endif
