op: batched_segment_sum
doc: A sorted key that has a batch axis.
types: {T: [bf16, f32], I: [i32]}
args:
  input: T[B, N, D]
  ids: I[B, N] sorted
  out: T[B, S, D]
formula: out[b, s, d] = sum(input[b, n, d] for n in N if ids[b, n] == s)
examples:
  - {input: [[[1], [2], [4]], [[8], [16], [32]]], ids: [[0, 0, 1], [1, 1, 2]], out: [[[3], [4]], [[0], [24]]]}
