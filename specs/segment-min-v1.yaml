op: segment_min
doc: >-
  Take the minimum of the rows that share an id. Empty segments are 0, and ids out of range are dropped.
  Sorted ids are fastest.
types: {T: [f16, bf16, f32, f64, i32, i64], I: [i32, i64]}
args:
  input: T[N, D...]
  ids: I[N] sorted
  out: T[S, D...]
formula: out[s, d] = min(input[n, d] for n in N if ids[n] == s)
properties: [finite]
differentiable: [input]
examples:
  - {input: [[1, 6], [3, 2], [5, 4]], ids: [0, 0, 2], out: [[1, 2], [0, 0], [5, 4]]}
  - {input: [9, -1, -3, -2, 9], ids: [-1, 0, 0, 1, 2], out: [-3, -2]}
