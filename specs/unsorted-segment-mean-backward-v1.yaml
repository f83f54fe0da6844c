op: unsorted_segment_mean_backward
doc: The gradient of unsorted_segment_mean.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[S, D...]
  ids: I[N]
  grad_input: T[N, D...]
properties: [finite]
gradient_of: unsorted_segment_mean
examples:
  - {grad_out: [6, -1], ids: [0, 0, 1, 2], grad_input: [3, 3, -1, 0]}
