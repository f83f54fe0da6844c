/* Lets tests send small calls down the paths of large ones. */
#ifndef IXSI_THRESHOLDS_H
#define IXSI_THRESHOLDS_H

#include <stdbool.h>

/* False, unless a test program has replaced it. */
bool ixsi_treats_all_as_large(void);

#endif
