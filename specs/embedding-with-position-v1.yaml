op: embedding_with_position
doc: Add a token row and a position row. If either index is bad, the row is zeros.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  weight: T[V, D]
  indices: I[N...]
  position_weight: T[P, D]
  positions: I[N...] broadcast
  out: T[N..., D]
formula: out[n, d] = weight[indices[n], d] + position_weight[positions[n], d]
bad_index: zero
differentiable: [weight, position_weight]
examples:
  - {weight: [[1, 2], [3, 4]], indices: [[1, 0], [2, 1]], position_weight: [[10, 20], [30, 40]],
     positions: [0, 1], out: [[[13, 24], [31, 42]], [[0, 0], [33, 44]]]}
