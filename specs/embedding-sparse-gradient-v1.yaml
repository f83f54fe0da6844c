op: embedding_sparse_gradient
doc: >
  The gradient of embedding for a table of V rows, as the distinct ids in rising order, their rows, and their count.
  The outputs have room for U of them, and the rest of that room is left as it is. Row padding_idx gets zeros.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[N..., D]
  indices: I[N...]
  padding_idx: optional i64
  table_rows: size(V)
  ids: i64[U]
  rows: T[U, D]
  count: i64[]
formula: |
  for u, v in enumerate(unique(indices)):
      rows[u, d] = sum(grad_out[n, d] for n in N if indices[n] == v and indices[n] != padding_idx)
      ids[u] = v
  count = len(unique(indices))
examples:
  - {grad_out: [[1, 2], [3, 4], [5, 6], [7, 8], [9, 9]], indices: [7, 1, 7, 0, 9], padding_idx: 1, table_rows: 8,
     ids: [0, 1, 7], rows: [[7, 8], [0, 0], [6, 8]], count: 3}
