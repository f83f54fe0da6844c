op: running_bag_max
doc: A reduction by offsets that updates its output.
types: {T: [f32], I: [i64]}
args:
  input: T[N, D]
  offsets: I[S + 1] sorted
  out: T[S, D] inout
formula: |
  out[s, d] = maximum(out[s, d], max((input[n, d] for n in N if offsets[s] <= n < offsets[s + 1]), default=keep))
examples:
  - {input: [[1], [7], [4]], offsets: [0, 2, 2, 3], before: {out: [[5], [6], [9]]}, out: [[7], [6], [9]]}
