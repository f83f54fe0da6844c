op: csr_mean_backward
doc: The gradient of csr_mean.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[S, D...]
  offsets: I[S + 1] sorted
  grad_input: T[N, D...]
properties: [finite]
gradient_of: csr_mean
examples:
  - {grad_out: [6, -1], offsets: [0, 2, 3], grad_input: [3, 3, -1, 0]}
