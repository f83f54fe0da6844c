op: index_select_backward
doc: The gradient of index_select.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[A..., N..., B...]
  axis: position(V)
  indices: I[N...]
  grad_src: T[A..., V, B...] accumulable
gradient_of: index_select
examples:
  - {grad_out: [[1, 2, 3], [4, 5, 6]], axis: -1, indices: [2, 0, 2], grad_src: [[2, 0, 4], [5, 0, 10]]}
