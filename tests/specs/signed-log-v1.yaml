op: signed_log
doc: The element-wise builtins, with required scalars.
types: {T: [f32, f64]}
args:
  input: T[X...]
  low: f32
  high: T
  flips: bool
  out: T[X...]
  root: T[X...] optional
formula: |
  out[x] = minimum(maximum(log(abs(input[x])), low), high) * (-1 if flips and input[x] < 0 else 1)
  root[x] = sqrt(abs(input[x]))
examples:
  - {input: [1, 0, -4, 100], low: -2, high: 3, flips: true, out: [0, -2, -1.3863, 3], root: [1, 0, 2, 10]}
