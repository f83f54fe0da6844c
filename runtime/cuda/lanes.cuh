// Up to 16 bytes of elements in registers, and their loads and stores.
//
// Loads are predicated, not branched around, so that a thread can have many in flight.
#pragma once

#include "grid.cuh"

namespace ixsi {

#define IXSI_IF(operand, instruction) "{ .reg .pred p; setp.ne.u32 p, " operand ", 0; @p " instruction "; }"

template <int Bytes>
IXSI_INLINE void load_if(bool wanted, ixsi_address from, uint32_t *word) {
  const uint32_t on = wanted;
  if constexpr (Bytes == 16) {
    asm volatile(IXSI_IF("%5", "ld.global.v4.u32 {%0, %1, %2, %3}, [%4]")
                 : "+r"(word[0]), "+r"(word[1]), "+r"(word[2]), "+r"(word[3])
                 : "l"(from), "r"(on));
  } else if constexpr (Bytes == 8) {
    asm volatile(IXSI_IF("%3", "ld.global.v2.u32 {%0, %1}, [%2]")
                 : "+r"(word[0]), "+r"(word[1])
                 : "l"(from), "r"(on));
  } else if constexpr (Bytes == 4) {
    asm volatile(IXSI_IF("%2", "ld.global.u32 %0, [%1]") : "+r"(word[0]) : "l"(from), "r"(on));
  } else if constexpr (Bytes == 2) {
    asm volatile(IXSI_IF("%2", "ld.global.u16 %0, [%1]") : "+r"(word[0]) : "l"(from), "r"(on));
  } else {
    asm volatile(IXSI_IF("%2", "ld.global.u8 %0, [%1]") : "+r"(word[0]) : "l"(from), "r"(on));
  }
}

template <int Bytes>
IXSI_INLINE void store(ixsi_address to, const uint32_t *word) {
  if constexpr (Bytes == 16) {
    asm volatile("st.global.v4.u32 [%4], {%0, %1, %2, %3};" ::"r"(word[0]), "r"(word[1]), "r"(word[2]),
                 "r"(word[3]), "l"(to));
  } else if constexpr (Bytes == 8) {
    asm volatile("st.global.v2.u32 [%2], {%0, %1};" ::"r"(word[0]), "r"(word[1]), "l"(to));
  } else if constexpr (Bytes == 4) {
    asm volatile("st.global.u32 [%1], %0;" ::"r"(word[0]), "l"(to));
  } else if constexpr (Bytes == 2) {
    asm volatile("st.global.u16 [%1], %0;" ::"r"(word[0]), "l"(to));
  } else {
    asm volatile("st.global.u8 [%1], %0;" ::"r"(word[0]), "l"(to));
  }
}

template <class Element, int Count>
struct Lanes {
  static constexpr int size = sizeof(Element), bytes = size * Count, words = (bytes + 3) / 4;
  uint32_t word[words] = {};

  __device__ Element operator[](int v) const {
    if constexpr (size == 8) {
      return word[2 * v] | static_cast<uint64_t>(word[2 * v + 1]) << 32;
    } else {
      return static_cast<Element>(word[v * size / 4] >> (v * size % 4 * 8));
    }
  }

  // The lane must still be 0.
  __device__ void set(int v, Element element) {
    if constexpr (size == 8) {
      word[2 * v] = static_cast<uint32_t>(element);
      word[2 * v + 1] = static_cast<uint32_t>(element >> 32);
    } else {
      word[v * size / 4] |= static_cast<uint32_t>(element) << (v * size % 4 * 8);
    }
  }

  // Copies lane 0 to the others, which must still be 0.
  __device__ void splat() {
    if constexpr (size < 4) word[0] *= size == 1 ? 0x01010101U : 0x00010001U;
    IXSI_EACH (w, words) word[w] = word[size == 8 ? w % 2 : 0];
  }

  // Takes the lanes from `first` on from `other`.
  __device__ void splice(const Lanes &other, int first) {
    IXSI_EACH (w, words) {
      const uint32_t theirs = __funnelshift_lc(0, ~0U, max(first * size * 8 - 32 * w, 0));
      word[w] = (word[w] & ~theirs) | (other.word[w] & theirs);
    }
  }

  // `writes` has a bit for each lane.
  __device__ void store_to(ixsi_address to, uint32_t writes) const {
    if (writes == (1U << Count) - 1) {
      store<bytes>(to, word);
    } else if (Count > 1 && writes) {
      IXSI_EACH (v, Count) {
        Lanes<Element, 1> one;
        one.set(0, (*this)[v]);
        if (writes >> v & 1) store<size>(to + v * size, one.word);
      }
    }
  }
};

} // namespace ixsi
