op: offsets_as_ids
doc: Offsets that are also the ids of a second reduction.
types: {T: [f32], I: [i32]}
args:
  input: T[N]
  offsets: I[S + 1] sorted
  out: T[V]
formula: |
  total[s] = sum(input[n] for n in N if offsets[s] <= n < offsets[s + 1])
  out[v] = sum(total[s] for s in S if offsets[s] == v)
examples:
  - {input: [1, 2, 4], offsets: [0, 2, 2, 3], out: [3, 0, 4]}
