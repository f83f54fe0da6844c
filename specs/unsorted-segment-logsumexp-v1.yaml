op: unsorted_segment_logsumexp
doc: >
  The logarithm of the sum of the exponentials of the rows that share an id, with no overflow. An empty segment
  is -inf, and bad ids are dropped.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  input: T[N, D...]
  ids: I[N]
  out: T[S, D...]
formula: |
  top[s, d] = max(input[n, d] for n in N if ids[n] == s and abs(input[n, d]) != inf)
  total[s, d] = sum(exp(input[n, d] - top[s, d]) for n in N if ids[n] == s and input[n, d] != -inf)
  out[s, d] = top[s, d] + log(total[s, d])
differentiable: [input]
examples:
  - {input: [1000, 3, 1000, -inf, 9], ids: [0, 1, 0, 3, 7], out: [1000.6931, 3, -inf, -inf]}
  - {input: [inf, 2, -inf, inf, inf], ids: [0, 0, 1, 1, 2], out: [inf, inf, inf]}
