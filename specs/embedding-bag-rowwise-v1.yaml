op: embedding_bag_rowwise
doc: >-
  Sum the table rows of each bag, where a row is its codes times its scale, plus its bias. Bad indices are left
  out, and an empty bag is 0.
types: {Q: [u8, u4], S: [f16, f32], I: [i32, i64]}
args:
  codes: Q[V, D]
  scale: S[V]
  bias: S[V]
  indices: I[N]
  offsets: I[B + 1] sorted
  out: f32[B, D]
formula: |
  out[b, d] = sum(fma(scale[indices[n]], codes[indices[n], d], bias[indices[n]])
                  for n in N if offsets[b] <= n < offsets[b + 1])
bad_index: drop
differentiable: [scale, bias]
examples:
  - {codes: [[1, 8], [3, 2]], scale: [0.5, 2], bias: [-1, 1], indices: [0, 2, 1, 1], offsets: [0, 3, 3, 4],
     out: [[6.5, 8], [0, 0], [7, 5]]}
