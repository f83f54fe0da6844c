op: row_statistics
doc: The row reduce with each arithmetic reducer, filters on the values, and defaults.
types: {T: [f16, f64]}
args:
  input: T[N, D]
  fallback: T = -1
  average: T[N]
  product: T[N]
  positives: i64[N]
formula: |
  average[n] = mean((input[n, d] for d in D if input[n, d] > 0), default=fallback)
  product[n] = prod(input[n, d] for d in D if input[n, d] != 0 and d != 1)
  positives[n] = sum(1 for d in D if input[n, d] > 0)
examples:
  - {input: [[2, 4, 0, -3], [0, -1, 0, 0]], average: [3, -1], product: [-6, 1], positives: [2, 0]}
