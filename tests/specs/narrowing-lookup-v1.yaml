op: narrowing_lookup
doc: One rounding from f64 to a narrow float.
types: {T: [f16, f8e5m2], I: [i64]}
args:
  weight: f64[V, D]
  indices: I[N...]
  out: T[N..., D]
formula: out[n, d] = weight[indices[n], d]
bad_index: keep
examples:
  - {weight: [[0.5, -3]], indices: [0, 1], before: {out: [[7, 7], [7, 7]]}, out: [[0.5, -3], [7, 7]]}
