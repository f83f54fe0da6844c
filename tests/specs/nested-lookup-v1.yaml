op: nested_lookup
doc: An index that is itself looked up, and a load with two indices.
types: {T: [f16, u8], I: [i64]}
args:
  table: T[P, V, D]
  pages: I[N...]
  remap: i32[W]
  tokens: I[N...]
  out: T[N..., D]
formula: out[n, d] = table[pages[n], remap[tokens[n]], d]
bad_index: zero
examples:
  - {table: [[[1], [2]], [[3], [4]]], pages: [0, 1, 1, 0, 2], remap: [1, 0, 5], tokens: [0, 1, 2, 3, 0],
     out: [[2], [3], [0], [0], [0]]}
