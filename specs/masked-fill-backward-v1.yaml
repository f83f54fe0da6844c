op: masked_fill_backward
doc: The gradient of masked_fill for input.
types: {T: [f16, bf16, f32, f64]}
args:
  grad_out: T[X...]
  mask: bool[X...] broadcast
  grad_input: T[X...]
properties: [finite]
gradient_of: masked_fill
examples:
  - {grad_out: [[1, 2], [3, 4]], mask: [0, 1], grad_input: [[1, 0], [3, 0]]}
