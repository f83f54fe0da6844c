op: scatter_prod
doc: >
  Replace each element of out that an index names by the product of its elements of src and, with include_self,
  its old value. Bad indices are dropped.
types: {T: [f16, bf16, f32, f64, i64], I: [i32, i64]}
args:
  src: T[A..., N, B...]
  axis: position(V)
  indices: I[A..., N, B...]
  include_self: bool = true
  out: T[A..., V, B...] inout
formula: |
  out[a, v, b] = ((out[a, v, b] if include_self else 1)
                  * prod((src[a, n, b] for n in N if indices[a, n, b] == v), default=keep))
differentiable: [src, out]
examples:
  - {src: [4, 3, -3, 9], axis: 0, indices: [0, 2, 0, 7], before: {out: [5, 6, -1]}, out: [-60, 6, -3]}
  - {src: [4, 3, -3, 9], axis: 0, indices: [0, 2, 0, 7], include_self: false, before: {out: [5, 6, -1]},
     out: [-12, 6, 3]}
  - {src: [[1, 2], [3, 4]], axis: -1, indices: [[1, 1], [0, -1]], before: {out: [[3, 3], [3, 3]]},
     out: [[3, 6], [9, 3]]}
