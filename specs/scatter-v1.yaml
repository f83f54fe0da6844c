op: scatter
doc: Write each element of src into out along an axis. Of duplicates the last wins; bad indices are dropped.
types:
  T: [f16, bf16, f32, f64, f8e4m3, f8e5m2, bool, i8, u8, i16, u16, i32, u32, i64, u64]
  I: [i32, i64]
args:
  src: T[A..., N, B...]
  axis: position(V)
  indices: I[A..., N, B...]
  out: T[A..., V, B...] inout
formula: out[a, v, b] = last((src[a, n, b] for n in N if indices[a, n, b] == v), default=keep)
differentiable: [src, out]
examples:
  - {src: [[1, 2], [3, 4]], axis: 1, indices: [[2, 2], [3, 1]], before: {out: [[7, 7, 7], [8, 8, 8]]},
     out: [[7, 7, 2], [8, 4, 8]]}
  - {src: [[1, 0]], axis: 0, indices: [[1, 0]], before: {out: [[0, 1], [0, 1]]}, out: [[0, 0], [1, 1]]}
