op: paged_keep
doc: A bad index in a temporary leaves the output that it picks unwritten. The last row is N - 1.
args:
  table: i32[P]
  blocks: i32[N]
  cache: f32[V]
  out: f32[N]
formula: |
  page[n] = table[blocks[n]]
  out[n] = cache[page[n]] + cache[V - 1]
bad_index: keep
examples:
  - {table: [1, 5], blocks: [0, -1, 1], cache: [1, 2, 40], before: {out: [9, 9, 9]}, out: [42, 9, 9]}
