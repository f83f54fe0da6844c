op: batched_csr_mean
doc: Offsets that all of a batch shares, with the position of a term as a value.
types: {T: [bf16, f32], I: [i32]}
args:
  input: T[B..., N]
  offsets: I[S + 1] sorted
  out: T[B..., S]
formula: out[b, s] = mean(input[b, n] * (n - offsets[s]) for n in N if offsets[s] <= n < offsets[s + 1])
examples:
  - {input: [[1, 2, 3, 4], [5, 6, 7, 8]], offsets: [0, 2, 2, 4], out: [[1, 0, 2], [3, 0, 4]]}
