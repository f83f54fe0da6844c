op: tables_sgd
doc: >
  Take the gradient of tables_weighted, and a step of SGD on the rows that are hit. A scale of one element serves
  all ids. Half tables are rounded at random, so step should differ from call to call.
types: {T: [f16, bf16, f32], I: [i32, i64]}
args:
  weight: T[V, D] inout
  first_rows: i64[F]
  row_counts: i64[F]
  indices: I[N]
  offsets: I[F * B + 1] sorted
  scale: f32[N] broadcast
  grad_out: f32[B, F, D]
  step: i64[]
  rate: f32
formula: |
  bag[n] = segment_of(offsets, n)
  row[n] = first_rows[bag[n] // B] + indices[n] if 0 <= indices[n] < row_counts[bag[n] // B] else V
  for v in unique(row):
      g[d] = sum(scale[n] * grad_out[bag[n] % B, bag[n] // B, d] for n in N if row[n] == v)
      weight[v, d] = stochastic(weight[v, d] - rate * g[d], step)
bad_index: drop
examples:
  - {first_rows: [0, 1], row_counts: [1, 2], indices: [0, 1, 1], offsets: [0, 2, 3], scale: [1, 1, 2], step: 1,
     grad_out: [[[3, 3], [1, -1]]], rate: 2, before: {weight: [[1, 1], [2, 2], [3, 3]]},
     weight: [[-5, -5], [2, 2], [-1, 7]]}
