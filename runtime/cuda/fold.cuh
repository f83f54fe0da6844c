// The state of a reduction for a few lanes, and the fold of one block of terms into it.
#pragma once

#include "reader.cuh"

namespace ixsi {

// The tag counts terms, or tells where the best one stood. A formula may need none, or one for all lanes.
enum class Tags { none, shared, each };

template <int Count>
struct TagArray {
  int64_t tags[Count];
  __device__ int64_t tag(int v) const { return tags[Count == 1 ? 0 : v]; }
  __device__ void set_tag(int v, int64_t value) { tags[Count == 1 ? 0 : v] = value; }
};

template <>
struct TagArray<0> {
  __device__ int64_t tag(int) const { return 0; }
  __device__ void set_tag(int, int64_t) {}
};

template <class Formula, int Count>
struct State : TagArray<Formula::tags == Tags::none     ? 0
                        : Formula::tags == Tags::shared ? 1
                                                        : Count> {
  typename Formula::Accumulator value[Count];

  __device__ void clear() {
    IXSI_EACH (v, Count) {
      value[v] = Formula::identity();
      this->set_tag(v, 0);
    }
  }

  __device__ void merge(const State &next) {
    const State old = *this;
    IXSI_EACH (v, Count) {
      value[v] = Formula::merge_value(old.value[v], old.tag(v), next.value[v], next.tag(v));
      this->set_tag(v, Formula::merge_tag(old.value[v], old.tag(v), next.value[v], next.tag(v)));
    }
  }

  template <class Term>
  static __device__ State of(const ixsi_frame *frame, const Term &term) {
    State state;
    IXSI_EACH (v, Count) {
      state.value[v] = term.value(frame, v);
      state.set_tag(v, term.tag(frame, v));
    }
    return state;
  }
};

template <class Formula, int Count>
using Cursor = Reader<Formula::operands, Count, Layout::aligned>;

// `Batch` terms are in flight at once; they are still folded one by one, in order.
template <class Formula, int Batch, int Count>
IXSI_INLINE State<Formula, Count> fold_block(const ixsi_frame *frame, Cursor<Formula, Count> cursor,
                                             int64_t first, int terms) {
  State<Formula, Count> state;
  state.clear();
  if (!Formula::was_sorted) cursor.move_terms(first);
#pragma unroll 1
  for (; terms > 0; terms -= Batch, first += Batch) {
    Cursor<Formula, Count> reader[Batch];
    typename Formula::template Term<Cursor<Formula, Count>> term[Batch];
    IXSI_EACH (u, Batch) {
      reader[u] = cursor;
      reader[u].live = u < terms;
      if (!Formula::was_sorted) cursor.move_terms(1U);
    }
    if (Formula::was_sorted) {
      uint32_t sorted[Batch] = {};
      IXSI_EACH (u, Batch) load_if<4>(u < terms, frame->groups.pairs + 8 * (first + u), &sorted[u]);
      IXSI_EACH (u, Batch) reader[u].move_terms(sorted[u]);
    }
    load_all(frame, term, reader);
    IXSI_EACH (u, Batch) {
      if (u < terms) state.merge(State<Formula, Count>::of(frame, term[u]));
    }
  }
  return state;
}

// Runs the rest of the formula's line on a finished reduction, and stores it.
template <class Formula, int Count>
IXSI_INLINE void finish(const ixsi_frame *frame, const Cursor<Formula, Count> &cursor,
                        const State<Formula, Count> &state, int64_t length) {
  using Place = Reader<Formula::operands, Count, Layout::broadcast>;
  Place reader[1] = {{cursor.operand, {}, true, 0, 0}};
  typename Formula::template Store<Place> body[1];
  IXSI_EACH (k, Formula::operands) reader[0].at[k] = cursor.at[k];
  IXSI_EACH (v, Count) {
    body[0].folded[v] = state.value[v];
    body[0].tally[v] = state.tag(v);
  }
  body[0].length = length;
  load_all(frame, body, reader);
  Lanes<typename Formula::Output, Count> result;
  const uint32_t writes = evaluate(frame, body[0], result);
  result.store_to(cursor.at[0], writes);
}

} // namespace ixsi
