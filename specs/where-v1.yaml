op: where
doc: Take a where cond is not zero, and b elsewhere. Each input broadcasts on its own.
types:
  T: [f16, bf16, f32, f64, f8e4m3, f8e5m2, bool, i8, u8, i16, u16, i32, u32, i64, u64]
args:
  cond: bool[X...] broadcast
  a: T[X...] broadcast
  b: T[X...] broadcast
  out: T[X...]
formula: out[x] = a[x] if cond[x] else b[x]
properties: [finite]
differentiable: [a, b]
examples:
  - {cond: [1, 0, 2], a: [1, 2, 3], b: [4, 5, 6], out: [1, 5, 3]}
  - {cond: [[1], [0]], a: [1, 0], b: 0, out: [[1, 0], [0, 0]]}
