op: scaled_lookup_with_bias
doc: Look rows up, scale them, and add one bias row. The row is zeros where the index is out of range.
types: {T: [bf16, f32], I: [i32, i64]}
args:
  weight: T[V, D]
  indices: I[N...]
  alpha: f32 = 1
  bias: T[D]
  out: T[N..., D]
formula: out[n, d] = alpha * weight[indices[n], d] + bias[d]
bad_index: zero
examples:
  - {weight: [[2, 4], [6, 8]], indices: [1, 2, 0], alpha: 0.5, bias: [10, 20],
     out: [[13, 24], [0, 0], [11, 22]]}
