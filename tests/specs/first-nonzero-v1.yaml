op: first_nonzero
doc: Operators that use an operand twice, nested so deeply that the kernels name its parts.
args:
  x: f16[N, D]
  y: f16[V, D]
  picks: i32[N]
  low: f16[N]
  out: f16[N, D]
formula: >-
  out[n, d] = ((((((x[n, d] or y[picks[n], d]) and low[n] - 1) or x[n, d] + 2) and x[n, d] - 5) or low[n] * 3)
  or (0 < (0 < (0 < (low[n] < x[n, d] < 9) < 2) < 2) < 2) + 0.5) or 7
bad_index: zero
examples:
  - {x: [[0, 5], [5, 0], [-2, 1]], y: [[1, 1]], picks: [0, 1, 0], low: [0, 2, 1], out: [[-5, 1.5], [6, 0], [3, -4]]}
