/* Finds the segment of every term from offsets, for `segment_of`. It is -1 for a term in none. For C and
 * CUDA. */
#ifndef IXSI_SEARCH_H
#define IXSI_SEARCH_H

#include "core/ids.h"

typedef struct ixsi_search {
  ixsi_address gate; /* See ixsi_call. */
  ixsi_ids offsets;
  ixsi_ids found; /* Dense, and padded to a multiple of 256 bytes. */
  int64_t segments, terms;
} ixsi_search;

#endif
