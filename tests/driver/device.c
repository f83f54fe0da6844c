#define _DEFAULT_SOURCE
#include "device.h"

#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#if IXSI_HAS_CUDA
#include <cuda_runtime_api.h>

static void must(cudaError_t error, const char *what) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "the test driver cannot %s: %s\n", what, cudaGetErrorString(error));
  exit(EXIT_FAILURE);
}

/* It does not wait for the default stream, so work that is launched there by mistake is not ordered. */
static cudaStream_t own_stream(void) {
  static cudaStream_t stream;
  static void *anchor; /* While it lives, the driver keeps the pool that small allocations come from. */
  if (!stream) {
    stream = device_new_stream(IXS_CUDA);
    must(cudaMalloc(&anchor, 1), "allocate GPU memory");
  }
  return stream;
}

static long capability_of(const ixs_cell *cell) {
  return cell->device == IXS_CUDA ? strtol(cell->arch + strlen("sm"), NULL, 10) : 0;
}

static hardware_state gpu_hardware(const ixs_op *op, const ixs_cell *cell) {
  int gpu, major, minor;
  if (cudaGetDevice(&gpu) || cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu) ||
      cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, gpu))
    return HARDWARE_NO_GPU;
  const long needed = capability_of(cell);
  if (needed > 10 * major + minor) return HARDWARE_LACKING;
  /* Machine code runs within its major version, and the newest arch of a build also carries PTX. */
  for (int i = 0; i < op->cell_count && needed / 10 != major; i++)
    if (capability_of(ixs_op_cell(op, i)) > needed) return HARDWARE_UNCERTAIN;
  return HARDWARE_PRESENT;
}
#endif

static hardware_state cpu_hardware(const char *arch) {
  if (!strcmp(arch, "scalar")) return HARDWARE_PRESENT;
#if defined(__x86_64__)
  if (!strcmp(arch, "avx2")) return __builtin_cpu_supports("avx2") ? HARDWARE_PRESENT : HARDWARE_LACKING;
  if (!strcmp(arch, "avx512")) {
    const bool has_all = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return has_all ? HARDWARE_PRESENT : HARDWARE_LACKING;
  }
#endif
  return HARDWARE_UNCERTAIN;
}

hardware_state device_hardware(const ixs_op *op, const ixs_cell *cell) {
#if IXSI_HAS_CUDA
  if (cell->device == IXS_CUDA) return gpu_hardware(op, cell);
#endif
  (void)op;
  return cell->device == IXS_CPU ? cpu_hardware(cell->arch) : HARDWARE_NO_GPU;
}

void *device_stream(ixs_device device) {
#if IXSI_HAS_CUDA
  if (device == IXS_CUDA) return own_stream();
#endif
  (void)device;
  return NULL;
}

void *device_new_stream(ixs_device device) {
  void *stream = NULL;
#if IXSI_HAS_CUDA
  if (device == IXS_CUDA)
    must(cudaStreamCreateWithFlags((cudaStream_t *)&stream, cudaStreamNonBlocking), "create a stream");
#endif
  (void)device;
  return stream;
}

void device_end_stream(ixs_device device, void *stream) {
#if IXSI_HAS_CUDA
  if (device == IXS_CUDA) {
    must(cudaStreamSynchronize(stream), "finish a stream's work");
    must(cudaStreamDestroy(stream), "end a stream");
  }
#endif
  (void)device, (void)stream;
}

void *device_reserve(ixs_device device, size_t size) {
  void *memory = NULL;
#if IXSI_HAS_CUDA
  if (device == IXS_CUDA) return cudaMalloc(&memory, size) ? NULL : memory;
#endif
  (void)device;
  memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory == MAP_FAILED ? NULL : memory;
}

void *device_allocate(ixs_device device, size_t size) {
  void *memory = NULL;
#if IXSI_HAS_CUDA
  if (device == IXS_CUDA) {
    must(cudaMalloc(&memory, size), "allocate GPU memory");
    return memory;
  }
#endif
  (void)device;
  return must_have(posix_memalign(&memory, 256, size) ? NULL : memory);
}

void device_copy(ixs_device device, void *to, const void *from, size_t size) {
  if (device == IXS_CPU) memcpy(to, from, size);
#if IXSI_HAS_CUDA
  if (device == IXS_CUDA) {
    must(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, own_stream()), "start a copy");
    must(cudaStreamSynchronize(own_stream()), "finish a copy");
  }
#endif
}

void device_free(ixs_device device, void *memory) {
  if (device == IXS_CPU) free(memory);
#if IXSI_HAS_CUDA
  else
    cudaFree(memory); /* It fails only after an error that device_wait has reported. */
#endif
}

/* The strictest mode: it fails if the library allocates or waits in a way that a graph cannot hold. */
void device_begin_graph(void) {
#if IXSI_HAS_CUDA
  must(cudaStreamBeginCapture(own_stream(), cudaStreamCaptureModeGlobal), "begin a capture");
#endif
}

void *device_end_graph(void) {
#if IXSI_HAS_CUDA
  cudaGraph_t graph = NULL;
  cudaGraphExec_t runnable = NULL;
  must(cudaStreamEndCapture(own_stream(), &graph), "end a capture");
  must(cudaGraphInstantiateWithFlags(&runnable, graph, 0), "instantiate a graph");
  must(cudaGraphDestroy(graph), "free a graph");
  return runnable;
#else
  return NULL;
#endif
}

void device_launch_graph(void *graph) {
#if IXSI_HAS_CUDA
  must(cudaGraphLaunch(graph, own_stream()), "launch a graph");
#endif
  (void)graph;
}

void device_free_graph(void *graph) {
#if IXSI_HAS_CUDA
  must(cudaGraphExecDestroy(graph), "free a graph");
#endif
  (void)graph;
}

const char *device_wait(ixs_device device) {
#if IXSI_HAS_CUDA
  const cudaError_t error = device == IXS_CUDA ? cudaStreamSynchronize(own_stream()) : cudaSuccess;
  if (error != cudaSuccess) return cudaGetErrorString(error);
#endif
  (void)device;
  return NULL;
}
