/* The GPU as a device. Only return values are checked: the thread's pending CUDA error is the caller's. */
#include "core/backend.h"
#include "cuda/schedules.h"

#include <cuda_runtime_api.h>
#include <inttypes.h>

static ixs_status check(const char *who, const char *what, cudaError_t error) {
  switch (error) {
  case cudaSuccess: return IXS_OK;
  case cudaErrorMemoryAllocation:
    return ixsi_fail(IXS_OUT_OF_MEMORY, who, "cannot %s: the GPU is out of memory", what);
  case cudaErrorNoKernelImageForDevice:
  case cudaErrorUnsupportedPtxVersion:
    return ixsi_fail(IXS_NO_DEVICE, who, "cannot %s: %s; add this GPU to --arch", what,
                     cudaGetErrorString(error));
  case cudaErrorNoDevice:
  case cudaErrorInsufficientDriver:
  case cudaErrorStubLibrary:
  case cudaErrorSystemDriverMismatch:
    return ixsi_fail(IXS_NO_DEVICE, who, "there is no usable GPU: %s", cudaGetErrorString(error));
  default: return ixsi_fail(IXS_CUDA_ERROR, who, "cannot %s: %s", what, cudaGetErrorString(error));
  }
}

static ixs_status identify(const char *who, int *sm) {
  int device = 0, major = 0, minor = 0;
  const char *what = "query the GPU";
  IXSI_TRY(check(who, what, cudaGetDevice(&device)));
  IXSI_TRY(check(who, what, cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device)));
  IXSI_TRY(check(who, what, cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device)));
  *sm = 10 * major + minor;
  return IXS_OK;
}

ixs_status ixsi_cuda_launch_sharing(const ixsi_call *call, const ixsi_kernel *kernel, int64_t blocks,
                                    int64_t shared_bytes, const void *parameter) {
  if (!blocks) return IXS_OK;
  if (blocks > INT32_MAX) {
    return IXSI_REFUSE(call, IXS_UNSUPPORTED, "%" PRId64 " blocks are more than a GPU can launch", blocks);
  }
  const void *function = (const void *)(uintptr_t)kernel->function;
  if (shared_bytes > 48 << 10) { /* Always to the same value, since other threads may be launching it. */
    const int most = (int)ixsi_cuda_most_shared(call);
    IXSI_TRY(check(call->op->info.name, "prepare a kernel",
                   cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, most)));
  }
  cudaLaunchAttribute early = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {
      .gridDim = {(unsigned)blocks, 1, 1},
      .blockDim = {(unsigned)kernel->threads, 1, 1},
      .dynamicSmemBytes = (size_t)shared_bytes,
      .stream = call->ctx->stream,
      .attrs = &early,
      /* See follow_previous_kernel. Older code cannot wait, and older runtimes cannot capture such a launch.
       */
      .numAttrs = call->arch->sm >= 90 && CUDART_VERSION >= 12030,
  };
  void *parameters[] = {(void *)parameter};
  const cudaError_t error = cudaLaunchKernelExC(&config, function, parameters);
  return check(call->op->info.name, "launch a kernel", error);
}

static void reserve(const ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                    ixsi_arena *arena) {
  if (stage->segment_axis >= 0) ixsi_cuda_reserve_segments(call, stage, program, arena);
}

static ixs_status run(ixsi_call *call, const ixsi_stage *stage, const ixsi_program *program,
                      ixsi_arena *arena) {
  if (stage->segment_axis >= 0) return ixsi_cuda_segments(call, stage, program, arena);
  return (stage->schedule == IXSI_ROWS ? ixsi_cuda_rows : ixsi_cuda_map)(call, stage, program);
}

static ixs_status borrow(const ixsi_call *call, size_t size, void **memory) {
  return check(call->op->info.name, "borrow a workspace", cudaMallocAsync(memory, size, call->ctx->stream));
}

static void give_back(const ixsi_call *call, void *memory) {
  (void)cudaFreeAsync(memory, call->ctx->stream);
}

static ixs_status take_faults(const char *who, const ixs_context *ctx, ixs_faults *copy) {
  const char *what = "read ctx.faults";
  IXSI_TRY(
      check(who, what, cudaMemcpyAsync(copy, ctx->faults, sizeof *copy, cudaMemcpyDefault, ctx->stream)));
  IXSI_TRY(check(who, what, cudaMemsetAsync(ctx->faults, 0, sizeof *copy, ctx->stream)));
  return check(who, what, cudaStreamSynchronize(ctx->stream));
}

const ixsi_backend ixsi_cuda_backend = {
    .identify = identify,
    .reserve = reserve,
    .run = run,
    .works_alone = ixsi_cuda_is_small,
    .prefers_atomics = ixsi_cuda_prefers_atomics,
    .reserve_sort = ixsi_cuda_reserve_sort,
    .sort = ixsi_cuda_sort,
    .write_grouping = ixsi_cuda_write_grouping,
    .require_order = ixsi_cuda_require_order,
    .borrow = borrow,
    .give_back = give_back,
    .take_faults = take_faults,
};
