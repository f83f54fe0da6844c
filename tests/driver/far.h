/* Lays a small tensor out so that it reaches past 2^32 bytes, where an offset of 32 bits goes wrong. */
#ifndef DRIVER_FAR_H
#define DRIVER_FAR_H

#include "suite.h"

/* The slices along a dense tensor's outermost axis, and where their copies lie. No slices if it was not
 * moved.
 */
typedef struct {
  ixs_device device;
  char *near, *far;
  int64_t slices;
  size_t slice_bytes, pitch;
} far_copy;

/* Copies the tensor and points `view` at the copy, unless it has no short axis to spread or there is no room.
 */
far_copy far_spread(ixs_device device, ixs_tensor *view);

void far_bring_back(const far_copy *copy);

#endif
