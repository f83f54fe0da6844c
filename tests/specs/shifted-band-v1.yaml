op: shifted_band
doc: Axes and sizes as values, and as parts of an index.
types: {T: [f32, i64]}
args:
  input: T[R, C]
  shift: i32
  out: T[R, C]
formula: out[r, c] = input[r, c + shift] + r * C if c <= r else R - c
bad_index: zero
examples:
  - {input: [[1, 2, 3], [4, 5, 6], [7, 8, 9]], shift: 1, out: [[2, 2, 1], [8, 9, 1], [14, 15, 0]]}
