op: row_normalise
doc: A row reduce inside an expression, whose temporary a map reads. A size is a value.
types: {T: [f16, f64]}
args:
  input: T[N..., D]
  epsilon: f32
  out: T[N..., D]
formula: |
  norm[n] = sqrt(sum(input[n, d] * input[n, d] for d in D) / D + epsilon)
  out[n, d] = input[n, d] / norm[n]
examples:
  - {input: [[1, -3], [5, 7]], epsilon: 11, out: [[0.25, -0.75], [0.7217, 1.0104]]}
