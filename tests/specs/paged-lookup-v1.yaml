op: paged_lookup
doc: A bad index that reaches a subscript through temporaries, an output, arithmetic, valid and segment_of.
args:
  table: i64[P]
  blocks: i64[N]
  ends: i64[B + 1] sorted
  cache: f32[V, D]
  page: i32[N]
  out: f32[N, D]
  plain: i64[N]
  tested: f32[N]
formula: |
  page[n] = table[blocks[n]]
  next[n] = page[n] + 1
  bag[n] = segment_of(ends, n)
  out[n, d] = cache[next[n] * 2 - 1, d]
  plain[n] = next[n] + 10 * bag[n]
  tested[n] = cache[bag[n], 0] if valid(page[n], V) else -1
bad_index: zero
examples:
  - {table: [1, 0, 7], blocks: [0, -1, 2, 3, 1, 1], ends: [0, 4, 5], cache: [[1, 2], [3, 4], [5, 6], [7, 8]],
     page: [1, 0, 7, 0, 0, 0], out: [[7, 8], [0, 0], [0, 0], [0, 0], [3, 4], [3, 4]],
     plain: [2, 1, 8, 1, 11, 1], tested: [1, 0, -1, 0, 3, 0]}
