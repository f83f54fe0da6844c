// Turns values in order into the first position of each. See prepass_kernel.h.
#pragma once

#include "cuda/device/order.cuh"
#include "cuda/reduce/prepass_kernel.h"

namespace ixsi::prepass {

constexpr int threads = IXSI_PREPASS_THREADS;

// For the whole warp. Some multiple of 4 must lie from `low` to `high`, both included.
IXSI_INLINE void fill(uint32_t *firsts, uint32_t low, uint32_t high, uint32_t position) {
  const uint32_t warp_thread = threadIdx.x % 32, start = (low + 3) / 4, end = high / 4;
  if (low + warp_thread < 4 * start) firsts[low + warp_thread] = position;
  if (4 * end + warp_thread < high) firsts[4 * end + warp_thread] = position;
#pragma unroll 4
  for (uint32_t vector = start + warp_thread; vector < end; vector += 32)
    reinterpret_cast<uint4 *>(firsts)[vector] = {position, position, position, position};
}

// Whole sections are left to fill_section, if it runs.
IXSI_INLINE void fill_gap(const ixsi_prepass &p, uint32_t low, uint32_t high, uint32_t position) {
  const uint32_t sections_start = (low + IXSI_SECTION - 1) / IXSI_SECTION * IXSI_SECTION,
                 sections_end = high / IXSI_SECTION * IXSI_SECTION;
  const bool has_sections = p.sections && sections_start < sections_end;
  fill(p.firsts, low, has_sections ? sections_start : high, position);
  if (has_sections) fill(p.firsts, sections_end, high, position);
}

IXSI_INLINE void fill_section(const ixsi_prepass &p, uint32_t section) {
  const int64_t first = int64_t{section} * IXSI_SECTION;
  const int64_t low =
      warp_search(p.count, [&](int64_t at) { return ixsi_id_at(&p.values, at) >> p.shift < first; });
  if (low == p.count || ixsi_id_at(&p.values, low) >> p.shift >= first + IXSI_SECTION - 1) {
    fill(p.firsts, section * IXSI_SECTION, (section + 1) * IXSI_SECTION, static_cast<uint32_t>(low));
  }
}

// One past the last k that a value covers.
IXSI_INLINE int end_of(int32_t value, int last) {
  return max(min(value, last), -1) + 1;
}
IXSI_INLINE int end_of(uint32_t value, int last) {
  return static_cast<int>(min(value, static_cast<uint32_t>(last))) + 1;
}
IXSI_INLINE int end_of(int64_t value, int last) {
  return static_cast<int>(ixsi_clamp(value, -1, last)) + 1;
}

// For the warp's positions from `start` on, and in front of them for the one before.
template <int Steps, class Value>
IXSI_INLINE void read_ends(const ixsi_prepass &p, int64_t start, int left, int *ends) {
  const int warp_thread = threadIdx.x % 32;
  const ixsi_address from = p.values.base + start * p.values.stride;
  const auto at = [&](int step) { return *reinterpret_cast<const Value *>(from + step * p.values.stride); };
  if (left == 32 * Steps && start && p.values.stride == static_cast<int32_t>(p.values.stride)) {
    const auto stride = static_cast<int32_t>(p.values.stride);
    Lanes<Value, 1> values[Steps + 1];
    IXSI_EACH (u, Steps + 1) {
      values[u].clear();
      const ixsi_address own = multiply_add(stride, u < Steps ? 32 * u + warp_thread : -1, from);
      load_if<sizeof(Value)>(Cached{}, true, own, values[u].word);
    }
    IXSI_EACH (u, Steps) ends[1 + 32 * u + warp_thread] = end_of(values[u][0] >> p.shift, p.last);
    if (!warp_thread) ends[0] = end_of(values[Steps][0] >> p.shift, p.last);
    return;
  }
#pragma unroll 2
  for (int step = warp_thread - 1; step < 32 * Steps; step += 32) {
    const bool exists = step < left && start + step >= 0;
    ends[1 + step] = exists ? end_of(at(step) >> p.shift, p.last) : step < 0 ? 0 : p.last + 1;
  }
}

// For a warp, whose values' `ends` have been read. Runs that are each in order but overlap would fill the
// same long gaps again and again, so a warp that has such gaps also compares its values with a sample of all.
template <int Steps>
IXSI_INLINE bool finds_disorder(const ixsi_prepass &p, int64_t start, const int *ends) {
  constexpr int positions = 32 * Steps, widest_gap = 16;
  const int warp_thread = threadIdx.x % 32;
  bool is_wrong = p.wraps && !start && !ends[1];
  IXSI_EACH (u, Steps) is_wrong |= ends[1 + 32 * u + warp_thread] < ends[32 * u + warp_thread];
  if (ends[positions] - ends[0] > widest_gap * positions) {
    const int64_t sample = p.count * warp_thread / 32;
    const int end = end_of(ixsi_id_at(&p.values, sample), p.last);
    is_wrong |= sample < start ? end > ends[0] : sample >= start + positions && end < ends[positions];
  }
  return __any_sync(~0U, is_wrong);
}

// Each position, and the one past the end, is the first for the k above its predecessor's value and up to
// its own. A warp holds its positions' values in shared memory, and searches them for 32 k at a time.
// If a verdict is asked for and the values are out of order, it stops early and answers true.
template <int Steps>
IXSI_INLINE bool scan(const ixsi_prepass &p, int64_t start) {
  constexpr int positions = 32 * Steps;
  __shared__ int ends_of_warps[threads / 32][1 + positions];
  int *ends = ends_of_warps[threadIdx.x / 32];
  const int left = static_cast<int>(min(p.count - start, int64_t{positions}));
  switch (p.values.dtype) {
  case IXS_I32: read_ends<Steps, int32_t>(p, start, left, ends); break;
  case IXS_U32: read_ends<Steps, uint32_t>(p, start, left, ends); break;
  default: read_ends<Steps, int64_t>(p, start, left, ends);
  }
  __syncwarp();
  if (p.verdict && finds_disorder<Steps>(p, start, ends)) return true;
  const auto first = static_cast<uint32_t>(start);
  const int slot_end = IXSI_SLOT * (threadIdx.x % 32 + 1) - first % IXSI_SLOT;
  if (p.owners && slot_end <= left) p.owners[(first + slot_end - 1) / IXSI_SLOT] = ends[slot_end];
  const int end = ends[positions];
#pragma unroll 1
  for (int low = ends[0]; low < end;) {
    const int k = low + threadIdx.x % 32;
    const int *before = ends;
#pragma unroll
    for (int step = positions / 2; step; step /= 2) {
      if (before[step] <= k) before += step;
    }
    const uint32_t position = first + static_cast<uint32_t>(before - ends);
    if (k < end) p.firsts[k] = position;
    low += 32;
    const int gap_end = __shfl_sync(~0U, before[1], 31);
    if (gap_end - low < 32) continue;
    fill_gap(p, low, gap_end, __shfl_sync(~0U, position, 31));
    low = gap_end;
  }
  return false;
}

// For a block. Where a verdict is asked for, it gives whether this thread has found the values out of order.
template <int Steps>
IXSI_INLINE bool read_piece(const ixsi_prepass &p, uint32_t number) {
  const int64_t warp = int64_t{number} * (threads / 32) + threadIdx.x / 32;
  const int64_t start = (warp - int64_t{p.section_blocks} * (threads / 32)) * 32 * Steps;
  if (start > p.count) return false;
  if (!p.firsts) {
    const int64_t end = min(start + 32 * Steps, p.count);
    return first_out_of_order<4>({p.values, p.count, p.wraps}, start + threadIdx.x % 32, end, 32) < end;
  }
  if (start >= 0) return scan<Steps>(p, start);
  if (warp < p.sections) fill_section(p, static_cast<uint32_t>(warp));
  return false;
}

} // namespace ixsi::prepass
