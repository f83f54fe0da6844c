/* In a file of its own, so that a test program that defines the function leaves this one out of the link. */
#include "core/thresholds.h"

bool ixsi_treats_all_as_large(void) {
  return false;
}
