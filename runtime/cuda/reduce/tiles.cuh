// A reduction of rows of a few elements by their ids, which reads ids and terms in one pass.
//
// A block takes a tile of consecutive terms, and does every leaf that starts in it. It marks where
// the ids change, and evaluates the terms into shared memory in any order. Then a thread folds each output.
// Groups with no terms are never seen, so the output must have been filled.
#pragma once

#include "cuda/reduce/partition.cuh"

namespace ixsi {

// A block looks at the ids of its tile, and of IXSI_LEAF terms on either side: its window.
template <int Window>
struct Heads {
  static constexpr int words = Window / 32;
  union { // A bit for each place of the window at which a group starts.
    uint32_t marks[words];
    uint16_t mark_halves[2 * words];
    uint8_t mark_bytes[4 * words];
  };
  uint16_t before[words];  // How many are set in earlier words.
  uint16_t places[Window]; // Those places, in order.
  int count;
  int outer[2]; // Where the groups start and end that reach out of the window.
};

// An id in 32 bits. It is no group's if the id is not.
IXSI_INLINE uint32_t key_of(uint32_t low, uint32_t high) {
  return high ? ~0U : low;
}

template <class Formula>
IXSI_INLINE uint32_t key_at(const ixsi_partition &groups, int position) {
  const bool exists = static_cast<uint32_t>(position) < static_cast<uint32_t>(groups.terms);
  const ixsi_address from = multiply_add(static_cast<int32_t>(groups.ids.stride), position, groups.ids.base);
  uint32_t low = ~0U, high = 0;
  load_if<4>(Cached{}, exists, from, &low);
  if (!Formula::was_sorted) load_if<4>(Cached{}, exists & (groups.ids.dtype == IXS_I64), from + 4, &high);
  return key_of(low, high);
}

// Each thread marks the ids in 64 bytes, where they take `Words` each. It gives whether they are out of
// order.
template <class Formula, int Threads, int Words, class Marks>
IXSI_INLINE bool mark_heads(const ixsi_partition &groups, int origin, int window, Marks *marks) {
  constexpr int count = 16 / Words;
  const ixsi_address base = Formula::was_sorted ? groups.pairs : groups.ids.base;
  const bool is_dense = groups.ids.stride == 4 * Words && base % 16 == 0;
  bool is_wrong = false;
#pragma unroll 1
  for (uint32_t own = threadIdx.x; own * count < window; own += Threads) {
    const int first = origin + static_cast<int>(own) * count;
    uint32_t bits = 0;
    bool keys_rise = false; // From 0 on, and as signed numbers. They are then the ids themselves.
    if (is_dense && first > 0 && first + count <= static_cast<int>(groups.terms)) {
      const ixsi_address from = multiply_add(4 * Words, first, base);
      uint32_t word[16] = {}, before[Words] = {};
      IXSI_EACH (v, 4) load_if<16>(Cached{}, true, from + 16 * v, word + 4 * v);
      load_if<4 * Words>(Cached{}, true, from - 4 * Words, before);
      const auto key = [](const uint32_t *id) {
        return Formula::was_sorted ? id[Words - 1] : key_of(id[0], Words > 1 ? id[Words - 1] : 0);
      };
      keys_rise = static_cast<int32_t>(key(before)) >= 0;
      IXSI_EACH (u, count) {
        const uint32_t next = key(word + Words * u), last = key(u ? word + Words * (u - 1) : before);
        bits |= next != last ? 1U << u : 0;
        keys_rise &= static_cast<int32_t>(next) >= static_cast<int32_t>(last);
      }
    } else {
      uint32_t before = key_at<Formula>(groups, first - 1);
      keys_rise = static_cast<int32_t>(before) >= 0;
#pragma unroll 4
      for (int u = 0; u < count; u++) {
        const uint32_t key = key_at<Formula>(groups, first + u);
        bits |= uint32_t{key != before} << u;
        keys_rise &= static_cast<int32_t>(key) >= static_cast<int32_t>(before);
        before = key;
      }
    }
    marks[own] = static_cast<Marks>(bits);
    if (Formula::was_sorted || keys_rise || first < 0) continue;
    const int end = min(first + count, static_cast<int>(groups.terms));
    is_wrong |= first_out_of_order<1>({groups.ids, groups.terms, groups.ids_wrap}, first, end, 1) < end;
  }
  return is_wrong;
}

template <int Window>
IXSI_INLINE void list_heads(int words, Heads<Window> &heads) {
  const int word = threadIdx.x, warp_thread = word % 32;
  if (word - warp_thread >= words) return;
  int earlier = 0;
#pragma unroll 1
  for (int other = warp_thread; other < word - warp_thread; other += 32)
    earlier += __popc(heads.marks[other]);
  uint32_t marks = word < words ? heads.marks[word] : 0;
  const int end = warp_running_sum(__popc(marks)) + warp_sum(earlier);
  int rank = end - __popc(marks);
  heads.before[word] = static_cast<uint16_t>(rank);
  if (word == words - 1) heads.count = end;
#pragma unroll 1
  for (; marks; marks &= marks - 1)
    heads.places[rank++] = static_cast<uint16_t>(32 * word + __ffs(marks) - 1);
}

// For a warp: where the group of the term at `inside` starts, or ends. All blocks cut the whole range of
// terms in the same way, so their first probes are in cache.
template <class Formula>
IXSI_INLINE int find_edge(const ixsi_partition &groups, int inside, bool is_end) {
  const uint32_t key = key_at<Formula>(groups, inside);
  if (key >= groups.count) return inside;
  int low = 0;
#pragma unroll 1
  for (int shift = (31 - __clz(static_cast<int>(groups.terms))) / 5 * 5; shift >= 0; shift -= 5) {
    const int probe = low + static_cast<int>((threadIdx.x % 32 + 1) << shift) - 1;
    const bool is_known = is_end ? probe <= inside : probe >= inside;
    const bool is_before = is_known ? is_end : (key_at<Formula>(groups, probe) == key) == is_end;
    low += (__ffs(~__ballot_sync(~0U, is_before) | 1U << 31) - 1) << shift;
  }
  return low;
}

// The values of a tile's terms, row by row. Every 32 rows are followed by one of identities, which changes no
// result, and keeps threads whose groups have equal lengths on different banks.
template <class Formula>
struct Values {
  State<Formula, 1> *states;
  ixsi_divisor width;

  __device__ State<Formula, 1> *of_element(uint32_t element) const {
    return states + element + divide(element, width) / 32 * width.by;
  }

  __device__ void clear_gaps(uint32_t elements) const {
    if (threadIdx.x < elements / 32)
      states[threadIdx.x + (divide(threadIdx.x, width) + 1) * 32 * width.by].clear();
  }

  __device__ State<Formula, 1> fold(uint32_t first, uint32_t last, uint32_t column) const {
    const State<Formula, 1> *next = states + (first + first / 32) * width.by + column;
    State<Formula, 1> state;
    state.clear();
#pragma unroll 8
    for (uint32_t left = last + last / 32 - first - first / 32 + 1; left; left--, next += width.by)
      state.merge(*next);
    return state;
  }
};

template <class Formula, int Threads, int Batch>
IXSI_INLINE void read_elements(const Launch<Formula::operands> &launch, int first, uint32_t elements,
                               const Values<Formula> &values) {
  const Frame *frame = &launch.frame;
  const ixsi_partition &groups = frame->groups;
#pragma unroll 1
  for (uint32_t own = threadIdx.x; own < elements; own += Batch * Threads) {
    Cursor<Formula::operands> cursor[Batch];
    typename Formula::template Term<OneColumn> term[Batch];
    uint32_t number[Batch], key[Batch];
    IXSI_EACH (u, Batch) {
      const uint32_t element = own + u * Threads, row = divide(element, values.width);
      cursor[u].start(launch.operand);
      cursor[u].live = element < elements;
      cursor[u].move_near(0, static_cast<int32_t>(element - row * values.width.by));
      number[u] = first + row;
      if (Formula::reads_group) key[u] = key_at<Formula>(groups, static_cast<int>(number[u]));
      if (Formula::was_sorted)
        load_if<4>(Cached{}, cursor[u].live, groups.pairs + 8 * uint64_t{number[u]}, &number[u]);
    }
    IXSI_EACH (u, Batch) {
      cursor[u].move_terms_near(static_cast<int32_t>(number[u]));
      if (!Formula::reads_group) continue;
      cursor[u].live &= key[u] < static_cast<uint32_t>(groups.count);
      cursor[u] = at_group<Formula>(frame, cursor[u], key[u]);
    }
    load_all(frame, term, cursor, OneColumn{launch.operand});
    IXSI_AFTER_LOADS
      IXSI_EACH (u, Batch) *values.of_element(own + u * Threads) = State<Formula, 1>::of(frame, term[u]);
  }
}

// Where the terms lie end to end, they are read as one long row. They are on their way while the ids are
// read.
template <class Formula, int Threads, int Elements>
struct LongRow {
  static constexpr int lanes = Formula::lanes < Elements ? Formula::lanes : Elements,
                       vectors = Elements / lanes;
  using Vector = Columns<lanes, Layout::aligned>;
  typename Formula::template Term<Vector> term[vectors];

  __device__ void start(const Launch<Formula::operands> &launch, int first, uint32_t elements) {
    Cursor<Formula::operands> cursor[vectors];
    IXSI_EACH (u, vectors) {
      const uint32_t element = (u * Threads + threadIdx.x) * lanes;
      cursor[u].start(launch.operand);
      cursor[u].live = element < elements;
      cursor[u].move_terms_near(first);
      cursor[u].move_near(0, static_cast<int32_t>(element));
    }
    load_all(&launch.frame, term, cursor, Vector{launch.operand});
  }

  __device__ void finish(const Frame *frame, const Values<Formula> &values) const {
    IXSI_EACH (u, vectors) {
      const auto read = State<Formula, lanes>::of(frame, term[u]);
      auto *to = values.of_element((u * Threads + threadIdx.x) * lanes);
      IXSI_EACH (v, lanes) to[v] = read.lane(v);
    }
  }
};

template <class Formula, int Threads, int Elements>
IXSI_INLINE void reduce_tiles(const Launch<Formula::operands> &launch) {
  constexpr int margin = IXSI_LEAF / 32, room = Threads * Elements;
  constexpr bool is_plain = !Formula::was_sorted && !Formula::shares_rows && !Formula::reads_group;
  __shared__ Heads<room> heads;
  __shared__ State<Formula, 1> states[room + room / 32];
  const Frame *frame = &launch.frame;
  const ixsi_partition &groups = frame->groups;
  const Values<Formula> values = {states, frame->divisor[0]};
  const int tile = groups.tile, start = static_cast<int>(blockIdx.x) * tile, origin = start - IXSI_LEAF;
  const int words = tile / 32 + 2 * margin, warp = threadIdx.x / 32;
  const int rows = min(tile + IXSI_LEAF, static_cast<int>(groups.terms) - start);
  const uint32_t width = frame->divisor[0].by, elements = rows * width;
  const bool is_one_row = is_plain && frame->groups.has_dense_terms && rows == tile + IXSI_LEAF;
  values.clear_gaps(elements);
  follow_previous_kernel();

  LongRow<Formula, Threads, Elements> row;
  if constexpr (is_plain) row.start(launch, start, is_one_row ? elements : 0);
  const bool is_out_of_order =
      Formula::was_sorted || groups.ids.dtype == IXS_I64
          ? mark_heads<Formula, Threads, 2>(groups, origin, 32 * words, heads.mark_bytes)
          : mark_heads<Formula, Threads, 1>(groups, origin, 32 * words, heads.mark_halves);
  if (is_one_row) {
    row.finish(frame, values);
  } else {
    read_elements<Formula, Threads, 8>(launch, start, elements, values);
  }
  if constexpr (Formula::was_sorted) {
    __syncthreads();
  } else if (give_verdict(groups.verdict, is_out_of_order)) {
    return;
  }
  list_heads(words, heads);
  if (warp >= Threads / 32 - 2) {
    const bool is_end = warp % 2;
    if (!__any_sync(~0U, heads.marks[(is_end ? words - margin : 0) + threadIdx.x % margin]))
      heads.outer[is_end] = find_edge<Formula>(groups, is_end ? start + tile : start - 1, is_end) - origin;
  }
  __syncthreads();

  // A stretch of IXSI_LEAF terms holds the start of one later leaf at most: of the group that runs into it.
  const int stretches = tile / IXSI_LEAF, first_head = heads.before[margin];
  const uint32_t tasks = (stretches + heads.before[words - margin] - first_head) * width;
#pragma unroll 1
  for (uint32_t task = threadIdx.x; task < tasks; task += Threads) {
    const int number = static_cast<int>(divide(task, frame->divisor[0])), stretch = (number + 1) * IXSI_LEAF;
    const uint32_t column = task - number * width;
    const bool is_later = number < stretches;
    const int next = is_later ? heads.before[stretch / 32] : first_head + number - stretches + 1;
    const int begin = next ? heads.places[next - 1] : heads.outer[0];
    const int end = next < heads.count ? heads.places[next] : heads.outer[1];
    const int first = is_later ? stretch + ((begin - stretch) & (IXSI_LEAF - 1)) : begin;
    if (first >= end) continue;
    const uint32_t group = key_at<Formula>(groups, origin + first);
    auto state = values.fold(first - IXSI_LEAF, min(end - IXSI_LEAF, first) - 1, column);
    if (group >= static_cast<uint32_t>(groups.count)) continue;
    const uint32_t length = end - begin, first_slot = static_cast<uint32_t>(origin + begin) / IXSI_SLOT;
    const WorkItem<uint32_t> slot = {true, first_slot + (first - begin) / IXSI_LEAF, 0, column};
    if (!merge_up_tree(groups, slot, first_slot, length, state)) continue;
    Cursor<Formula::operands> cursor;
    cursor.start(launch.operand);
    cursor.move_near(0, static_cast<int32_t>(column));
    finish<Formula>(frame, at_group<Formula>(frame, cursor, group), OneColumn{launch.operand}, state, length);
  }
}

} // namespace ixsi
