/* The parts of CPU kernels that are not worth a copy in each. */
#include "cpu/kernels.h"
#include "core/faults.h"

const uint64_t ixsi_zeros[IXSI_STRIP_BYTES / 8] = {0};

IXSI_INLINE void copy_as(size_t size, ixsi_address to, int64_t to_stride, ixsi_address from,
                         int64_t from_stride, int count) {
#pragma GCC unroll 4
  for (int lane = 0; lane < count; lane++) {
    memcpy((char *)to + lane * to_stride, (const char *)from + lane * from_stride, size);
  }
}

IXSI_INLINE void copy(int size, ixsi_address to, int64_t to_stride, ixsi_address from, int64_t from_stride,
                      int count) {
  switch (size) {
  case 1: copy_as(1, to, to_stride, from, from_stride, count); break;
  case 2: copy_as(2, to, to_stride, from, from_stride, count); break;
  case 4: copy_as(4, to, to_stride, from, from_stride, count); break;
  default: copy_as(8, to, to_stride, from, from_stride, count);
  }
}

static uint64_t repeated(uint64_t element, int size) {
  return element * (size == 1   ? 0x0101010101010101
                    : size == 2 ? 0x0001000100010001
                    : size == 4 ? 0x0000000100000001
                                : 1);
}

void ixsi_pack(void *buffer, ixsi_address from, int64_t stride, int size, int count) {
  if (stride) {
    copy(size, (uintptr_t)buffer, size, from, stride, count);
    return;
  }
  /* A broadcast element: fill one word with it, then whole chunks. */
  uint64_t element = 0;
  copy(size, (uintptr_t)&element, size, from, 0, 1);
  const uint64_t word = repeated(element, size);
  const uint64_t pair[2] = {word, word};
  for (int at = 0; at < count * size; at += IXSI_CHUNK_BYTES) {
#pragma GCC unroll 4
    for (int part = 0; part < IXSI_CHUNK_BYTES; part += sizeof pair)
      memcpy((char *)buffer + at + part, pair, sizeof pair);
  }
}

void ixsi_unpack(const void *buffer, ixsi_address to, int64_t stride, int size, int count) {
  copy(size, to, stride, (uintptr_t)buffer, size, count);
}

void ixsi_fill(int store_mode, int size, ixsi_address to, uint64_t element, int count) {
  uint64_t chunk[IXSI_CHUNK_BYTES / 8];
  for (int word = 0; word < IXSI_CHUNK_BYTES / 8; word++) chunk[word] = repeated(element, size);
  int left = count * size;
  for (; left >= IXSI_CHUNK_BYTES; left -= IXSI_CHUNK_BYTES, to += IXSI_CHUNK_BYTES)
    ixsi_put_chunk(store_mode, to, chunk, 1, IXSI_CHUNK_BYTES);
  if (left) ixsi_copy_short((void *)to, chunk, left);
}

/* Two pieces that may overlap. */
IXSI_INLINE void copy_ends(char *to, const char *from, int bytes, size_t piece) {
  memcpy(to, from, piece);
  memcpy(to + bytes - piece, from + bytes - piece, piece);
}

void ixsi_copy_short(void *to, const void *from, int bytes) {
  if (bytes >= 32) {
    copy_ends(to, from, bytes, 32);
  } else if (bytes >= 16) {
    copy_ends(to, from, bytes, 16);
  } else if (bytes >= 8) {
    copy_ends(to, from, bytes, 8);
  } else if (bytes >= 4) {
    copy_ends(to, from, bytes, 4);
  } else if (bytes >= 2) {
    copy_ends(to, from, bytes, 2);
  } else {
    memcpy(to, from, 1);
  }
}

void ixsi_count_fault(ixs_faults *faults, int64_t position, int64_t value, int64_t bound) {
  uint32_t *lock = &faults->reserved[IXSI_FAULT_LOCK];
  while (__atomic_exchange_n(lock, IXSI_FAULT_LOCKED, __ATOMIC_ACQUIRE) == IXSI_FAULT_LOCKED) continue;
  ++*(value < 0 ? &faults->negative : &faults->too_large);
  if (faults->reserved[IXSI_FAULT_KIND] == IXSI_NO_FAULT || position < faults->position) {
    faults->reserved[IXSI_FAULT_KIND] = IXSI_BAD_INDEX;
    faults->position = position;
    faults->value = value;
    faults->bound = bound;
  }
  __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
}
