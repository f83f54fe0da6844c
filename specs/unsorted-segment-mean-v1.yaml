op: unsorted_segment_mean
doc: Average the rows that share an id, in any order. Empty segments are 0, and bad ids are dropped.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  input: T[N, D...]
  ids: I[N]
  out: T[S, D...]
formula: out[s, d] = mean(input[n, d] for n in N if ids[n] == s)
differentiable: [input]
examples:
  - {input: [[1, 6], [5, 4], [3, 2]], ids: [0, 2, 0], out: [[2, 4], [0, 0], [5, 4]]}
  - {input: [-1, 9, -2, -3, 9], ids: [0, 2, 1, 0, -1], out: [-2, -2]}
