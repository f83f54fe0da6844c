/* Chooses what a CPU kernel prefetches, and whether its output goes past the caches. */
#include "cpu/schedules.h"

#include "core/thresholds.h"

enum {
  LEAD_BYTES = 16 << 10,
  MOST_LEAD_TERMS = 128,
  MANY_TERMS = 16 * MOST_LEAD_TERMS, /* The last ones go without a prefetch. */
  SMALL_BYTES = 256 << 10,
  STREAMED_BYTES = 16 << 20 /* A smaller output may still be in cache for whoever reads it next. */
};

/* Lines that are written in part would go to memory in pieces. */
static bool has_whole_lines(const ixsi_cpu_launch *launch) {
  const ixsi_operand *output = launch->operand;
  const int64_t row_bytes = launch->frame.extent[0] * output->size;
  const bool is_long = row_bytes >= IXSI_STRIP_BYTES;
  const bool is_dense = launch->frame.loops < 2 || output->stride[1] == row_bytes;
  uint64_t offsets = output->base;
  for (int loop = 1; loop < launch->frame.loops; loop++) offsets |= (uint64_t)output->stride[loop];
  return (is_long || row_bytes % IXSI_CHUNK_BYTES == 0) &&
         offsets % (is_long || is_dense ? 16 : IXSI_CHUNK_BYTES) == 0;
}

static bool splits_lines(const ixsi_frame *frame, const ixsi_access *access, const ixsi_operand *operand) {
  uint64_t offsets = operand->base | (uint64_t)operand->term_stride;
  for (int loop = 1; loop < frame->loops; loop++) offsets |= (uint64_t)operand->stride[loop];
  for (int k = 0; k < __builtin_popcount(access->indirect); k++)
    offsets |= (uint64_t)operand->index_stride[k];
  return access->has_lanes && offsets % IXSI_CHUNK_BYTES;
}

/* Most cores' second cache can wait for more lines at once than their first. From Zen 5 on, AMD's do better
 * with the first. They are its only ones with VP2INTERSECT, and older compilers do not know them by name. */
static bool prefers_first_cache(void) {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512vp2intersect");
#else
  return false;
#endif
}

/* Where the accumulators are in registers, AMD's cores gain by touching rows first, and Intel's lose. */
static bool gains_by_touching(void) {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

bool ixsi_cpu_is_large(const ixsi_operand *output) {
  return output->high - output->low >= STREAMED_BYTES || ixsi_treats_all_as_large();
}

void ixsi_cpu_prepare_launch(const ixsi_call *call, const ixsi_stage *stage, bool may_stream,
                             ixsi_cpu_launch *launch) {
  const ixsi_frame *frame = &launch->frame;
  const ixsi_operand *output = launch->operand;
  launch->frame = call->nest.frame;
  memcpy(launch->operand, call->nest.operand, (size_t)stage->access_count * sizeof *output);
  if (ixsi_has_groups(stage)) launch->groups = call->groups;
  bool reads_output = false;
  launch->latest = NULL;
  launch->splits_lines = false;
  launch->is_dense = true;
  for (int k = 1; k < stage->access_count; k++) {
    const ixsi_operand *operand = &launch->operand[k];
    launch->is_dense &= !ixsi_cpu_has_gaps(&stage->accesses[k], operand);
    launch->splits_lines |= splits_lines(frame, &stage->accesses[k], operand);
    reads_output |= operand->base == output->base;
  }
  launch->is_small = output->high - output->low <= SMALL_BYTES && !ixsi_treats_all_as_large();
  launch->fetches_near = prefers_first_cache();
  launch->touches_rows = gains_by_touching();
  const int64_t row_bytes = ixsi_cpu_lane_bytes(launch, stage) * (frame->extent[0] + !frame->extent[0]);
  launch->lead = (int32_t)ixsi_clamp(LEAD_BYTES / row_bytes, 1, IXSI_MOST_LEAD);
  if (ixsi_has_groups(stage) &&
      launch->groups.terms >= MANY_TERMS) /* Narrow terms pass too quickly for that. */
    launch->lead = (int32_t)ixsi_clamp(LEAD_BYTES / 2 / row_bytes, launch->lead, MOST_LEAD_TERMS);

  const bool streams = may_stream && ixsi_cpu_is_large(output) && !reads_output &&
                       !stage->accesses[0].indirect && has_whole_lines(launch);
  launch->store_mode = output->stride[0] != output->size ? IXSI_SCATTERED
                       : streams                         ? IXSI_STREAMED
                                                         : IXSI_CACHED;
}
