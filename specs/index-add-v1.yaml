op: index_add
doc: Add alpha times each slice of src to the slice of out that its index names. Bad indices are dropped.
types: {T: [f16, bf16, f32, f64, i32, i64], I: [i32, i64]}
args:
  src: T[A..., N, B...]
  axis: position(V)
  indices: I[N]
  alpha: T = 1
  out: T[A..., V, B...] inout
formula: out[a, v, b] += sum(alpha * src[a, n, b] for n in N if indices[n] == v)
differentiable: [src, out]
examples:
  - {src: [[1, 2], [3, 4], [5, 6]], axis: 0, indices: [1, 2, 1], before: {out: [[7, 7], [8, 8]]},
     out: [[7, 7], [14, 16]]}
  - {src: [1, 2], axis: 0, indices: [0, 0], alpha: -2, before: {out: [1, 1]}, out: [-5, 1]}
