op: embedding
doc: Copy one table row per index. The row is zeros where the index is padding_idx or out of range.
types: {T: [f16, bf16, f32, f64], I: [i32, i64, u32]}
args:
  weight: T[V, D]
  indices: I[N...]
  padding_idx: optional i64
  out: T[N..., D]
formula: out[n, d] = 0 if indices[n] == padding_idx else weight[indices[n], d]
bad_index: zero
properties: [finite]
differentiable: [weight]
examples:
  - {weight: [[1, 2], [3, 4], [5, 6]], indices: [2, 1, -1, 3], padding_idx: 1,
     out: [[5, 6], [0, 0], [0, 0], [0, 0]]}
  - {weight: [[7], [8]], indices: [[0, 1], [1, 2]], out: [[[7], [8]], [[8], [0]]]}
