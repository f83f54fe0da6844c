op: running_segment_sum
doc: A reduction by sorted ids that may add to its output.
types: {T: [f32], I: [i32]}
args:
  input: T[N, D]
  ids: I[N] sorted
  out: T[S, D] accumulable
formula: out[s, d] = sum(input[n, d] for n in N if ids[n] == s)
examples:
  - {input: [[1], [2], [4]], ids: [1, 0, 1], out: [[2], [5]]}
