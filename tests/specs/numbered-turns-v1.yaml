op: numbered_turns
doc: Two loops and a count before them. The second has no fold, and runs over what the first has written.
types: {T: [bf16, f64]}
args:
  x: T[N, D]
  bag: i32[M]
  ids: i16[M]
  decay: T[V, K, D]
  latest: T[U, D]
  first: i64[U]
  picked: i32[U] inout
  state: T[V, D] inout
  total: i64[]
formula: |
  total = 2 * len(unique(ids))
  for u, v in enumerate(unique(ids)):
      latest[u, d] = last(x[bag[m], d] for m in M if ids[m] == v)
      first[u] = argmin(bag[m] for m in M if ids[m] == v) + u * len(unique(ids))
      picked[u] = v // 2
  for v in unique(picked):
      state[v, d] -= sum(decay[v, k, d] for k in K) * v
bad_index: drop
examples:
  - {x: [[1], [2], [3]], bag: [2, 1, 0, 1], ids: [2, 0, 2, 3], decay: [[[1], [2]], [[3], [4]], [[5], [6]], [[7], [8]]],
     before: {picked: [0, 0], state: [[1], [1], [1], [1]]},
     latest: [[2], [1]], first: [1, 5], picked: [0, 1], state: [[1], [-6], [1], [1]], total: 6}
