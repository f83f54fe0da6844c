op: rewritten_indices
doc: One index, and the test before another, are rewritten between two uses. `seen` may also overwrite `wanted`.
args:
  table: f32[V]
  at: i32[N] inout
  fixed: i32[N]
  live: i32[N] inout
  wanted: f32[N]
  seen: f32[N]
  later: f32[N]
formula: |
  seen[n] = table[at[n]] + (table[fixed[n]] if live[n] > 0 and wanted[n] > 0 else 0)
  at[n] = at[n] - 2
  live[n] = 1 - live[n]
  later[n] = table[at[n]] + (table[fixed[n]] if live[n] > 0 else 0)
bad_index: zero
examples:
  - {table: [1, 2, 4], fixed: [0, 1, 5, 5], wanted: [1, 1, 1, 1], before: {at: [2, 3, 9, 0], live: [1, 0, 1, 0]},
     seen: [5, 0, 0, 1], at: [0, 1, 7, -2], live: [0, 1, 0, 1], later: [1, 4, 0, 0]}
