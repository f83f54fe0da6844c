op: embedding_bag_sum
doc: Sum the table rows of each bag. Padding and bad indices are left out, and an empty bag is 0.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  weight: T[V, D]
  indices: I[N]
  offsets: I[B + 1] sorted
  padding_idx: optional i64
  out: T[B, D]
formula: |
  out[b, d] = sum(weight[indices[n], d] for n in N
                  if offsets[b] <= n < offsets[b + 1] and indices[n] != padding_idx)
bad_index: drop
differentiable: [weight]
examples:
  - {weight: [[1], [5], [9]], indices: [0, 1, 2], offsets: [0, 2], out: [[6]]}
  - {weight: [[1, 8], [3, 2], [7, 7]], indices: [0, 2, -1, 1, 2, 1], offsets: [0, 4, 5, 6], padding_idx: 2,
     out: [[4, 10], [0, 0], [3, 2]]}
