op: embedding_bag_rowwise_weighted
doc: The same as embedding_bag_rowwise, with a gain for each index.
types: {Q: [u8, u4], S: [f16, f32], I: [i32, i64]}
args:
  codes: Q[V, D]
  scale: S[V]
  bias: S[V]
  indices: I[N]
  offsets: I[B + 1] sorted
  gain: f32[N]
  out: f32[B, D]
formula: |
  out[b, d] = sum(fma(gain[n] * scale[indices[n]], codes[indices[n], d], gain[n] * bias[indices[n]])
                  for n in N if offsets[b] <= n < offsets[b + 1])
bad_index: drop
differentiable: [scale, bias, gain]
examples:
  - {codes: [[1, 8], [3, 2]], scale: [0.5, 2], bias: [-1, 1], indices: [0, 2, 1, 1], offsets: [0, 3, 3, 4],
     gain: [2, 9, 1, -1], out: [[6, 11], [0, 0], [-7, -5]]}
