/* The prefetches of CPU kernels. caching.c chooses their distance and their cache. */
#ifndef IXSI_CPU_PREFETCH_H
#define IXSI_CPU_PREFETCH_H

#include "cpu/chunks.h"
#include "cpu/launch.h"

IXSI_INLINE void ixsi_prefetch(bool is_near, bool wanted, ixsi_address strip, int64_t byte) {
  if (!wanted) return;
  __asm__ volatile("" ::); /* GCC drops a call to a function that only prefetches. */
  if (__builtin_expect(is_near, 0)) {
    __builtin_prefetch((const void *)(strip + (uint64_t)byte), 0, 3);
  } else {
    __builtin_prefetch((const void *)(strip + (uint64_t)byte), 0, 2);
  }
}

IXSI_INLINE void ixsi_prefetch_each_line(bool is_near, bool splits_lines, ixsi_address first, int bytes) {
  ixsi_prefetch(is_near, true, first, 0);
  IXSI_PRAGMA(GCC unroll 8)
  for (int byte = IXSI_CHUNK_BYTES; byte < 8 * IXSI_CHUNK_BYTES; byte += IXSI_CHUNK_BYTES)
    ixsi_prefetch(is_near, byte < bytes, first, byte);
  ixsi_prefetch(is_near, splits_lines, first, bytes - 1);
}

/* Those of up to 8 chunks, with one test for all. Only the first cache takes a second request for a line at
 * no cost. */
IXSI_INLINE void ixsi_prefetch_lines(const ixsi_cpu_launch *launch, ixsi_address first, int bytes) {
  if (__builtin_expect(launch->fetches_near, 0)) {
    __asm__("" : "+r"(first)); /* Else both branches would share their addresses, in a register each. */
    ixsi_prefetch_each_line(true, true, first, bytes);
  } else {
    ixsi_prefetch_each_line(false, launch->splits_lines, first, bytes);
  }
}

/* A fold asks for each turn's rows as it goes, for the stages that follow. A CPU drops longer bursts. */
IXSI_INLINE void ixsi_prefetch_turn(const ixsi_tables *tables, int64_t turn) {
  for (const ixsi_table *own = tables->table; own < tables->table + tables->count; own++) {
    const ixsi_address first = own->base + (uint64_t)(tables->rows[turn] * own->stride);
    const ixsi_address end = first + (uint64_t)own->row_bytes;
    ixsi_address line = first - first % IXSI_CHUNK_BYTES;
    if (tables->fetches_near) {
      for (; line < end; line += IXSI_CHUNK_BYTES) ixsi_prefetch(true, true, line, 0);
    } else {
      for (; line < end; line += IXSI_CHUNK_BYTES) ixsi_prefetch(false, true, line, 0);
    }
  }
}

/* The hardware loses track of a stream of ids among the rows that they pick. */
IXSI_INLINE void ixsi_prefetch_ids(ixsi_address id) {
  __builtin_prefetch((const void *)(id + 1024));
}

#endif
