op: one_hot
doc: A row of zeros per index, with a one at that index. A bad index gives all zeros.
types:
  T: [f16, bf16, f32, f64, f8e4m3, f8e5m2, bool, i8, u8, i16, u16, i32, u32, i64, u64]
  I: [i32, i64]
args:
  indices: I[N...]
  out: T[N..., C]
formula: out[n, c] = 1 if indices[n] == c else 0
properties: [finite]
examples:
  - {indices: [2, 0, 3, -1], out: [[0, 0, 1], [1, 0, 0], [0, 0, 0], [0, 0, 0]]}
