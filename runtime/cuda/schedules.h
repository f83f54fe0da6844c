/* The host's side of the GPU schedules. */
#ifndef IXSI_CUDA_SCHEDULES_H
#define IXSI_CUDA_SCHEDULES_H

#include "core/call.h"
#include "cuda/sort/radix.h"

static inline bool ixsi_is_near(int64_t stride) {
  return stride == (int32_t)stride;
}

/* Granlund and Montgomery's method. A divisor above 2^31 is never used this way. */
static inline ixsi_divisor ixsi_make_divisor(int64_t by) {
  if (by <= 1 || by > INT32_MAX) return (ixsi_divisor){1, 0, 0};
  const uint32_t shift = 64 - (uint32_t)__builtin_clzll((uint64_t)by - 1);
  const uint64_t excess = ((uint64_t)1 << shift) - (uint64_t)by;
  return (ixsi_divisor){(uint32_t)by, (uint32_t)((excess << 32) / (uint64_t)by + 1), shift};
}

static inline void ixsi_cuda_set_divisors(ixsi_frame *frame) {
  for (int loop = 0; loop < frame->loops; loop++)
    frame->divisor[loop] = ixsi_make_divisor(frame->extent[loop]);
}

/* Of dynamic shared memory: what every GPU that can run this arch's code allows a block. */
static inline uint32_t ixsi_cuda_most_shared(const ixsi_call *call) {
  return (call->arch->sm >= 80 ? 96 : 48) << 10;
}

ixs_status ixsi_cuda_launch_sharing(const ixsi_call *call, const ixsi_kernel *kernel, int64_t blocks,
                                    int64_t shared_bytes, const void *parameter);

static inline ixs_status ixsi_cuda_launch(const ixsi_call *call, const ixsi_kernel *kernel, int64_t blocks,
                                          const void *parameter) {
  return ixsi_cuda_launch_sharing(call, kernel, blocks, 0, parameter);
}

/* Sets each operand's is_vector. True if all can go `lanes` elements at a time, the row's length aside. */
bool ixsi_cuda_find_vectors(const ixsi_stage *stage, ixsi_launch *launch, int lanes);

/* For a map that goes by vectors. See cuda/map/small_map.h. */
bool ixsi_cuda_is_small_map(const ixsi_stage *stage, const ixsi_launch *launch, const ixsi_program *program);
ixs_status ixsi_cuda_launch_small_map(const ixsi_call *call, const ixsi_stage *stage,
                                      const ixsi_program *program);

ixs_status ixsi_cuda_map(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program);

ixs_status ixsi_cuda_rows(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program);

/* `mover` is a kernel that moves pairs, and the second function gives the shared memory that it needs. */
ixsi_sort_plan ixsi_cuda_plan_sort(const ixsi_keys *keys, const ixsi_kernel *mover, ixsi_address pairs,
                                   ixsi_arena *arena);
int64_t ixsi_cuda_sort_room(const ixsi_kernel *mover);
void ixsi_cuda_reserve_sort(const ixsi_keys *keys, ixsi_arena *arena);
ixs_status ixsi_cuda_sort(const ixsi_call *call, const ixsi_keys *keys, ixsi_address pairs,
                          ixsi_arena *arena);
ixs_status ixsi_cuda_write_grouping(const ixsi_call *call, const ixsi_grouping *grouping);

ixs_status ixsi_cuda_require_order(const ixsi_call *call, int arg, const ixsi_sequence *sequence,
                                   bool is_first);

bool ixsi_cuda_is_small(const ixsi_call *call, const ixsi_stage *stage);
bool ixsi_cuda_prefers_atomics(const ixsi_call *call);
void ixsi_cuda_reserve_segments(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                                ixsi_arena *arena);
ixs_status ixsi_cuda_segments(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                              ixsi_arena *arena);

#endif
