op: guarded_lookup
doc: Tests that meet a bad index of their own, or that vary along the row, excuse no fault.
types: {T: [f32]}
args:
  weight: T[V, D]
  limit: T[L]
  kinds: i32[N]
  indices: i64[N]
  shown: bool[D]
  skipped: bool[N]
  out: T[N, D]
formula: out[n, d] = weight[indices[n], d] if limit[kinds[n]] > 0 and not (skipped[n] or not shown[d]) else 1
bad_index: zero
examples:
  - {weight: [[5, 6]], limit: [2], kinds: [0, 1, 0], indices: [0, 0, 7], shown: [1, 0], skipped: [0, 0, 1],
     out: [[5, 1], [0, 0], [1, 1]]}
