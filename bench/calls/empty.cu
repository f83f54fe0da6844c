/* Launching this kernel is the least that any call on a GPU can cost. */

static __global__ void empty() {}

extern "C" const void *empty_kernel(void) {
  return reinterpret_cast<const void *>(empty);
}
