op: tables_mean
doc: As tables_sum, with the mean of each bag. An empty bag is 0.
types: {T: [f16, bf16, f32], I: [i32, i64]}
args:
  weight: T[V, D]
  first_rows: i64[F]
  row_counts: i64[F]
  indices: I[N]
  offsets: I[F * B + 1] sorted
  out: f32[B, F, D]
formula: |
  out[b, f, d] = mean(weight[first_rows[f] + indices[n] if 0 <= indices[n] < row_counts[f] else V, d]
                      for n in N if offsets[f * B + b] <= n < offsets[f * B + b + 1])
bad_index: drop
differentiable: [weight]
examples:
  - {weight: [[1], [2], [10], [20], [30]], first_rows: [0, 2], row_counts: [2, 3], indices: [0, 1, 2, 0, 2, 1],
     offsets: [0, 2, 3, 5, 6], out: [[[1.5], [20]], [[0], [20]]]}
