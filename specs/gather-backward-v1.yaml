op: gather_backward
doc: The gradient of gather.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[A..., N, B...]
  axis: position(V)
  indices: I[A..., N, B...]
  grad_src: T[A..., V, B...] accumulable
gradient_of: gather
examples:
  - {grad_out: [[1, 2], [3, 4]], axis: 1, indices: [[2, 2], [3, 1]], grad_src: [[0, 0, 3], [0, 4, 0]]}
