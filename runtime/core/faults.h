/* The private fields of the fault record. */
#ifndef IXSI_FAULTS_H
#define IXSI_FAULTS_H

/* Indices into `reserved`. Position, value and bound change together, under the lock. */
enum { IXSI_FAULT_LOCK, IXSI_FAULT_KIND };

/* What stands at `position`. A later kind replaces an earlier one. For values out of order, `bound` is the
 * value before. */
enum { IXSI_NO_FAULT, IXSI_BAD_INDEX, IXSI_OUT_OF_ORDER };

/* The lock is held only at this value, so a record that the caller forgot to zero does not hang. */
#define IXSI_FAULT_LOCKED 0x6b636f6cU

#endif
