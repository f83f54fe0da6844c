format: 1
op: old_lookup
doc: Scalars of each kind, positions, broadcasts and the functions.
types: {T: [bfloat16, F32], I: [i32, int64]}
args:
  table: T[A..., V, B...]
  axis: position(V)
  indices: I[N]
  mask: bool[A..., N, B...] broadcast
  skipped: optional i64
  gain: f32 = 1e0
  fill: T
  out: T[A..., N, B...]
formula: |
  out[a, n, b] = (fill if indices[n] == skipped or not mask[a, n, b] else
                  gain * minimum(maximum(abs(table[a, indices[n], b]), sqrt(4)), exp(log(8))) + -n / N)
bad_index: keep
properties: []
examples:
  - {table: [-1, 4, 9], axis: 0, indices: [0, 1, 2, 7], mask: true, skipped: 1, fill: -inf,
     before: {out: [5, 5, 5, 5]}, out: [2, -inf, 7.5, 5]}
