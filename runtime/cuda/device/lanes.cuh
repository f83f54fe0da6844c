// Up to 16 bytes of elements in registers, and their loads and stores.
//
// Loads are predicated, not branched around, so that a thread can have many in flight.
#pragma once

#include "cuda/device/grid.cuh"

namespace ixsi {

// std::conditional, without the cost of its header in every kernel file.
template <bool Test, class Then, class Otherwise>
struct Choose {
  using type = Then;
};

template <class Then, class Otherwise>
struct Choose<false, Then, Otherwise> {
  using type = Otherwise;
};

// Kinds of load. What is read only once should not push anything out of the caches.
struct Cached {
  static constexpr bool is_ahead = false;
};
struct Once : Cached {};
struct WholeLines : Cached {}; // Other loads will soon want the rest of the line, so L2 fetches all of it.
struct Anywhere : Cached {};   // The address may be in shared memory.
struct Ahead {                 // Not read, but only brought into L2.
  static constexpr bool is_ahead = true;
};

#define IXSI_IF(operand, instruction) "{ .reg .pred p; setp.ne.u32 p, " operand ", 0; @p " instruction "; }"

#define IXSI_DEFINE_LOAD(Kind, ld)                                                                           \
  template <int Bytes>                                                                                       \
  IXSI_INLINE void load_if(Kind, bool wanted, ixsi_address from, uint32_t *word) {                           \
    const uint32_t on = wanted;                                                                              \
    if constexpr (Bytes == 16) {                                                                             \
      asm volatile(IXSI_IF("%5", ld ".v4.u32 {%0, %1, %2, %3}, [%4]")                                        \
                   : "+r"(word[0]), "+r"(word[1]), "+r"(word[2]), "+r"(word[3])                              \
                   : "l"(from), "r"(on));                                                                    \
    } else if constexpr (Bytes == 8) {                                                                       \
      asm volatile(IXSI_IF("%3", ld ".v2.u32 {%0, %1}, [%2]")                                                \
                   : "+r"(word[0]), "+r"(word[1])                                                            \
                   : "l"(from), "r"(on));                                                                    \
    } else if constexpr (Bytes == 4) {                                                                       \
      asm volatile(IXSI_IF("%2", ld ".u32 %0, [%1]") : "+r"(word[0]) : "l"(from), "r"(on));                  \
    } else if constexpr (Bytes == 2) {                                                                       \
      asm volatile(IXSI_IF("%2", ld ".u16 %0, [%1]") : "+r"(word[0]) : "l"(from), "r"(on));                  \
    } else {                                                                                                 \
      asm volatile(IXSI_IF("%2", ld ".u8 %0, [%1]") : "+r"(word[0]) : "l"(from), "r"(on));                   \
    }                                                                                                        \
  }
IXSI_DEFINE_LOAD(Cached, "ld.global")
IXSI_DEFINE_LOAD(Once, "ld.global.L1::no_allocate")
IXSI_DEFINE_LOAD(Anywhere, "ld")
#if __CUDA_ARCH__ >= 750
IXSI_DEFINE_LOAD(WholeLines, "ld.global.L2::128B")
#endif

IXSI_INLINE void prefetch_if(bool wanted, ixsi_address from) {
  asm volatile(IXSI_IF("%1", "prefetch.global.L2 [%0]") : : "l"(from), "r"(uint32_t{wanted}));
}

template <int Bytes>
IXSI_INLINE void load_if(Ahead, bool wanted, ixsi_address from, uint32_t *) {
  prefetch_if(wanted, from);
}

#define IXSI_DEFINE_STORE(Kind, st)                                                                          \
  template <int Bytes>                                                                                       \
  IXSI_INLINE void store_if(Kind, bool wanted, ixsi_address to, const uint32_t *word) {                      \
    const uint32_t on = wanted;                                                                              \
    if constexpr (Bytes == 16) {                                                                             \
      asm volatile(IXSI_IF("%5", st ".v4.u32 [%4], {%0, %1, %2, %3}")                                        \
                   :                                                                                         \
                   : "r"(word[0]), "r"(word[1]), "r"(word[2]), "r"(word[3]), "l"(to), "r"(on));              \
    } else if constexpr (Bytes == 8) {                                                                       \
      asm volatile(IXSI_IF("%3", st ".v2.u32 [%2], {%0, %1}")                                                \
                   :                                                                                         \
                   : "r"(word[0]), "r"(word[1]), "l"(to), "r"(on));                                          \
    } else if constexpr (Bytes == 4) {                                                                       \
      asm volatile(IXSI_IF("%2", st ".u32 [%1], %0") : : "r"(word[0]), "l"(to), "r"(on));                    \
    } else if constexpr (Bytes == 2) {                                                                       \
      asm volatile(IXSI_IF("%2", st ".u16 [%1], %0") : : "r"(word[0]), "l"(to), "r"(on));                    \
    } else {                                                                                                 \
      asm volatile(IXSI_IF("%2", st ".u8 [%1], %0") : : "r"(word[0]), "l"(to), "r"(on));                     \
    }                                                                                                        \
  }
// Outputs leave the cache first, which keeps gathered rows in it.
IXSI_DEFINE_STORE(Once, "st.global.cs")
IXSI_DEFINE_STORE(Anywhere, "st")

template <int Bytes>
IXSI_INLINE void store_if(bool wanted, ixsi_address to, const uint32_t *word) {
  store_if<Bytes>(Once{}, wanted, to, word);
}

template <class Element, int Count>
struct Lanes {
  static constexpr int size = sizeof(Element), bytes = size * Count, words = (bytes + 3) / 4;
  uint32_t word[words];

  // Comes before a load. Without it, the old contents would tie the registers up from the kernel's start.
  __device__ void clear() {
    IXSI_EACH (w, words) word[w] = 0;
  }

  __device__ Element operator[](int v) const {
    if constexpr (size == 8) {
      return word[2 * v] | static_cast<uint64_t>(word[2 * v + 1]) << 32;
    } else {
      return static_cast<Element>(word[v * size / 4] >> (v * size % 4 * 8));
    }
  }

  // Lanes must be set in rising order.
  __device__ void set(int v, Element element) {
    if constexpr (size == 8) {
      word[2 * v] = static_cast<uint32_t>(element);
      word[2 * v + 1] = static_cast<uint32_t>(element >> 32);
    } else {
      const int shift = v * size % 4 * 8;
      word[v * size / 4] = (shift ? word[v * size / 4] : 0) | static_cast<uint32_t>(element) << shift;
    }
  }

  // Sets the bits of one element in all lanes.
  __device__ void join(const Lanes<Element, 1> &one) {
    constexpr uint32_t copies = size == 1 ? 0x01010101U : size == 2 ? 0x00010001U : 1;
    IXSI_EACH (w, words) word[w] |= one.word[size == 8 ? w % 2 : 0] * copies;
  }
};

// An integer whose dtype is known only at run time.
struct Id : Lanes<uint64_t, 1> {
  __device__ operator int64_t() const { return static_cast<int64_t>((*this)[0]); }

  template <class Load = Cached>
  __device__ void start(bool wanted, ixsi_address from, ixs_dtype dtype) {
    clear();
    load_if<4>(Load{}, wanted, from, word);
    if (!Load::is_ahead) load_if<4>(Load{}, wanted & (dtype == IXS_I64), from + 4, word + 1);
  }

  __device__ void settle(ixs_dtype dtype) {
    word[1] |= static_cast<int32_t>(word[0]) >> 31 & (dtype == IXS_I32 ? ~0U : 0);
  }
};

} // namespace ixsi
