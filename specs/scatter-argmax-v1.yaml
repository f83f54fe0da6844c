op: scatter_argmax
doc: >
  For each element of out, the position along the axis of the first maximum among the elements of src that name
  it, or -1 if none does. Bad indices are dropped.
types: {T: [f32, f64, i64], I: [i32, i64]}
args:
  src: T[A..., N, B...]
  axis: position(V)
  indices: I[A..., N, B...]
  out: i64[A..., V, B...]
formula: out[a, v, b] = argmax(src[a, n, b] for n in N if indices[a, n, b] == v)
examples:
  - {src: [4, 3, 6, 6, 9], axis: 0, indices: [0, 2, 0, 0, 7], out: [2, -1, 1]}
  - {src: [[1, 2], [4, 3]], axis: -1, indices: [[1, 1], [0, 0]], out: [[-1, 1], [0, -1]]}
