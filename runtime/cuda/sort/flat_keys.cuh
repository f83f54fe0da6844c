// Finds the id at a row-major position of flat_keys.h.
#pragma once

#include "cuda/device/grid.cuh"
#include "cuda/sort/flat_keys.h"

namespace ixsi {

template <bool HasBatches = true>
struct FlatKey {
  uint32_t inner, term, outer;

  __device__ FlatKey(const ixsi_flat_keys &keys, uint32_t position) : inner(0), term(position), outer(0) {
    if (!HasBatches) return;
    const uint32_t row = divide(position, keys.inner);
    inner = position - row * keys.inner.by;
    outer = divide(row, keys.terms);
    term = row - outer * keys.terms.by;
  }

  __device__ ixsi_address address_in(const ixsi_flat_array &array) const {
    ixsi_address address = multiply_add(array.stride[1], static_cast<int32_t>(term), array.base);
    if (!HasBatches) return address;
    address = multiply_add(array.stride[0], static_cast<int32_t>(inner), address);
    return multiply_add(array.stride[2], static_cast<int32_t>(outer), address);
  }

  __device__ uint32_t group(const ixsi_flat_keys &keys, uint32_t segment) const {
    if (!HasBatches) return segment;
    return outer * (keys.segments * keys.inner.by) + segment * keys.segment_step + inner * keys.inner_step;
  }
};

} // namespace ixsi
