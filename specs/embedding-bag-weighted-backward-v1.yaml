op: embedding_bag_weighted_backward
doc: The gradients of embedding_bag_weighted, for the table and for the scales.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[B, D]
  weight: T[V, D]
  indices: I[N]
  offsets: I[B + 1] sorted
  scale: T[N]
  padding_idx: optional i64
  grad_weight: T[V, D] accumulable optional
  grad_scale: T[N] optional
gradient_of: embedding_bag_weighted
examples:
  - {grad_out: [[6]], indices: [0, 1, 2], offsets: [0, 2], weight: [[1], [5], [9]], scale: [2, -1, 3],
     grad_weight: [[12], [-6], [0]], grad_scale: [6, 30, 0]}
  - {grad_out: [[2, 4], [8, 8], [1, 3]], indices: [0, 2, -1, 1, 2, 1], offsets: [0, 4, 5, 6], padding_idx: 2,
     weight: [[1, 8], [3, 2], [7, 7]], scale: [0.5, 1, 1, 2, 1, -1], grad_weight: [[1, 2], [3, 5], [0, 0]],
     grad_scale: [34, 0, 0, 14, 0, 9]}
