// A thread's place in a launch, and a launch's place in its stream.
#pragma once

#include "../launch.h"

#define IXSI_EACH(v, count) _Pragma("unroll") for (int v = 0; (v) < (count); (v)++)

// Comes between loads and a statement that uses them. It is a loop of one turn, which the assembler cannot
// see through. Else it would save registers by holding some loads back until others have arrived.
#define IXSI_AFTER_LOADS _Pragma("unroll 1") for (uint32_t turns = gridDim.y; turns; turns--)

namespace ixsi {

// The front of an ixsi_launch.
template <int Operands>
struct Launch {
  ixsi_frame frame;
  ixsi_operand operand[Operands];
};

IXSI_INLINE uint32_t divide(uint32_t number, const ixsi_divisor &divisor) {
  return (__umulhi(number, divisor.magic) + number) >> divisor.shift;
}

IXSI_INLINE int64_t divide(int64_t number, int64_t by, const ixsi_divisor &divisor) {
  return (number | by) >> 31 ? number / by : divide(static_cast<uint32_t>(number), divisor);
}

IXSI_INLINE int warp_max(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(~0U, value);
#else
  IXSI_EACH (step, 5) value = max(value, __shfl_xor_sync(~0U, value, 1 << step));
  return value;
#endif
}

// Every kernel calls this before it touches memory. It may have been started while the one before it in the
// stream was still draining, and it lets the next one start in the same way.
IXSI_INLINE void follow_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

} // namespace ixsi
