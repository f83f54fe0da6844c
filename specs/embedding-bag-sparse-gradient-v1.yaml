op: embedding_bag_sparse_gradient
doc: >
  As embedding_sparse_gradient, for the table of embedding_bag_weighted. A scale of one element serves all ids, so
  with 1 it is the gradient of embedding_bag_sum.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[B, D]
  indices: I[N]
  offsets: I[B + 1] sorted
  scale: T[N] broadcast
  padding_idx: optional i64
  table_rows: size(V)
  ids: i64[U]
  rows: T[U, D]
  count: i64[]
formula: |
  row[n] = indices[n] if segment_of(offsets, n) >= 0 else V
  for u, v in enumerate(unique(row)):
      rows[u, d] = 0 if v == padding_idx else sum(
          scale[n] * grad_out[segment_of(offsets, n), d] for n in N if row[n] == v)
      ids[u] = v
  count = len(unique(row))
bad_index: drop
examples:
  - {grad_out: [[2, 4], [8, 8], [1, 3]], indices: [0, 5, -1, 1, 5, 1, 3], offsets: [0, 4, 5, 6],
     scale: [1, 1, 1, 1, 1, 2, 1], padding_idx: 5, table_rows: 6,
     ids: [0, 1, 5], rows: [[2, 4], [4, 10], [0, 0]], count: 3}
