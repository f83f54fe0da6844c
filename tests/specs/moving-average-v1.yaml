op: moving_average
doc: Outputs that are read before they are written, with and without a reduction.
types: {T: [bf16, f32], I: [i32]}
args:
  input: T[N, D]
  ids: I[N]
  decay: f32 = 0.5
  centres: T[S, D] inout
  ages: i32[S] inout
formula: |
  centres[s, d] = decay * centres[s, d] + mean((input[n, d] for n in N if ids[n] == s), default=keep)
  ages[s] = ages[s] + 1
examples:
  - {input: [[1], [3]], ids: [1, 1], before: {centres: [[8], [6]], ages: [0, 4]},
     centres: [[8], [5]], ages: [1, 5]}
