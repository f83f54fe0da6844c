/* Runs a map on a transposed input, by transposing tiles of that input into a buffer first. */
#include "cpu/schedules.h"

#include <stdlib.h>

enum {
  ROWS = 64,
  PITCH =
      IXSI_TRANSPOSED_BYTES + IXSI_CHUNK_BYTES, /* So that the rows fall in different sets of the cache. */
  COLUMN_LEAD = 16
};

/* Goes down each column, so that each of the input's lines is read once. */
IXSI_INLINE void transpose_as(size_t size, bool is_near, char *tile, ixsi_address from, int64_t down,
                              int64_t across, int rows, int64_t width) {
  for (int64_t column = 0; column < width; column++, from += (uint64_t)across, tile += size) {
    const ixsi_address later = from + (uint64_t)(COLUMN_LEAD * across + (down < 0 ? (rows - 1) * down : 0));
    for (int64_t byte = 0; byte < rows * llabs(down); byte += IXSI_CHUNK_BYTES)
      ixsi_prefetch(is_near, true, later, byte);
#pragma GCC unroll 8
    for (int64_t row = 0; row < rows; row++)
      memcpy(tile + row * PITCH, (const char *)from + row * down, size);
  }
}

void ixsi_cpu_run_transposed(ixsi_map_kernel *kernel, const ixsi_cpu_launch *given, int operands,
                             int transposed, const ixsi_address *start, int64_t rows, int64_t width) {
  _Alignas(IXSI_CHUNK_BYTES) char tile[ROWS * PITCH];
  const ixsi_operand *input = &given->operand[transposed];
  ixsi_cpu_launch launch;
  memcpy(&launch, given, ixsi_cpu_launch_bytes(operands));
  launch.operand[transposed].stride[0] = input->size;
  int64_t down[IXSI_MAX_OPERANDS];
  for (int k = 0; k < operands; k++) down[k] = given->operand[k].stride[1];
  down[transposed] = PITCH;
  for (int64_t row = 0; row < rows; row += ROWS) {
    const int count = (int)ixsi_clamp(rows - row, 1, ROWS);
    const ixsi_address from = start[transposed] + (uint64_t)(row * input->stride[1]);
    switch (input->size) {
    case 1:
      transpose_as(1, launch.fetches_near, tile, from, input->stride[1], input->stride[0], count, width);
      break;
    case 2:
      transpose_as(2, launch.fetches_near, tile, from, input->stride[1], input->stride[0], count, width);
      break;
    case 4:
      transpose_as(4, launch.fetches_near, tile, from, input->stride[1], input->stride[0], count, width);
      break;
    default:
      transpose_as(8, launch.fetches_near, tile, from, input->stride[1], input->stride[0], count, width);
    }
    ixsi_address at[IXSI_MAX_OPERANDS];
    ixsi_move(operands, start, down, row, at);
    at[transposed] = (uintptr_t)tile;
    kernel(&launch, at, down, count, width);
  }
}
