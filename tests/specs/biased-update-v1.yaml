op: biased_update
doc: What stands beside a reduction is added to the elements that have no terms too.
args:
  input: f32[N, D]
  ids: i32[N]
  out: f32[S, D] accumulable
formula: out[s, d] = sum(input[n, d] for n in N if ids[n] == s) + 1
examples:
  - {input: [[1], [2]], ids: [2, 2], out: [[1], [1], [4]]}
  - {input: [[1], [2]], ids: [2, 2], accumulate: true, before: {out: [[10], [20], [30]]}, out: [[11], [21], [34]]}
