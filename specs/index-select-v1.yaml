op: index_select
doc: Copy one slice of src along an axis per index. A bad index leaves its slice unwritten.
types:
  T: [f16, bf16, f32, f64, f8e4m3, f8e5m2, bool, i8, u8, i16, u16, i32, u32, i64, u64]
  I: [i32, i64]
args:
  src: T[A..., V, B...]
  axis: position(V)
  indices: I[N...]
  out: T[A..., N..., B...]
formula: out[a, n, b] = src[a, indices[n], b]
bad_index: keep
properties: [finite]
differentiable: [src]
examples:
  - {src: [[1, 2, 3], [4, 5, 6]], axis: -1, indices: [2, 0], out: [[3, 1], [6, 4]]}
  - {src: [[1, 0], [0, 1]], axis: 0, indices: [1, 2, 0], before: {out: [[1, 1], [1, 1], [1, 1]]},
     out: [[0, 1], [1, 1], [1, 0]]}
  - {src: [[1, 2, 3], [4, 5, 6]], axis: 1, indices: 1, out: [2, 5]}
