op: where_backward
doc: The gradients of where. Each has the output's full shape, also if its input was broadcast.
types: {T: [f16, bf16, f32, f64]}
args:
  grad_out: T[X...]
  cond: bool[X...] broadcast
  grad_a: T[X...] optional
  grad_b: T[X...] optional
properties: [finite]
gradient_of: where
examples:
  - {grad_out: [1, 2, 3], cond: [1, 0, 1], grad_a: [1, 0, 3], grad_b: [0, 2, 0]}
