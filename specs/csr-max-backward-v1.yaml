op: csr_max_backward
doc: The gradient of csr_max. Equal terms share it evenly.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[S, D...]
  input: T[N, D...]
  out: T[S, D...]
  offsets: I[S + 1] sorted
  grad_input: T[N, D...]
gradient_of: csr_max
examples:
  - {grad_out: [-1, 1], input: [4, 4, 2, 4], out: [4, 2], offsets: [0, 2, 3], grad_input: [-0.5, -0.5, 1, 0]}
  - {grad_out: [6, 1], input: [1, 3, 2, 4], out: [3, 2], offsets: [0, 2, 3], grad_input: [0, 6, 1, 0]}
