op: masked_fill
doc: Take value where mask is not zero, and input elsewhere. out may be input itself.
types:
  T: [f16, bf16, f32, f64, f8e4m3, f8e5m2, bool, i8, u8, i16, u16, i32, u32, i64, u64]
args:
  input: T[X...]
  mask: bool[X...] broadcast
  value: T
  out: T[X...]
formula: out[x] = value if mask[x] else input[x]
differentiable: [input]
examples:
  - {input: [[1, 2], [3, 4]], mask: [0, 1], value: -inf, out: [[1, -inf], [3, -inf]]}
  - {input: [0, 0, 1], mask: [1, 0, 0], value: 1, out: [1, 0, 1]}
