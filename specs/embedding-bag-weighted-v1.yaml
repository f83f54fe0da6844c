op: embedding_bag_weighted
doc: >-
  Sum the table rows of each bag, each times its own scale. Padding and bad indices are left out, and an
  empty bag is 0.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  weight: T[V, D]
  indices: I[N]
  offsets: I[B + 1] sorted
  scale: T[N]
  padding_idx: optional i64
  out: T[B, D]
formula: |
  out[b, d] = sum(scale[n] * weight[indices[n], d] for n in N
                  if offsets[b] <= n < offsets[b + 1] and indices[n] != padding_idx)
bad_index: drop
differentiable: [weight, scale]
examples:
  - {weight: [[1], [5], [9]], indices: [0, 1, 2], offsets: [0, 2], scale: [2, -1, 3], out: [[-3]]}
  - {weight: [[1, 8], [3, 2], [7, 7]], indices: [0, 2, -1, 1, 2, 1], offsets: [0, 4, 5, 6], padding_idx: 2,
     scale: [0.5, 1, 1, 2, 1, -1], out: [[6.5, 8], [0, 0], [-3, -2]]}
