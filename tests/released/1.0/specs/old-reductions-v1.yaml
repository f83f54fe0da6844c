op: old_reductions
doc: Each reducer and kind of key, temporaries, and the words for outputs.
types: {T: [f32]}
args:
  x: T[N, D]
  ids: i64[N]
  ranks: u32[N] sorted
  ends: i32[S + 1] sorted
  groups: size(G)
  total: T[S, D] accumulable
  low: T[S, D] inout
  place: i64[S, D] optional
  rows: T[N]
formula:
  - total[s, d] = sum(x[n, d] for n in N if ends[s] <= n < ends[s + 1] and x[n, d] > 0)
  - low[s, d] += min(x[n, d] for n in N if ids[n] == s)
  - place[s, d] = argmax((x[n, d] for n in N if ranks[n] == s), default=keep)
  - top[g, d] = max((x[n, d] for n in N if ids[n] == g), default=7)
  - middle[s, d] = mean(x[n, d] for n in N if ranks[n] == s)
  - newest[n] = last(x[n, d] for d in D if valid(ids[n], S))
  - least[n] = argmin(x[n, d] for d in D)
  - rows[n] = prod(top[ids[n], d] - middle[segment_of(ends, n), d] for d in D) + newest[n] + least[n]
bad_index: drop
examples:
  - {x: [[1, -2], [3, 4], [6, 5]], ids: [1, 0, 1], ranks: [0, 0, 1], ends: [0, 2, 3], groups: 2, accumulate: true,
     before: {total: [[10, 10], [10, 10]], low: [[1, 1], [1, 1]], place: [[9, 9], [9, 9]]},
     total: [[14, 14], [16, 15]], low: [[4, 5], [2, -1]], place: [[1, 1], [2, 2]], rows: [15, 7, 6]}
