op: touched_rows
doc: Two folds, of which the second reads the first, so the loop takes several passes. Rows have two axes.
types: {T: [f16, f32], I: [i32, u32]}
args:
  x: T[B, L, H, D]
  ids: I[B, L]
  order: I[D]
  table: T[H, V, D] inout
  hits: i64[V] accumulable
  spread: f32[V, H] optional
formula: |
  for v in unique(ids):
      top[h, d] = max(x[b, l, h, d] for b in B for l in L if ids[b, l] == v)
      g[h, d] = mean(x[b, l, h, d] - top[h, d] + table[h, v, d] for b in B for l in L if ids[b, l] == v)
      size = sum(abs(g[h, d]) for h in H for d in D)
      spread[v, h] = max(g[h, d] for d in D)
      table[h, v, d] = table[h, v, d] + g[h, order[d]] * size
      hits[v] = sum(1 for b in B for l in L if ids[b, l] == v)
bad_index: zero
examples:
  - {x: [[[[1, 4]], [[3, 2]]]], ids: [[1, 1]], order: [1, 0],
     before: {table: [[[5, 5], [2, 3]]], hits: [9, 9], spread: [[7], [7]]},
     table: [[[5, 5], [8, 6]]], hits: [9, 2], spread: [[7], [2]]}
