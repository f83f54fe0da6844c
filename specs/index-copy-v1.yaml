op: index_copy
doc: >-
  Write each slice of src to the slice of out that its index names. Of duplicates the last wins; bad indices
  are dropped.
types:
  T: [f16, bf16, f32, f64, f8e4m3, f8e5m2, bool, i8, u8, i16, u16, i32, u32, i64, u64]
  I: [i32, i64]
args:
  src: T[A..., N, B...]
  axis: position(V)
  indices: I[N]
  out: T[A..., V, B...] inout
formula: out[a, v, b] = last((src[a, n, b] for n in N if indices[n] == v), default=keep)
differentiable: [src, out]
examples:
  - {src: [9, 8], axis: 0, indices: [0, -1], before: {out: [1, 2, 3, 4]}, out: [9, 2, 3, 4]}
  - {src: [1, 2, 3], axis: 0, indices: [0, 0, 0], before: {out: [0]}, out: [3]}
  - {src: [[1], [0]], axis: -1, indices: [1], before: {out: [[0, 0], [1, 1]]}, out: [[0, 1], [1, 0]]}
