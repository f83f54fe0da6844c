op: csr_mean
doc: Average the rows from each offset up to the next. Empty segments are 0.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  input: T[N, D...]
  offsets: I[S + 1] sorted
  out: T[S, D...]
formula: out[s, d] = mean(input[n, d] for n in N if offsets[s] <= n < offsets[s + 1])
differentiable: [input]
examples:
  - {input: [[1, 6], [3, 2], [5, 4]], offsets: [0, 2, 2, 3], out: [[2, 4], [0, 0], [5, 4]]}
  - {input: [9, -1, -3, -2, 9], offsets: [1, 3, 4], out: [-2, -2]}
