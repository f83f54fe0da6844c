op: edge_dot
doc: For each edge and head, the dot product of the rows at its two ends. An edge with a bad end gives 0.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  keys: T[U, H, D]
  queries: T[V, H, D]
  source: I[E]
  target: I[E]
  out: T[E, H]
formula: out[e, h] = sum(queries[target[e], h, d] * keys[source[e], h, d] for d in D)
bad_index: drop
differentiable: [keys, queries]
examples:
  - {keys: [[[1, 2]], [[3, 4]]], queries: [[[5, -1]]], source: [1, 0, 2], target: [0, 0, 0], out: [[11], [3], [0]]}
