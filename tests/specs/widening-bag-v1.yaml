op: widening_bag
doc: A narrow table with an f32 output.
types: {W: [bf16, f8e4m3], I: [u32]}
args:
  weight: W[V, D]
  indices: I[N]
  offsets: I[B + 1] sorted
  out: f32[B, D]
formula: out[b, d] = sum(weight[indices[n], d] for n in N if offsets[b] <= n < offsets[b + 1])
bad_index: drop
examples:
  - {weight: [[256], [1]], indices: [0, 1, 2, 1], offsets: [0, 3, 4], out: [[257], [1]]}
