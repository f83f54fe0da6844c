/* Fills a dense output with what an empty group gets. Where most groups are empty and narrow, that is much
 * faster than visiting them. */
#include "core/thresholds.h"
#include "cpu/float_mode.h"
#include "cpu/schedules.h"

enum {
  GROUPS_PER_TERM = 4,
  WIDEST_ROW = 128, /* Bytes. */
  STRETCH = 1 << 20 /* The most bytes that one call of ixsi_fill is given. */
};

typedef struct fill {
  ixsi_address low, high;
  uint64_t element;
  int size, store_mode, pieces;
} fill;

uint64_t ixsi_cpu_empty_element(const ixsi_cpu_launch *launch, const ixsi_cpu_program *program,
                                int operands) {
  const uint64_t mode = ixsi_enter_standard_mode();
  const ixsi_span none = {0};
  uint64_t element = 0;
  ixsi_state state;
  ixsi_address at[IXSI_MAX_OPERANDS] = {(uintptr_t)&element};
  for (int k = 1; k < operands; k++) at[k] = launch->operand[k].base;
  program->fold_elements(launch, at, 1, &none, 1, &state);
  program->finish_elements(launch, at, 1, &none, 1, &state);
  ixsi_leave_standard_mode(mode);
  return element;
}

/* Pieces meet at whole lines. */
static ixsi_address piece_start(const fill *f, int piece) {
  const ixsi_address at = f->low + (uint64_t)ixsi_piece_start((int64_t)(f->high - f->low), f->pieces, piece);
  const ixsi_address line = (at + IXSI_CHUNK_BYTES - 1) / IXSI_CHUNK_BYTES * IXSI_CHUNK_BYTES;
  return line < f->high ? line : f->high;
}

static void fill_piece(const void *work, int piece) {
  const fill *f = work;
  const ixsi_address start = piece_start(f, piece), end = piece_start(f, piece + 1);
  if (!piece) ixsi_fill(IXSI_CACHED, f->size, f->low, f->element, (int)(start - f->low) / f->size);
  for (ixsi_address at = start; at < end; at += STRETCH)
    ixsi_fill(f->store_mode, f->size, at, f->element,
              (int)(end - at < STRETCH ? end - at : STRETCH) / f->size);
}

void ixsi_cpu_fill_if_sparse(ixsi_call *call, const ixsi_stage *stage) {
  const ixsi_cpu_program *program = ixsi_cpu_program_of(call, stage);
  const ixsi_operand *output = call->nest.operand;
  ixsi_groups *groups = &call->groups;
  const int64_t row_bytes = ixsi_counts_of(call, stage).columns * output->size;
  const int64_t bytes = (int64_t)(output->high - output->low);
  const bool is_narrow = row_bytes < WIDEST_ROW || output->stride[0] != output->size;
  const bool pays = is_narrow && groups->count / GROUPS_PER_TERM >= groups->terms;
  if (!ixsi_should_launch(call, &program->base, IXSI_CPU_FILL_EMPTY, pays) || groups->skips_empty ||
      bytes != groups->count * row_bytes || ixsi_reads_target_memory(stage, &call->nest))
    return;
  if (ixsi_note_launch(call, stage, IXSI_CPU_FILL_EMPTY)) {
    ixsi_cpu_launch launch;
    ixsi_cpu_prepare_launch(call, stage, false, &launch);
    const ixsi_sharing sharing = ixsi_share(call->ctx, (double)bytes);
    const fill f = {.low = output->low,
                    .high = output->high,
                    .element = ixsi_cpu_empty_element(&launch, program, stage->access_count),
                    .size = output->size,
                    .store_mode = ixsi_cpu_is_large(output) ? IXSI_STREAMED : IXSI_CACHED,
                    .pieces = sharing.pieces};
    ixsi_run_pieces(call->ctx, sharing, fill_piece, &f);
  }
  groups->skips_empty = true;
}
