op: unsorted_segment_prod_backward
doc: The gradient of unsorted_segment_prod. It is exact at zeros.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[S, D...]
  input: T[N, D...]
  ids: I[N]
  grad_input: T[N, D...]
gradient_of: unsorted_segment_prod
examples:
  - {grad_out: [1, 1], input: [2, 0, 3, 0, 0, 3], ids: [0, 0, 0, 1, 1, 1], grad_input: [0, 6, 0, 0, 0, 0]}
  - {grad_out: [2, 3], input: [2, 4, 5, 7], ids: [0, 0, 1, 2], grad_input: [8, 4, 3, 0]}
