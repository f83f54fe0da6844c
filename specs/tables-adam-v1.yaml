op: tables_adam
doc: >
  As tables_sgd, with a step of Adam. Steps count from 1. The averages and the decoupled decay apply only to the
  rows that are hit.
types: {T: [f16, bf16, f32], I: [i32, i64]}
args:
  weight: T[V, D] inout
  average: f32[V, D] inout
  squares: f32[V, D] inout
  first_rows: i64[F]
  row_counts: i64[F]
  indices: I[N]
  offsets: I[F * B + 1] sorted
  scale: f32[N] broadcast
  grad_out: f32[B, F, D]
  step: i64[]
  rate: f32
  beta1: f32 = 0.9
  beta2: f32 = 0.999
  eps: f32 = 1e-8
  decay: f32 = 0
formula: |
  gain1 = 1 / (1 - beta1 ** step)
  gain2 = 1 / (1 - beta2 ** step)
  bag[n] = segment_of(offsets, n)
  row[n] = first_rows[bag[n] // B] + indices[n] if 0 <= indices[n] < row_counts[bag[n] // B] else V
  for v in unique(row):
      g[d] = sum(scale[n] * grad_out[bag[n] % B, bag[n] // B, d] for n in N if row[n] == v)
      average[v, d] = beta1 * average[v, d] + (1 - beta1) * g[d]
      squares[v, d] = beta2 * squares[v, d] + (1 - beta2) * g[d] * g[d]
      weight[v, d] = stochastic(weight[v, d] - rate * (
          average[v, d] * gain1 / (sqrt(squares[v, d] * gain2) + eps) + decay * weight[v, d]), step)
bad_index: drop
examples:
  - {first_rows: [0, 1], row_counts: [1, 2], indices: [0, 1, 1], offsets: [0, 2, 3], scale: [1, 1, 2], step: 1,
     grad_out: [[[3, 3], [1, -1]]], rate: 2, beta1: 0.5, beta2: 0.75, eps: 0, decay: 0.25,
     before: {weight: [[1, 1], [2, 2], [3, 3]], average: [[1, 0], [1, 1], [0, 0]], squares: [[0, 0], [1, 1], [4, 0]]},
     weight: [[-2.1667, -1.5], [2, 2], [0.5, 3.5]], average: [[2, 1.5], [1, 1], [1, -1]],
     squares: [[2.25, 2.25], [1, 1], [4, 1]]}
