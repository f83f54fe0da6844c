// Finds the id at a row-major position of flat_keys.h.
#pragma once

#include "cuda/device/grid.cuh"
#include "cuda/sort/flat_keys.h"

namespace ixsi {

struct FlatKey {
  ixsi_address address;
  uint32_t term, first_group; // The group is that of id 0.

  __device__ FlatKey(const ixsi_flat_keys &keys, uint32_t position) {
    const uint32_t row = divide(position, keys.inner), inner = position - row * keys.inner.by;
    const uint32_t outer = divide(row, keys.terms);
    term = row - outer * keys.terms.by;
    first_group = outer * keys.segments * keys.inner.by + inner;
    address = multiply_add(keys.stride[0], static_cast<int32_t>(inner), keys.base);
    address = multiply_add(keys.stride[1], static_cast<int32_t>(term), address);
    address = multiply_add(keys.stride[2], static_cast<int32_t>(outer), address);
  }
};

} // namespace ixsi
