op: embedding_backward
doc: The gradient of embedding. Row padding_idx gets none.
types: {T: [f16, bf16, f32, f64], I: [i32, i64, u32]}
args:
  grad_out: T[N..., D]
  indices: I[N...]
  padding_idx: optional i64
  grad_weight: T[V, D] accumulable
gradient_of: embedding
examples:
  - {grad_out: [[1, 2], [3, 4], [5, 6], [7, 8], [9, 9]], indices: [2, 1, 2, 0, 3], padding_idx: 1,
     grad_weight: [[7, 8], [0, 0], [6, 8]]}
  - {grad_out: [[1], [2]], indices: [1, 1], accumulate: true, before: {grad_weight: [[5], [6]]},
     grad_weight: [[5], [9]]}
