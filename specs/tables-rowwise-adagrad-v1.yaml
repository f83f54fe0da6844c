op: tables_rowwise_adagrad
doc: As tables_sgd, with a step of Adagrad that keeps one sum of squares for each row.
types: {T: [f16, bf16, f32], I: [i32, i64]}
args:
  weight: T[V, D] inout
  squares: f32[V] inout
  first_rows: i64[F]
  row_counts: i64[F]
  indices: I[N]
  offsets: I[F * B + 1] sorted
  scale: f32[N] broadcast
  grad_out: f32[B, F, D]
  step: i64[]
  rate: f32
  eps: f32 = 1e-8
formula: |
  bag[n] = segment_of(offsets, n)
  row[n] = first_rows[bag[n] // B] + indices[n] if 0 <= indices[n] < row_counts[bag[n] // B] else V
  for v in unique(row):
      g[d] = sum(scale[n] * grad_out[bag[n] % B, bag[n] // B, d] for n in N if row[n] == v)
      squares[v] += mean(g[d] * g[d] for d in D)
      weight[v, d] = stochastic(weight[v, d] - rate / (sqrt(squares[v]) + eps) * g[d], step)
bad_index: drop
examples:
  - {first_rows: [0, 1], row_counts: [1, 2], indices: [0, 1, 1], offsets: [0, 2, 3], scale: [1, 1, 2], step: 1,
     grad_out: [[[3, 3], [1, -1]]], rate: 2, eps: 0, before: {weight: [[1, 1], [2, 2], [3, 3]], squares: [7, 5, 12]},
     weight: [[-0.5, -0.5], [2, 2], [2, 4]], squares: [16, 5, 16]}
