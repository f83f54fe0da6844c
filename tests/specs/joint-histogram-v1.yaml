op: joint_histogram
doc: A key that is computed into a temporary.
types: {T: [f32, i32], I: [i32]}
args:
  weights: T[N]
  rows: I[N]
  columns: u8[N]
  width: i64
  out: T[S] accumulable
formula: |
  cell[n] = rows[n] * width + columns[n]
  out[s] = sum(weights[n] for n in N if cell[n] == s)
examples:
  - {weights: [1, 2, 4, 8], rows: [0, 1, 1, 2], columns: [1, 0, 0, 0], width: 2, out: [0, 1, 6, 0]}
