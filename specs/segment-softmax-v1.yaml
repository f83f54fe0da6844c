op: segment_softmax
doc: Softmax over the rows that share an id, column by column. A bad id gives 0. Sorted ids are fastest.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  input: T[N, D...]
  ids: I[N] sorted
  num_segments: size(S)
  out: T[N, D...]
formula: |
  top[s, d] = max(input[n, d] for n in N if ids[n] == s)
  total[s, d] = sum(exp(input[n, d] - top[s, d]) for n in N if ids[n] == s)
  out[n, d] = exp(input[n, d] - top[ids[n], d]) / total[ids[n], d]
bad_index: zero
properties: [finite]
differentiable: [input]
examples:
  - {input: [1000, 1000, -inf, 3, 3], ids: [0, 0, 0, 1, 2], num_segments: 2, out: [0.5, 0.5, 0, 1, 0]}
