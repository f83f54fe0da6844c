op: embedding_quantized
doc: >-
  Decode one row of a model's token table per index. The row is zeros where the index is padding_idx or out of
  range.
types:
  W: [f16, bf16, q4_0, q4_1, q5_0, q5_1, q8_0, iq4_nl, mxfp4, q2_k, q3_k, q4_k, q5_k, q6_k]
  T: [f16, bf16, f32]
  I: [i32, i64]
args:
  weight: W[V, D]
  indices: I[N...]
  padding_idx: optional i64
  out: T[N..., D]
formula: out[n, d] = 0 if indices[n] == padding_idx else weight[indices[n], d]
bad_index: zero
differentiable: [weight]
examples:
  - {weight: [[1, 2], [3, 4], [5, 6]], indices: [2, 1, -1, 3], padding_idx: 1,
     out: [[5, 6], [0, 0], [0, 0], [0, 0]]}
