op: batched_segment_centre
doc: A sorted key that has a batch axis, and is then an index into the temporary.
types: {T: [bf16, f32], I: [i32]}
args:
  input: T[B, N, D]
  ids: I[B, N] sorted
  num_segments: size(S)
  out: T[B, N, D]
formula: |
  centre[b, s, d] = mean(input[b, n, d] for n in N if ids[b, n] == s)
  out[b, n, d] = input[b, n, d] - centre[b, ids[b, n], d]
bad_index: zero
examples:
  - {input: [[[1], [3], [4]], [[8], [16], [32]]], ids: [[0, 0, 1], [1, 1, 2]], num_segments: 2,
     out: [[[-1], [1], [0]], [[-4], [4], [0]]]}
