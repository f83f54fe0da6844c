op: segment_sum
doc: >-
  Sum the rows that share an id. Empty segments are 0, and ids out of range are dropped. Sorted ids are
  fastest.
types: {T: [f16, bf16, f32, f64, i32, i64], I: [i32, i64]}
args:
  input: T[N, D...]
  ids: I[N] sorted
  out: T[S, D...]
formula: out[s, d] = sum(input[n, d] for n in N if ids[n] == s)
differentiable: [input]
examples:
  - {input: [[1, 2], [3, 4], [5, 6]], ids: [0, 0, 2], out: [[4, 6], [0, 0], [5, 6]]}
  - {input: [1, 2, 4, 8], ids: [-1, 1, 1, 2], out: [0, 6]}
