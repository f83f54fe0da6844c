/* Maps, gathers, audits and row reductions on the CPU. The kernel runs the two innermost loops. */
#include "float_mode.h"
#include "schedules.h"

#include <stdlib.h>

enum {
  FEW_ELEMENTS = 4096, /* Up to here, deciding how to go about it would take longer than it saves. */
  COLUMN_STEP = 64     /* Rows are cut at whole chunks. */
};

typedef struct map {
  const ixsi_launch *launch;
  int operands;
  ixsi_map_kernel *kernel;
  int64_t rows;      /* Along all loops but the first. */
  int parts, ranges; /* A piece is one part of each of a range of rows. */
} map;

static void run_rows(const map *m, int64_t row, int64_t end, int64_t column, int64_t width) {
  const ixsi_frame *frame = &m->launch->frame;
  const int64_t in_plane = frame->loops > 1 ? frame->extent[1] : 1;
  for (int64_t rows = 0; row < end; row += rows) {
    ixsi_address at[IXSI_MAX_OPERANDS];
    for (int k = 0; k < m->operands; k++)
      at[k] = m->launch->operand[k].base + (uint64_t)(column * m->launch->operand[k].stride[0]);
    if (row) ixsi_cpu_locate(m->launch, m->operands, 1, frame->loops, row, at);
    rows = ixsi_clamp(in_plane - (row ? row % in_plane : 0), 1, end - row);
    m->kernel(m->launch, at, rows, width);
  }
}

static void run_piece(const void *work, int piece) {
  const map *m = work;
  const int range = piece / m->parts, part = piece % m->parts;
  const int64_t width = m->launch->frame.extent[0], steps = width / COLUMN_STEP;
  const int64_t column = ixsi_piece_start(steps, m->parts, part) * COLUMN_STEP;
  const int64_t end = part + 1 < m->parts ? ixsi_piece_start(steps, m->parts, part + 1) * COLUMN_STEP : width;
  run_rows(m, ixsi_piece_start(m->rows, m->ranges, range), ixsi_piece_start(m->rows, m->ranges, range + 1),
           column, end - column);
}

static map describe(const ixsi_launch *launch, const ixsi_stage *stage, const ixsi_program *program) {
  const bool in_strips = launch->frame.extent[0] > 1 && ixsi_has_rows(stage, launch);
  return (map){.launch = launch,
               .operands = stage->access_count,
               .kernel = (ixsi_map_kernel *)program->kernel[in_strips ? IXSI_STRIPS : IXSI_ELEMENTS].function,
               .rows = ixsi_cpu_positions(&launch->frame, 1, launch->frame.loops)};
}

static void run_shared(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program) {
  ixsi_launch *launch = &call->launch;
  const int64_t width = launch->frame.extent[0];
  map m = describe(launch, stage, program);
  ixsi_cpu_choose_streams(launch, stage);
  ixsi_sharing sharing = ixsi_share(call->ctx, (double)m.rows * ixsi_cpu_row_bytes(launch, stage));
  m.ranges = (int)ixsi_clamp(m.rows, 1, sharing.pieces);
  m.parts =
      stage->schedule == IXSI_ROWS ? 1 : (int)ixsi_clamp(width / COLUMN_STEP, 1, sharing.pieces / m.ranges);
  sharing.pieces = m.ranges * m.parts;
  ixsi_run_pieces(call->ctx, sharing, run_piece, &m);
}

void ixsi_cpu_map(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program) {
  ixsi_launch *launch = &call->launch;
  const map m = describe(launch, stage, program);
  const int64_t width = launch->frame.extent[0];
  if (m.rows > FEW_ELEMENTS || m.rows * width > FEW_ELEMENTS || ixsi_treats_all_as_large()) {
    run_shared(call, stage, program);
    return;
  }
  launch->frame.lead = m.rows > 8 ? 4 : 0;
  for (int k = 0; k < m.operands; k++) launch->operand[k].is_streamed = k > 0;
  const uint64_t mode = ixsi_enter_standard_mode();
  run_rows(&m, 0, m.rows, 0, width);
  ixsi_leave_standard_mode(mode);
}
