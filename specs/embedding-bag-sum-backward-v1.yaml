op: embedding_bag_sum_backward
doc: The gradient of embedding_bag_sum.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[B, D]
  indices: I[N]
  offsets: I[B + 1] sorted
  padding_idx: optional i64
  grad_weight: T[V, D] accumulable
gradient_of: embedding_bag_sum
examples:
  - {grad_out: [[6]], indices: [0, 1, 2], offsets: [0, 2], grad_weight: [[6], [6], [0]]}
  - {grad_out: [[2, 4], [8, 8], [1, 3]], indices: [0, 2, -1, 1, 2, 1], offsets: [0, 4, 5, 6], padding_idx: 2,
     grad_weight: [[2, 4], [3, 7], [0, 0]]}
