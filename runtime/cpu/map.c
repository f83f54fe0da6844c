/* Maps, gathers, audits and row reductions on the CPU. The kernel runs the two innermost loops. */
#include "schedules.h"

/* Below this, setting up a vector loop costs more than it saves. */
enum { NARROWEST_STRIP = 4 };

void ixsi_cpu_map(const ixsi_launch *launch, const ixsi_stage *stage, const ixsi_program *program) {
  const ixsi_frame *frame = &launch->frame;
  const bool in_strips = frame->extent[0] >= NARROWEST_STRIP && ixsi_has_rows(stage, launch);
  ixsi_map_kernel *kernel =
      (ixsi_map_kernel *)program->kernel[in_strips ? IXSI_STRIPS : IXSI_ELEMENTS].function;
  const int64_t planes = ixsi_cpu_positions(frame, 2, frame->loops);
  for (int64_t plane = 0; plane < planes; plane++) {
    ixsi_address at[IXSI_MAX_OPERANDS];
    for (int k = 0; k < stage->access_count; k++) at[k] = launch->operand[k].base;
    ixsi_cpu_locate(launch, stage->access_count, 2, frame->loops, plane, at);
    kernel(launch, at, frame->loops > 1 ? frame->extent[1] : 1, frame->extent[0]);
  }
}
