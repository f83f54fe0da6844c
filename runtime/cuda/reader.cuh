// How a formula reads its operands at one place in the loops.
//
// A generated formula calls `fetch` in one phase and `settle` in the next. Only `settle` touches what was
// loaded, so a schedule can start the loads of several places before it waits for any.
#pragma once

#include "../elementary.h"
#include "../sort.h"
#include "lanes.cuh"

namespace ixsi {

enum class Layout {
  aligned,   // Lanes are adjacent, and aligned as a whole.
  broadcast, // The same, or else all one element.
  ragged     // Adjacent or one element, at any alignment; only the lanes from `first` to `last` exist.
};

// Read once for all lanes.
template <class Element>
struct Single : Lanes<Element, 1> {
  __device__ operator Element() const { return (*this)[0]; }
};

// The same, for an integer whose dtype is known only at run time.
struct Id : Lanes<uint64_t, 1> {
  __device__ operator int64_t() const { return static_cast<int64_t>((*this)[0]); }
};

// The two aligned vectors that hold 16 unaligned bytes.
template <class Element, int Count>
struct Straddle : Lanes<Element, Count> {
  uint32_t upper[4] = {}, skew = 0;
};

// An axis as a value.
struct Counter {
  int64_t first, step;
  __device__ int64_t operator[](int v) const { return first + v * step; }
  __device__ operator int64_t() const { return first; }
};

// std::conditional, without the cost of its header in every kernel file.
template <bool Test, class Then, class Otherwise>
struct Choose {
  using type = Then;
};

template <class Then, class Otherwise>
struct Choose<false, Then, Otherwise> {
  using type = Otherwise;
};

template <int Operands, int Count, Layout How>
struct Reader {
  static constexpr int operands = Operands, lanes = Count;

  template <class Element>
  using Row = typename Choose<How == Layout::ragged && sizeof(Element) * Count == 16,
                              Straddle<Element, Count>, Lanes<Element, Count>>::type;

  const ixsi_operand *operand;
  ixsi_address at[Operands];
  bool live;
  int first, last;

  __device__ void start(const ixsi_operand *operands_) {
    operand = operands_;
    IXSI_EACH (k, Operands) at[k] = operand[k].base;
  }

  template <class Steps>
  __device__ void move(int loop, Steps steps) {
    IXSI_EACH (k, Operands) at[k] += static_cast<uint64_t>(operand[k].stride[loop]) * steps;
  }

  template <class Steps>
  __device__ void move_terms(Steps steps) {
    IXSI_EACH (k, Operands) at[k] += static_cast<uint64_t>(operand[k].term_stride) * steps;
  }

  // Moves to a row-major position along the loops from `first` up to `end`.
  __device__ void locate(const ixsi_frame &frame, int first, int end, int64_t position) {
#pragma unroll 1
    for (int loop = first; loop < end - 1; loop++) {
      const int64_t outer = divide(position, frame.extent[loop], frame.divisor[loop]);
      move(loop, position - outer * frame.extent[loop]);
      position = outer;
    }
    move(end - 1, position);
  }

  __device__ Counter counter(int k) const {
    return {static_cast<int64_t>(at[k]), operand[k].stride[0]};
  }

  template <class Element>
  __device__ void fetch(Single<Element> &into, int k, bool wanted, int64_t offset) const {
    load_if<sizeof(Element)>(live && wanted, at[k] + offset, into.word);
  }

  template <class Element>
  __device__ void settle(Single<Element> &, int) const {}

  __device__ void fetch(Id &into, int k, bool wanted, int64_t offset) const {
    load_if<4>(live && wanted, at[k] + offset, into.word);
    load_if<4>(live && wanted && operand[k].dtype == IXS_I64, at[k] + offset + 4, into.word + 1);
  }

  __device__ void settle(Id &id, int k) const {
    if (operand[k].dtype == IXS_I32) id.word[1] = static_cast<int32_t>(id.word[0]) >> 31;
  }

  template <class Element>
  __device__ void fetch(Lanes<Element, Count> &into, int k, bool wanted, int64_t offset) const {
    constexpr int bytes = sizeof(Element) * Count;
    if constexpr (How == Layout::ragged) {
      fetch_each(into, k, live && wanted, at[k] + offset);
    } else {
      const bool is_one = How == Layout::broadcast && Count > 1 && !operand[k].stride[0];
      load_if<bytes>(live && wanted && !is_one, at[k] + offset, into.word);
      if (How == Layout::broadcast && Count > 1) {
        load_if<sizeof(Element)>(live && wanted && is_one, at[k] + offset, into.word);
      }
    }
  }

  template <class Element>
  __device__ void settle(Lanes<Element, Count> &row, int k) const {
    if (How == Layout::broadcast && Count > 1 && !operand[k].stride[0]) row.splat();
  }

  template <class Element>
  __device__ void fetch(Straddle<Element, Count> &into, int k, bool wanted, int64_t offset) const {
    const ixsi_address from = at[k] + offset, lower = from & ~ixsi_address{15};
    const uint32_t skew = from & 15;
    const bool needs_lower =
        skew + first * sizeof(Element)<16, needs_upper = skew + last * sizeof(Element)> 16;
    // At the very ends of a view, an aligned vector would hold bytes that are not ours to read.
    const bool is_inside = operand[k].stride[0] && lower + (needs_lower ? 0 : 16) >= operand[k].low &&
                           lower + (needs_upper ? 32 : 16) <= operand[k].high;
    if (live && wanted && !is_inside) fetch_each(into, k, true, from);
    load_if<16>(live && wanted && is_inside && needs_lower, lower, into.word);
    load_if<16>(live && wanted && is_inside && needs_upper, lower + 16, into.upper);
    into.skew = is_inside ? skew : 0;
  }

  template <class Element>
  __device__ void settle(Straddle<Element, Count> &row, int) const {
    uint32_t all[8];
    IXSI_EACH (w, 8) all[w] = w < 4 ? row.word[w] : row.upper[w - 4];
    IXSI_EACH (w, 6) all[w] = row.skew & 8 ? all[w + 2] : all[w];
    if (sizeof(Element) < 8)
      IXSI_EACH (w, 5) all[w] = row.skew & 4 ? all[w + 1] : all[w];
    IXSI_EACH (w, 4)
      row.word[w] = sizeof(Element) < 4 ? __funnelshift_r(all[w], all[w + 1], row.skew * 8) : all[w];
  }

  template <class Element>
  __device__ void fetch_each(Lanes<Element, Count> &into, int k, bool wanted, ixsi_address from) const {
    Lanes<Element, 1> each[Count];
    const uint32_t step = static_cast<uint32_t>(operand[k].stride[0]);
    IXSI_EACH (v, Count)
      load_if<sizeof(Element)>(wanted && v >= first && v < last, from + v * step, each[v].word);
    IXSI_EACH (v, Count) into.set(v, each[v][0]);
  }
};

// Runs the phases of several places side by side.
template <class Body, class Reader, int Places>
IXSI_INLINE void load_all(const ixsi_frame *frame, Body (&body)[Places], const Reader (&reader)[Places]) {
  IXSI_EACH (phase, Body::phases)
    IXSI_EACH (u, Places) body[u].load(phase, frame, reader[u]);
}

// Evaluates what a formula stores. Gives a bit for each lane that is to be written.
template <class Body, class Element, int Count>
IXSI_INLINE uint32_t evaluate(const ixsi_frame *frame, const Body &body, Lanes<Element, Count> &result) {
  uint32_t writes = 0;
  IXSI_EACH (v, Count) {
    result.set(v, body.value(frame, v));
    writes |= static_cast<uint32_t>(body.writes(frame, v)) << v;
  }
  return writes;
}

} // namespace ixsi
