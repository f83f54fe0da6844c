op: scatter_add
doc: Add each element of src to out along an axis. Bad indices are dropped.
types: {T: [f16, bf16, f32, f64, i32, i64], I: [i32, i64]}
args:
  src: T[A..., N, B...]
  axis: position(V)
  indices: I[A..., N, B...]
  out: T[A..., V, B...] inout
formula: out[a, v, b] += sum(src[a, n, b] for n in N if indices[a, n, b] == v)
differentiable: [src, out]
examples:
  - {src: [[1, 2], [3, 4]], axis: 1, indices: [[2, 2], [3, 1]], before: {out: [[7, 7, 7], [8, 8, 8]]},
     out: [[7, 7, 10], [8, 12, 8]]}
