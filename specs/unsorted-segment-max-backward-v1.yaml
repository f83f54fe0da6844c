op: unsorted_segment_max_backward
doc: The gradient of unsorted_segment_max. Equal terms share it evenly.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[S, D...]
  input: T[N, D...]
  out: T[S, D...]
  ids: I[N]
  grad_input: T[N, D...]
gradient_of: unsorted_segment_max
examples:
  - {grad_out: [-1, 1], input: [4, 4, 2, 4], out: [4, 2], ids: [0, 0, 1, 2], grad_input: [-0.5, -0.5, 1, 0]}
  - {grad_out: [6, 1], input: [1, 3, 2, 4], out: [3, 2], ids: [0, 0, 1, 2], grad_input: [0, 6, 1, 0]}
