op: scatter_add_backward
doc: The gradient of scatter_add for src. That for out's old contents is grad_out itself.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[A..., V, B...]
  axis: position(V)
  indices: I[A..., N, B...]
  grad_src: T[A..., N, B...]
properties: [finite]
gradient_of: scatter_add
examples:
  - {grad_out: [[1, 2, 3], [4, 5, 6]], axis: 1, indices: [[2, 2], [3, 1]], grad_src: [[3, 3], [0, 5]]}
