/* Finds the segment of every term from offsets, for `segment_of`. For C and CUDA. */
#ifndef IXSI_SEARCH_H
#define IXSI_SEARCH_H

#include "core/ids.h"

typedef struct ixsi_search {
  ixsi_address gate; /* See ixsi_call. */
  ixsi_ids offsets;
  ixsi_ids found; /* Dense, and padded to a multiple of 256 bytes. */
  int64_t segments, terms;
} ixsi_search;

/* The first offset above some term, and its position. Neighbouring terms mostly have the same. */
typedef struct ixsi_next_offset {
  int64_t position, value;
} ixsi_next_offset;

IXSI_INLINE ixsi_next_offset ixsi_offset_at(const ixsi_search *search, int64_t position) {
  const ixsi_next_offset next = {
      position, position > search->segments ? INT64_MAX : ixsi_id_at(&search->offsets, position)};
  return next;
}

IXSI_INLINE ixsi_next_offset ixsi_start_search(const ixsi_search *search, int64_t term) {
  return ixsi_offset_at(search, ixsi_first_above(&search->offsets, 0, search->segments + 1, term));
}

/* For terms in rising order. It is -1 for one in no segment. */
IXSI_INLINE int64_t ixsi_next_segment(const ixsi_search *search, ixsi_next_offset *next, int64_t term) {
  if (term >= next->value)
    *next = ixsi_offset_at(search,
                           ixsi_end_of_run(&search->offsets, next->position + 1, search->segments + 1, term));
  return next->position > search->segments ? -1 : next->position - 1;
}

#endif
