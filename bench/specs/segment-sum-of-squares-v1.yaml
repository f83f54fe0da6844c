op: segment_sum_of_squares
doc: Sum the squares of the rows that share an id. Sorted ids are fastest.
types: {T: [bf16, f32], I: [i32, i64]}
args:
  input: T[N, D...]
  ids: I[N] sorted
  out: T[S, D...]
formula: out[s, d] = sum(input[n, d] * input[n, d] for n in N if ids[n] == s)
examples:
  - {input: [[1, 2], [3, -4], [5, 6]], ids: [0, 0, 2], out: [[10, 20], [0, 0], [25, 36]]}
