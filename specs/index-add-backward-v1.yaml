op: index_add_backward
doc: The gradient of index_add for src. That for out's old contents is grad_out itself.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[A..., V, B...]
  axis: position(V)
  indices: I[N]
  alpha: T = 1
  grad_src: T[A..., N, B...]
gradient_of: index_add
examples:
  - {grad_out: [[1, 2], [3, 4]], axis: 0, indices: [1, 2, 1], alpha: 2, grad_src: [[6, 8], [0, 0], [6, 8]]}
