// How a formula reads its operands. A Cursor is a position in the loops, and reads what a row shares.
// Columns are some lanes of a row, and read the rest.
//
// A generated formula calls `fetch` in one phase and `settle` in the next. Only `settle` touches what was
// loaded, so a schedule can start the loads of several cursors before it waits for any.
#pragma once

#include "core/sort.h"
#include "cuda/device/order.cuh"
#include "cuda/device/packed.cuh"

namespace ixsi {

template <class Element>
struct Single : Lanes<Element, 1> {
  __device__ operator Element() const { return (*this)[0]; }
};

template <int Operands, class Load = Cached>
struct Cursor {
  const ixsi_operand *operand;
  ixsi_address at[Operands];
  bool live;

  __device__ void start(const ixsi_operand *operands) {
    operand = operands;
    live = true;
    IXSI_EACH (k, Operands) at[k] = operand[k].base;
  }

  template <class Steps>
  __device__ void move(int loop, Steps steps) {
    IXSI_EACH (k, Operands) at[k] += static_cast<uint64_t>(operand[k].stride[loop]) * steps;
  }

  // For strides that fit in 32 bits, which takes a third of the instructions.
  __device__ void move_near(int loop, int32_t steps) {
    IXSI_EACH (k, Operands) at[k] = multiply_add(static_cast<int32_t>(operand[k].stride[loop]), steps, at[k]);
  }

  template <class Steps>
  __device__ void move_terms(Steps steps) {
    IXSI_EACH (k, Operands) at[k] += static_cast<uint64_t>(operand[k].term_stride) * steps;
  }

  __device__ void move_terms_near(int32_t steps) {
    IXSI_EACH (k, Operands) at[k] = multiply_add(static_cast<int32_t>(operand[k].term_stride), steps, at[k]);
  }

  // Moves to a row-major position along the loops from `first` up to `end`.
  template <class Number>
  __device__ void locate(const Frame &frame, int first, int end, Number position) {
#pragma unroll 1
    for (int loop = first; loop < end - 1; loop++) {
      const Number outer = divide(position, frame.extent[loop], frame.divisor[loop]);
      move(loop, position - outer * static_cast<Number>(frame.extent[loop]));
      position = outer;
    }
    if (first < end) move(end - 1, position);
  }

  template <class Element>
  __device__ void fetch(Single<Element> &into, int k, bool wanted, int64_t offset) const {
    into.clear();
    load_if<sizeof(Element)>(Load{}, live & wanted, at[k] + offset, into.word);
  }

  template <class Element>
  __device__ void settle(Single<Element> &, int) const {}

  template <template <int> class Decoder>
  __device__ void fetch(Unpacked<Decoder, 1, 1> &into, int k, bool wanted, int64_t offset) const {
    into.fetch(0, Load{}, live & wanted, &operand[k], at[k] + offset);
  }

  template <template <int> class Decoder>
  __device__ void settle(Unpacked<Decoder, 1, 1> &value, int) const {
    value.decode();
  }

  __device__ void fetch(Id &into, int k, bool wanted, int64_t offset) const {
    into.start<Load>(live & wanted, at[k] + offset, operand[k].dtype);
  }

  __device__ void settle(Id &id, int k) const {
    id.settle(operand[k].dtype);
  }
};

enum class Kind { map, rows, segments }; // Of a formula in a loop.

// The local temporaries of a loop may be in shared memory.
template <class Formula, class Usual = Cached>
using LoadOf = typename Choose<Formula::local_operands != 0, Anywhere, Usual>::type;
template <class Formula>
using CursorOf = Cursor<Formula::operands, LoadOf<Formula>>;

// Moves each cursor to a position along the loops from `loop` up to `end`.
template <class Cursor, int Cursors>
IXSI_INLINE void locate(const Frame &frame, int loop, int end, uint32_t (&position)[Cursors],
                        Cursor (&cursor)[Cursors]) {
#pragma unroll 1
  for (; loop < end - 1; loop++) {
    IXSI_EACH (u, Cursors) {
      const uint32_t outer = divide(position[u], frame.divisor[loop]);
      cursor[u].move_near(loop, static_cast<int32_t>(position[u] - outer * frame.divisor[loop].by));
      position[u] = outer;
    }
  }
  IXSI_EACH (u, Cursors) cursor[u].move_near(loop, static_cast<int32_t>(position[u]));
}

enum class Layout {
  aligned,   // Lanes are adjacent and aligned as a whole, unless there is only one.
  broadcast, // The same, or else all one element.
  strided,   // The same, or else any distance apart.
  striped,   // Any stride and alignment. Lanes are far apart, so that those of neighbouring threads are
             // adjacent.
  words,     // The same in four chunks, each of which is aligned as a whole.
  near,      // Like broadcast, with a stride and a column that fit in 32 bits.
  anywhere   // One lane, or striped ones, maybe in shared memory.
};

// An axis as a value.
template <int Chunk>
struct Counter {
  int64_t first, stride, step; // The step is from chunk to chunk.
  __device__ int64_t operator[](int v) const { return first + v / Chunk * step + v % Chunk * stride; }
};

// Elements narrower than a register arrive in one each, and are packed when they settle.
template <class Element, int Count>
struct Scattered : Lanes<Element, Count> {
  Lanes<Element, 1> each[Count];
};

// A load to a register must wait for an earlier one, even if it is skipped. So one element has its own.
template <class Element, int Count>
struct Repeatable : Lanes<Element, Count> {
  Lanes<Element, 1> one;
};

template <class Element, int Count, int Chunk>
struct Apart {
  static constexpr int size = sizeof(Element);
  Lanes<Element, Chunk> each[Count / Chunk];
  __device__ Element operator[](int v) const { return each[v / Chunk][v % Chunk]; }
};

// If `Near`, strides along the row and the columns fit in 32 bits.
template <int Count, Layout How, bool Near = How == Layout::near>
struct Columns {
  static constexpr int count = Count;
  static constexpr bool is_striped =
      How == Layout::striped || How == Layout::words || (How == Layout::anywhere && Count > 1);
  static constexpr bool broadcasts = (How == Layout::broadcast || How == Layout::near) && Count > 1;
  static constexpr int chunk = How == Layout::words ? Count / 4 : is_striped ? 1 : Count; // Adjacent lanes.
  static constexpr int chunks = Count / chunk;
  // A mask can save whole vectors, at the price of waiting for it.
  static constexpr int mask_phase = How == Layout::broadcast && Count > 1;

  template <class Element>
  using Packed = typename Choose<
      How == Layout::strided && sizeof(Element) < 4, Scattered<Element, Count>,
      typename Choose<broadcasts, Repeatable<Element, Count>, Lanes<Element, Count>>::type>::type;
  template <class Element>
  using Vector = typename Choose<is_striped, Apart<Element, Count, chunk>, Packed<Element>>::type;
  using Axis = Counter<chunk>;

  using Column = typename Choose<Near, int32_t, int64_t>::type;

  const ixsi_operand *operand;
  Column first = 0; // Counted from where the row was worked out.
  Column step = 1;  // If striped: columns from chunk to chunk, and how many chunks are in the row.
  int present = chunks;

  // Stripes the lanes over a row, from its column `start` on.
  __device__ void stripe(Column start, Column width) {
    step = (width + Count - 1) / Count * chunk;
    present = 0;
    IXSI_EACH (c, chunks) present += start + c * step < width;
  }

  __device__ ixsi_address address(int k, ixsi_address row, int c = 0) const {
    const Column column = first + c * step;
    if (!Near) return row + static_cast<uint64_t>(operand[k].stride[0]) * column;
    return multiply_add(static_cast<int32_t>(operand[k].stride[0]), static_cast<int32_t>(column), row);
  }

  __device__ ixsi_address next_chunk(int k, ixsi_address at) const {
    if (!Near) return at + static_cast<uint64_t>(operand[k].stride[0]) * step;
    return multiply_add(static_cast<int32_t>(operand[k].stride[0]), static_cast<int32_t>(step), at);
  }

  __device__ Axis counter(int k, ixsi_address row) const {
    return {static_cast<int64_t>(address(k, row)), operand[k].stride[0], operand[k].stride[0] * step};
  }

  template <class Test>
  __device__ bool any(const Test &test) const {
    bool result = !mask_phase;
    IXSI_EACH (v, Count * mask_phase) result |= test(v);
    return result;
  }

  __device__ bool is_vector(int k) const {
    return Count == 1 || How == Layout::aligned || operand[k].is_vector;
  }

  template <class Element, class Hint>
  __device__ void fetch(Apart<Element, Count, chunk> &into, int k, bool wanted, ixsi_address row,
                        Hint) const {
    using Load = typename Choose<How == Layout::anywhere, Anywhere, Cached>::type;
    ixsi_address from = address(k, row);
    IXSI_EACH (c, chunks) {
      // Where addresses are cheap, a chunk past the row's end reads the last one again, and needs no test.
      if (Near) from = address(k, row, min(c, present - 1));
      into.each[c].clear();
      load_if<sizeof(Element) * chunk>(Load{}, wanted & (Near || c < present), from, into.each[c].word);
      from = next_chunk(k, from);
    }
  }

  // Threads share the bytes of a block, so those are always cached. The host never lets such lanes broadcast.
  template <template <int> class Decoder, class Hint>
  __device__ void fetch(Unpacked<Decoder, Count, chunk> &into, int k, bool wanted, ixsi_address row,
                        Hint) const {
    IXSI_EACH (c, chunks)
      into.fetch(c, Cached{}, wanted & (!is_striped || c < present), &operand[k], address(k, row, c));
  }

  template <template <int> class Decoder>
  __device__ void settle(Unpacked<Decoder, Count, chunk> &values, int) const {
    values.decode();
  }

  template <class Vector, class Hint>
  __device__ void fetch(Vector &into, int k, bool wanted, ixsi_address row, Hint) const {
    // Single elements share their sectors with other cursors, even if no byte is read twice.
    using Load = typename Choose<How == Layout::anywhere, Anywhere,
                                 typename Choose<(Count > 1), Hint, Cached>::type>::type;
    const ixsi_address from = address(k, row);
    into.clear();
    load_if<Vector::bytes>(Load{}, wanted & is_vector(k), from, into.word);
    if constexpr (broadcasts) {
      into.one.clear();
      load_if<Vector::size>(Load{}, wanted & !is_vector(k), from, into.one.word);
    } else if constexpr (How == Layout::strided) {
      IXSI_EACH (v, Count) {
        uint32_t *lane = into.word + v * Vector::size / 4;
        if constexpr (Vector::size < 4) into.each[v].clear(), lane = into.each[v].word;
        load_if<Vector::size>(Load{}, wanted & !is_vector(k), from + v * operand[k].stride[0], lane);
      }
    }
  }

  template <class Vector>
  __device__ void settle(Vector &lanes, int k) const {
    if constexpr (broadcasts) lanes.join(lanes.one);
    if (is_vector(k)) return;
    if constexpr (How == Layout::strided && Vector::size < 4)
      IXSI_EACH (v, Count) lanes.set(v, lanes.each[v][0]);
  }

  // Evaluates what a formula stores, and stores it. `to` is the first lane, but for the target's indices.
  template <bool MayBeShared = false, class Body>
  __device__ void store(const Frame *frame, const Body &body, ixsi_address to) const {
    using Hint = typename Choose<MayBeShared, Anywhere, Once>::type;
    using Element = decltype(body.value(frame, 0));
    to += body.offset();
    IXSI_EACH (c, chunks) {
      Lanes<Element, chunk> result;
      const bool is_wanted = body.is_wanted() & (!is_striped || c < present);
      bool is_whole = true;
      IXSI_EACH (v, chunk) {
        if constexpr (Body::has_pairs && chunk > 1) {
          if (v % 2 == 0) result.word[v / 2] = body.pair(frame, c * chunk + v);
        } else {
          result.set(v, body.value(frame, c * chunk + v));
        }
        is_whole &= body.writes(frame, c * chunk + v);
      }
      store_if<result.bytes>(Hint{}, is_wanted & is_whole, to, result.word);
      if (chunk > 1 && is_wanted && !is_whole) {
        IXSI_EACH (v, chunk) {
          Lanes<Element, 1> one;
          one.set(0, result[v]);
          store_if<result.size>(Hint{}, body.writes(frame, c * chunk + v), to + v * result.size, one.word);
        }
      }
      to = next_chunk(0, to);
    }
  }
};

// Each word of a row that threads pass to each other costs as much as one that they load. So an address
// shares its upper half with tests. That half has a sign, since a row may be counted from before the start of
// memory.
IXSI_INLINE ixsi_address join_halves(uint32_t low, int32_t high) {
  ixsi_address address;
  asm("mov.b64 %0, {%1, %2};" : "=l"(address) : "r"(low), "r"(high));
  return address;
}

// Hidden from the compiler, which would shift the bit down before it tests it. Bit 5 is always clear. With it
// in the mask, the assembler cannot unpack several tests at once (R2P): short of predicate registers, that of
// CUDA 13.0 then gives one row's test to others.
IXSI_INLINE bool has_bit(int32_t word, int bit) {
  asm("and.b32 %0, %0, %1;" : "+r"(word) : "r"(1 << bit | 1 << 5));
  return word != 0;
}

// Reads rows that other threads have left in shared memory. Left alone, the compiler reads field by field.
template <class Row>
IXSI_INLINE Row from_shared(const Row *shared) {
  const uint32_t from = static_cast<uint32_t>(__cvta_generic_to_shared(shared));
  uint32_t words[sizeof(Row) / 4];
  IXSI_EACH (w, int{sizeof(Row) / 8}) {
    uint32_t *word = words + 2 * w;
    if constexpr (sizeof(Row) % 16) {
      asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];"
                   : "=r"(word[0]), "=r"(word[1])
                   : "r"(from + 8 * w)
                   : "memory");
    } else if (w % 2 == 0) {
      asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(word[0]), "=r"(word[1]), "=r"(word[2]), "=r"(word[3])
                   : "r"(from + 8 * w)
                   : "memory");
    }
  }
  Row row;
  memcpy(&row, words, sizeof row);
  return row;
}

// The same within a warp, in registers.
template <class Value>
IXSI_INLINE Value shuffle(const Value &own, int warp_thread) {
  uint32_t word[sizeof(Value) / 4];
  memcpy(word, &own, sizeof own);
  IXSI_EACH (w, int{sizeof(Value) / 4}) word[w] = __shfl_sync(~0U, word[w], warp_thread);
  Value value;
  memcpy(&value, word, sizeof value);
  return value;
}

constexpr int lane_phases = 3;

// Each runs the phases of several cursors side by side.
template <class Body, class Cursor, int Cursors>
IXSI_INLINE void load_rows(const Frame *frame, Body (&body)[Cursors], const Cursor (&cursor)[Cursors]) {
  IXSI_EACH (phase, Body::phases)
    IXSI_EACH (u, Cursors) body[u].load_row(phase, frame, cursor[u]);
}

template <class Body, class Columns, int Cursors>
IXSI_INLINE void load_lanes(const Frame *frame, Body (&body)[Cursors], const Columns &columns) {
  IXSI_EACH (phase, lane_phases)
    IXSI_EACH (u, Cursors) body[u].load_lanes(phase, frame, columns);
}

// For a thread that works out its own rows.
template <class Body, class Cursor, int Cursors, class Columns>
IXSI_INLINE void load_all(const Frame *frame, Body (&body)[Cursors], const Cursor (&cursor)[Cursors],
                          const Columns &columns) {
  load_rows(frame, body, cursor);
  load_lanes(frame, body, columns);
}

using OneColumn = Columns<1, Layout::aligned>;

} // namespace ixsi
