op: segment_defaults
doc: argmin by key, and defaults that are a load and a literal.
types: {T: [bf16, f32], I: [i32]}
args:
  input: T[N, D...]
  ids: I[N]
  fallback: T[S, D...]
  bottom: T[S, D...]
  bottom_at: i64[S, D...]
  latest: T[S, D...]
formula: |
  bottom[s, d] = min((input[n, d] for n in N if ids[n] == s), default=fallback[s, d])
  bottom_at[s, d] = argmin((input[n, d] for n in N if ids[n] == s), default=N)
  latest[s, d] = last((input[n, d] for n in N if ids[n] == s and input[n, d] > 0), default=-inf)
examples:
  - {input: [5, 2, -4, 2, 6], ids: [0, 0, 2, 0, 3], fallback: [7, 8, 9],
     bottom: [2, 8, -4], bottom_at: [1, 5, 2], latest: [2, -inf, -inf]}
