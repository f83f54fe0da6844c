// A thread's position in a launch, and the order of launches in a stream.
#pragma once

#include "cuda/parameters.h"

#define IXSI_EACH(v, count) _Pragma("unroll") for (int v = 0; (v) < (count); (v)++)

// Comes between loads and a statement that uses them. It is a loop of one turn, which the assembler cannot
// see through. Else it would save registers by holding some loads back until others have arrived.
#define IXSI_AFTER_LOADS _Pragma("unroll 1") for (uint32_t turns = gridDim.y; turns; turns--)

// For large parts that are the same for every formula, and that run once or seldom. A file compiles them
// once.
#define IXSI_CALLED static __device__ __noinline__

namespace ixsi {

// For __launch_bounds__, which warns of more blocks than the arch's multiprocessors can hold.
constexpr int resident_blocks([[maybe_unused]] int threads, int wanted) {
#if !defined(__CUDA_ARCH__)
  const int most = wanted;
#elif __CUDA_ARCH__ == 800 || (__CUDA_ARCH__ >= 900 && __CUDA_ARCH__ < 1100)
  const int most = 2048 / threads < 32 ? 2048 / threads : 32;
#else
  const int room = __CUDA_ARCH__ < 800 ? 1024 : 1536, most = room / threads < 16 ? room / threads : 16;
#endif
  return wanted < most ? wanted : most;
}

struct Frame : ixsi_grid, ixsi_frame {};
static_assert(sizeof(Frame) == sizeof(ixsi_grid) + sizeof(ixsi_frame), "the host sends one after the other");

// A kernel declares only as many operands as it uses, so only those are sent.
template <int Operands>
struct Launch {
  Frame frame;
  ixsi_operand operand[Operands];
};

IXSI_INLINE uint32_t divide(uint32_t number, const ixsi_divisor &divisor) {
  return (__umulhi(number, divisor.magic) + number) >> divisor.shift;
}

// A number of 32 bits is the caller's promise that both are below 2^31.
template <class Number>
IXSI_INLINE Number divide(Number number, int64_t by, const ixsi_divisor &divisor) {
  if (sizeof(Number) > 4 && (number | by) >> 31) return number / static_cast<Number>(by);
  return divide(static_cast<uint32_t>(number), divisor);
}

// Spelled in halves, this becomes one instruction. The assembler makes three of mad.wide.
IXSI_INLINE ixsi_address multiply_add(int32_t a, int32_t b, ixsi_address sum) {
  asm("{ .reg .b32 low, high; mov.b64 {low, high}, %0; mad.lo.cc.s32 low, %1, %2, low;"
      "  madc.hi.s32 high, %1, %2, high; mov.b64 %0, {low, high}; }"
      : "+l"(sum)
      : "r"(a), "r"(b));
  return sum;
}

IXSI_INLINE int warp_max(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(~0U, value);
#else
  IXSI_EACH (step, 5) value = max(value, __shfl_xor_sync(~0U, value, 1 << step));
  return value;
#endif
}

IXSI_INLINE int warp_sum(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(~0U, value);
#else
  IXSI_EACH (step, 5) value += __shfl_xor_sync(~0U, value, 1 << step);
  return value;
#endif
}

IXSI_INLINE unsigned warp_or(unsigned bits) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(~0U, bits);
#else
  IXSI_EACH (step, 5) bits |= __shfl_xor_sync(~0U, bits, 1 << step);
  return bits;
#endif
}

// For a whole warp: the first of `count` positions that is not before a goal. Each step cuts in 32.
template <class Test>
IXSI_INLINE int64_t warp_search(int64_t count, const Test &is_before) {
  int64_t low = 0;
  for (int64_t high = count; low < high;) {
    const int64_t step = (high - low + 31) / 32, probe = low + step * (threadIdx.x % 32 + 1) - 1;
    low += step * __popc(__ballot_sync(~0U, probe < high && is_before(probe)));
    high = min(high, low + step - 1);
  }
  return low;
}

// The threads of the warp in whose numbers the one bit of `mask` is as in this thread's.
IXSI_INLINE unsigned threads_alike(uint32_t number, uint32_t mask) {
  unsigned votes;
  asm volatile("{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0;"
               "  vote.sync.ballot.b32 %0, p, 0xffffffff; @!p not.b32 %0, %0; }"
               : "=r"(votes)
               : "r"(number), "r"(mask));
  return votes;
}

// Over this thread and every `step`th before it. The step is a power of two.
template <class Number>
IXSI_INLINE Number warp_running_sum(Number value, int step = 1) {
  for (int distance = step; distance < 32; distance *= 2) {
    const Number earlier = __shfl_up_sync(~0U, value, distance);
    value += threadIdx.x % 32 >= distance ? earlier : 0;
  }
  return value;
}

// Hides that it is blockIdx.x, so that what follows from it is worked out anew, not kept in registers.
IXSI_INLINE uint32_t block_again() {
  uint32_t block;
  asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(block));
  return block;
}

// Every kernel calls this before it touches memory that the one before it might write. It may have been
// started while the one before it in the stream was still draining, and it lets the next one start in the
// same way.
IXSI_INLINE void follow_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// The whole grid calls this.
IXSI_INLINE void zero_vectors(ixsi_address first, int64_t count) {
  const int64_t threads = int64_t{gridDim.x} * blockDim.x;
#pragma unroll 1
  for (int64_t at = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; at < count; at += threads)
    reinterpret_cast<uint4 *>(first)[at] = uint4{};
}

} // namespace ixsi
