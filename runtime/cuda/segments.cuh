// Reductions over groups of consecutive terms. A thread folds at most one block of terms at a time, for one
// vector of columns, so the work is even whatever the groups' lengths.
//
// There are two kinds of work item:
//
//   A run of groups does those that have one block at most.
//   A slot does one block of a longer group. There is a slot for every 64 terms, and block k of a group that
//   starts at term b goes to slot b / 64 + k. Groups of over 128 terms cannot collide there, and the slot's
//   own last term lies in the group, which is how a slot finds its work.
//
// A slot stores its partial result and counts its arrival. The last of up to 128 to arrive folds them in
// order, and takes the result a level up, where the same rule holds with slots in place of terms.
#pragma once

#include "fold.cuh"

namespace ixsi {

struct Item {
  bool is_slot;
  int64_t number, unit;
};

IXSI_INLINE Item split(const ixsi_groups &groups, bool is_slot, int64_t thread) {
  const int64_t number = divide(thread, groups.units, groups.by_units);
  return {is_slot, number, thread - number * groups.units};
}

// The kinds alternate while both last: either may turn out to be idle, and the other then keeps memory busy.
template <int Threads>
IXSI_INLINE Item find_item(const ixsi_groups &groups) {
  const uint32_t pairs = min(groups.slot_blocks, groups.group_blocks);
  const bool is_paired = blockIdx.x < 2 * pairs;
  const bool is_slot = is_paired ? blockIdx.x % 2 == 0 : groups.slot_blocks > pairs;
  return split(groups, is_slot,
               int64_t{is_paired ? blockIdx.x / 2 : blockIdx.x - pairs} * Threads + threadIdx.x);
}

IXSI_INLINE int64_t offset_at(const ixsi_groups &groups, int64_t group) {
  return ixsi_clamp(ixsi_id_at(&groups.offsets, group), 0, groups.terms);
}

// A group and its terms. Where groups far outnumber terms there are no offsets, and the ids are searched.
struct Span {
  int64_t group, begin, end;

  __device__ bool exists() const { return group >= 0; }
  __device__ int64_t length() const { return max(end - begin, int64_t{0}); }

  __device__ void advance(const ixsi_groups &groups) {
    group++;
    begin = end;
    end = groups.offsets.dtype ? offset_at(groups, group + 1)
                               : ixsi_end_of_run(&groups.ids, begin, groups.terms, group);
  }
};

IXSI_INLINE Span first_span(const ixsi_groups &groups, const Item &item) {
  const bool is_head = !item.is_slot && groups.by_heads;
  int64_t group = item.number * groups.run;
  if (item.is_slot) group = item.number < groups.slots ? ixsi_id_at(&groups.owners, item.number) : -1;
  if (is_head) {
    if (item.number >= groups.terms) return {-1, 0, 0};
    group = ixsi_id_at(&groups.ids, item.number);
    if (item.number && ixsi_id_at(&groups.ids, item.number - 1) == group) group = -1;
  }
  if (group < 0 || group >= groups.count) return {-1, 0, 0};
  if (groups.offsets.dtype) return {group, offset_at(groups, group), offset_at(groups, group + 1)};
  const int64_t begin = is_head ? item.number : ixsi_first_above(&groups.ids, 0, groups.terms, group - 1);
  return {group, begin, ixsi_end_of_run(&groups.ids, begin + is_head, groups.terms, group)};
}

template <class Formula, int Count>
IXSI_INLINE Cursor<Formula, Count> at_column(const Launch<Formula::operands> &launch, int64_t unit) {
  Cursor<Formula, Count> cursor;
  cursor.start(launch.operand);
  cursor.locate(launch.frame, 0, launch.frame.columns, unit * Count);
  return cursor;
}

template <class Formula, class Cursor>
IXSI_INLINE Cursor at_group(const ixsi_frame *frame, Cursor cursor, int64_t group) {
  cursor.locate(*frame, frame->columns, Formula::has_batches ? frame->loops : frame->columns + 1, group);
  return cursor;
}

// A negative count of terms means that the item has nothing to do for this group.
struct Block {
  int64_t first;
  int terms;
};

IXSI_INLINE Block block_of(const ixsi_groups &groups, const Item &item, int64_t begin, int64_t length) {
  if (!item.is_slot) {
    const bool skips = length > IXSI_BLOCK || (!length && groups.skips_empty);
    return {begin, skips ? -1 : static_cast<int>(length)};
  }
  const int64_t before = (item.number - begin / IXSI_SLOT) * IXSI_BLOCK;
  const bool skips = length <= IXSI_BLOCK || before < 0 || before >= length;
  return {begin + before, skips ? -1 : static_cast<int>(min(length - before, int64_t{IXSI_BLOCK}))};
}

// Partial results pass between SMs, so they are read past the L1 cache.
template <class State>
struct Partial {
  static constexpr int vector = sizeof(State) % 16 == 0 ? 16 : 4;
  using Word = typename Choose<vector == 16, uint4, uint32_t>::type;
  Word word[sizeof(State) / vector];

  __device__ void read(const Partial *from) {
    IXSI_EACH (w, int{sizeof(State) / vector}) word[w] = __ldcg(from->word + w);
  }
};

// False unless this thread has ended up with the whole group's result.
template <class State>
IXSI_INLINE bool climb(const ixsi_groups &groups, const Item &item, int64_t begin, int64_t length,
                       State &state) {
  constexpr int batch = sizeof(State) <= 16 ? 8 : sizeof(State) <= 32 ? 4 : 2;
  int64_t level = 0, level_size = groups.slots, start = begin / IXSI_SLOT, mine = item.number - start;
#pragma unroll 1
  for (int64_t blocks = (length + IXSI_BLOCK - 1) / IXSI_BLOCK; blocks > 1;) {
    const int rank = static_cast<int>(mine & (IXSI_BLOCK - 1));
    const int members = static_cast<int>(min(blocks - (mine - rank), int64_t{IXSI_BLOCK}));
    const int64_t first = (level + start + mine - rank) * groups.units + item.unit;
    auto *partials = reinterpret_cast<Partial<State> *>(groups.partials) + first;
    Partial<State> own;
    memcpy(&own, &state, sizeof state);
    partials[rank * groups.units] = own;

    __threadfence();
    const unsigned byte = 8 * (first & 3); // Counts reach 128 at most, so four share a word.
    const unsigned arrived =
        atomicAdd(reinterpret_cast<unsigned *>(groups.arrivals) + (first >> 2), 1U << byte);
    if (static_cast<int>(arrived >> byte & 255) != members - 1) return false;
    __threadfence();

    state.clear();
#pragma unroll 1
    for (int done = 0; done < members; done += batch) {
      Partial<State> next[batch];
      IXSI_EACH (u, batch) next[u].read(partials + min(done + u, members - 1) * groups.units);
      IXSI_EACH (u, batch) {
        State part;
        memcpy(&part, &next[u], sizeof part);
        if (done + u < members) state.merge(part);
      }
    }
    level += level_size;
    level_size /= IXSI_SLOT;
    start /= IXSI_SLOT;
    mine /= IXSI_BLOCK;
    blocks = (blocks + IXSI_BLOCK - 1) / IXSI_BLOCK;
  }
  return true;
}

template <class Formula, int Threads, int Batch, int Count>
IXSI_INLINE void reduce_segments(const Launch<Formula::operands> &launch) {
  const ixsi_frame *frame = &launch.frame;
  const ixsi_groups &groups = frame->groups;
  const Item item = find_item<Threads>(groups);
  const auto column = at_column<Formula, Count>(launch, item.unit);
  follow_previous_kernel();
  Span span = first_span(groups, item);
  if (!span.exists()) return;
  int left = item.is_slot ? 1 : static_cast<int>(min(groups.count - span.group, int64_t{groups.run}));
#pragma unroll 1
  for (;; span.advance(groups)) {
    const Block block = block_of(groups, item, span.begin, span.length());
    if (block.terms >= 0) {
      const auto cursor = at_group<Formula>(frame, column, span.group);
      auto state = fold_block<Formula, Batch>(frame, cursor, block.first, block.terms);
      if (item.is_slot && !climb(groups, item, span.begin, span.length(), state)) return;
      finish<Formula>(frame, cursor, state, span.length());
    }
    if (!--left) return;
  }
}

// For rows of a few bytes, where the threads of a warp would each read a different sector. Half-warps
// evaluate 16 consecutive terms of one thread's block at a time, and hand them over in shared memory.
template <class Formula, int Threads, int Batch>
IXSI_INLINE void reduce_narrow(const Launch<Formula::operands> &launch) {
  constexpr int stretch = 16;
  using One = State<Formula, 1>;
  __shared__ One staged[Threads][stretch + 1];
  __shared__ ixsi_address starts[Formula::operands][Threads];
  __shared__ uint32_t firsts[Threads];
  __shared__ int counts[Threads];

  const ixsi_frame *frame = &launch.frame;
  const ixsi_groups &groups = frame->groups;
  const Item item = find_item<Threads>(groups);
  const auto column = at_column<Formula, 1>(launch, item.unit);
  follow_previous_kernel();
  const Span span = first_span(groups, item);
  const int64_t begin = span.begin, length = span.length();
  const Block block = span.exists() ? block_of(groups, item, begin, length) : Block{0, -1};
  const auto cursor = at_group<Formula>(frame, column, span.exists() ? span.group : 0);
  auto start = cursor;
  if (!Formula::was_sorted) start.move_terms(block.first);
  IXSI_EACH (k, Formula::operands) starts[k][threadIdx.x] = start.at[k];
  firsts[threadIdx.x] = static_cast<uint32_t>(block.first);
  counts[threadIdx.x] = block.terms;
  __syncwarp();

  const int lane = threadIdx.x % stretch, half = threadIdx.x - lane;
  One state;
  state.clear();
#pragma unroll 1
  for (int done = 0; __any_sync(~0U, done < block.terms); done += stretch) {
#pragma unroll 1
    for (int owner = half; owner < half + stretch; owner += Batch) {
      Cursor<Formula, 1> reader[Batch];
      typename Formula::template Term<Cursor<Formula, 1>> term[Batch];
      uint32_t steps[Batch];
      IXSI_EACH (u, Batch) {
        reader[u].operand = launch.operand;
        reader[u].live = done + lane < counts[owner + u];
        IXSI_EACH (k, Formula::operands) reader[u].at[k] = starts[k][owner + u];
        steps[u] = done + lane;
        if (Formula::was_sorted) {
          load_if<4>(reader[u].live, groups.pairs + 8 * uint64_t{firsts[owner + u] + steps[u]}, &steps[u]);
        }
      }
      IXSI_EACH (u, Batch) reader[u].move_terms(steps[u]);
      load_all(frame, term, reader);
      IXSI_EACH (u, Batch) staged[owner + u][lane] = One::of(frame, term[u]);
    }
    __syncwarp();
    IXSI_EACH (t, stretch) {
      if (done + t < block.terms) state.merge(staged[threadIdx.x][t]);
    }
    __syncwarp();
  }
  if (block.terms < 0 || (item.is_slot && !climb(groups, item, begin, length, state))) return;
  finish<Formula>(frame, cursor, state, length);
}

// One thread for each output, which finds its own terms. It needs no workspace and no other launch.
template <class Formula, int Threads, int Batch>
IXSI_INLINE void reduce_solo(const Launch<Formula::operands> &launch) {
  const ixsi_frame *frame = &launch.frame;
  const ixsi_groups &groups = frame->groups;
  const Item item = split(groups, false, int64_t{blockIdx.x} * Threads + threadIdx.x);
  follow_previous_kernel();
  const Span span = first_span(groups, item);
  const int64_t begin = span.begin, end = begin + span.length();
  if (!span.exists() || (begin == end && groups.skips_empty)) return;
  const auto cursor = at_group<Formula>(frame, at_column<Formula, 1>(launch, item.unit), span.group);

  // Counts blocks in base 128. pending[level] holds the results that wait there, if that digit is not 0.
  State<Formula, 1> pending[IXSI_LEVELS], state;
  for (int64_t first = begin, block = 0;; first += IXSI_BLOCK, block++) {
    const bool is_last = end - first <= IXSI_BLOCK;
    state = fold_block<Formula, Batch>(frame, cursor, first,
                                       is_last ? static_cast<int>(end - first) : IXSI_BLOCK);
    int64_t digits = block;
#pragma unroll 1
    for (int level = 0; digits || !is_last; level++, digits /= IXSI_BLOCK) {
      if (digits % IXSI_BLOCK) {
        pending[level].merge(state);
        state = pending[level];
      }
      pending[level] = state;
      if (!is_last && digits % IXSI_BLOCK != IXSI_BLOCK - 1) break;
    }
    if (is_last) break;
  }
  finish<Formula>(frame, cursor, state, end - begin);
}

} // namespace ixsi
