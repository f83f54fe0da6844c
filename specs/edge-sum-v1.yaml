op: edge_sum
doc: >
  For each node and head, sum the rows at the sources of the edges that point to it, each times its edge's gain.
  Edges with a bad end are left out.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  x: T[U, H, D]
  gain: T[E, H]
  source: I[E]
  target: I[E]
  out: T[V, H, D]
formula: out[v, h, d] = sum(gain[e, h] * x[source[e], h, d] for e in E if target[e] == v)
bad_index: drop
differentiable: [x, gain]
examples:
  - {x: [[[1, 2]], [[3, 4]]], gain: [[2], [0.5], [1], [1]], source: [0, 1, 7, 1], target: [2, 2, 0, -1],
     out: [[[0, 0]], [[0, 0]], [[3.5, 6]]]}
