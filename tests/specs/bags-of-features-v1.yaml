op: bags_of_features
doc: Offsets along two axes, with an index that depends on both the bag and the term.
types: {T: [f32], I: [i32]}
args:
  table: T[V, D]
  shift: I[F]
  ids: I[N]
  offsets: I[B * F + 1] sorted
  out: T[F, B, D] accumulable
formula: |
  out[f, b, d] = (max(table[ids[n] + shift[f], d] for n in N if offsets[f + b * F] <= n < offsets[b * F + f + 1])
                  + mean(n for n in N if offsets[b * F + f] <= n < offsets[b * F + f + 1]) * b)
bad_index: drop
examples:
  - {table: [[1], [2], [3]], shift: [0, 1], ids: [0, 1, 2, 0, 1], offsets: [0, 1, 2, 4, 5], out: [[[1], [5.5]], [[3], [7]]]}
