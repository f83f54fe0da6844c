#include "cuda/launch.h"

#include <cuda_runtime_api.h>
#include <inttypes.h>
#include <string.h>

ixs_status ixsi_cuda_check(const char *who, const char *what, int error) {
  switch (error) {
  case cudaSuccess: return IXS_OK;
  case cudaErrorMemoryAllocation:
    return ixsi_fail(IXS_OUT_OF_MEMORY, who, "cannot %s: the GPU is out of memory", what);
  case cudaErrorNoKernelImageForDevice:
  case cudaErrorUnsupportedPtxVersion:
    return ixsi_fail(IXS_NO_DEVICE, who, "cannot %s: %s; add this GPU to --arch", what,
                     cudaGetErrorString((cudaError_t)error));
  case cudaErrorNoDevice:
  case cudaErrorInsufficientDriver:
  case cudaErrorStubLibrary:
  case cudaErrorSystemDriverMismatch:
    return ixsi_fail(IXS_NO_DEVICE, who, "there is no usable GPU: %s",
                     cudaGetErrorString((cudaError_t)error));
  default:
    return ixsi_fail(IXS_CUDA_ERROR, who, "cannot %s: %s", what, cudaGetErrorString((cudaError_t)error));
  }
}

ixs_status ixsi_launch_kernel(const ixsi_call *call, const ixsi_kernel *kernel, int64_t blocks,
                              int64_t shared_bytes, const void *parameter) {
  if (!blocks || call->dry_run) return IXS_OK;
  if (blocks > INT32_MAX) {
    return IXSI_REFUSE(call, IXS_UNSUPPORTED, "%" PRId64 " blocks are more than a GPU can launch", blocks);
  }
  const void *function = (const void *)(uintptr_t)kernel->function;
  /* With the kernel's own variables, that may be over 48 KiB. The limit is always set to the same value,
   * since other threads may be launching it. */
  if (shared_bytes > 47 << 10) {
    const int most = (int)call->arch->tuning->shared_bytes;
    IXSI_TRY(
        ixsi_cuda_check(call->op->info.name, "prepare a kernel",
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
      /* See follow_previous_kernel. Older code cannot wait, and older runtimes cannot capture the launch. */
      .numAttrs = call->arch->sm >= 90 && CUDART_VERSION >= 12030,
  };
  void *parameters[] = {(void *)parameter};
  const cudaError_t error = cudaLaunchKernelExC(&config, function, parameters);
  return ixsi_cuda_check(call->op->info.name, "launch a kernel", error);
}

ixs_status ixsi_launch_variant(const ixsi_job *job, ixsi_variant variant, int64_t blocks,
                               int64_t shared_bytes) {
  if (!blocks || !ixsi_note_launch(job->call, job->stage, variant)) return IXS_OK;
  struct {
    ixsi_grid grid;
    ixsi_nest nest;
  } parameter;
  parameter.grid = job->grid;
  parameter.grid.is_bf16 = job->program->is_bf16;
  memcpy(&parameter.nest, job->nest, ixsi_nest_bytes(job->stage->access_count));
  return ixsi_launch_kernel(job->call, ixsi_kernel_of(job, variant), blocks, shared_bytes, &parameter);
}
