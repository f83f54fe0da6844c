op: two_hops
doc: Two keys in one op, where the second reduction gathers from the first.
types: {T: [bf16, f32], I: [i32]}
args:
  input: T[N, D]
  sources: I[N]
  targets: I[N]
  num_sources: size(U)
  out: T[V, D]
formula: |
  sent[u, d] = sum(input[n, d] for n in N if sources[n] == u)
  out[v, d] = max(sent[sources[n], d] for n in N if targets[n] == v)
bad_index: drop
examples:
  - {input: [[1], [2], [4], [8]], sources: [0, 1, 0, 2], targets: [1, 0, 1, 0], num_sources: 2,
     out: [[2], [5], [0]]}
