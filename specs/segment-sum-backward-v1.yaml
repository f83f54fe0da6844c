op: segment_sum_backward
doc: The gradient of segment_sum.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[S, D...]
  ids: I[N] sorted
  grad_input: T[N, D...]
properties: [finite]
gradient_of: segment_sum
examples:
  - {grad_out: [6, -1], ids: [0, 0, 1, 2], grad_input: [6, 6, -1, 0]}
