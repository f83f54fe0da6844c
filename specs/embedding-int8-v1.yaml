op: embedding_int8
doc: >-
  Look up 8-bit rows, each with its own scale and bias. The row is zeros where the index is padding_idx or
  out of range.
types: {T: [f16, bf16, f32, f64], I: [i32, i64], Q: [i8, u8]}
args:
  weight: Q[V, D]
  scale: f32[V]
  bias: f32[V]
  indices: I[N...]
  padding_idx: optional i64
  out: T[N..., D]
formula: |
  out[n, d] = (0 if indices[n] == padding_idx
               else scale[indices[n]] * weight[indices[n], d] + bias[indices[n]])
bad_index: zero
differentiable: [scale, bias]
examples:
  - {weight: [[2, 4], [100, 0]], scale: [0.5, 0.25], bias: [1, -1], indices: [1, 0, 2],
     out: [[24, -1], [2, 3], [0, 0]]}
