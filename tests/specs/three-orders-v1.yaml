op: three_orders
doc: Two lists of offsets and sorted ids, with one output that is updated and one that is overwritten.
types: {T: [f32], I: [i32]}
args:
  scale: T[B]
  bags: I[B + 1] sorted
  parts: I[P + 1] sorted
  ids: I[N] sorted
  ages: T[N] inout
  out: T[S]
formula: |
  ages[n] = ages[n] + segment_of(parts, n)
  out[s] = sum(scale[segment_of(bags, n)] for n in N if ids[n] == s)
bad_index: drop
examples:
  - {scale: [1, 10], bags: [0, 1, 3], parts: [0, 2, 3], ids: [1, 0, 1], before: {ages: [4, 5, 6]},
     ages: [4, 5, 7], out: [10, 11]}
