op: segment_softmax_backward
doc: The gradient of segment_softmax, from its output.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[N, D...]
  out: T[N, D...]
  ids: I[N] sorted
  num_segments: size(S)
  grad_input: T[N, D...]
gradient_of: segment_softmax
examples:
  - {grad_out: [4, 0, 3, 1], out: [0.25, 0.75, 1, 0], ids: [0, 0, 1, 2], num_segments: 2,
     grad_input: [0.75, -0.75, 0, 0]}
