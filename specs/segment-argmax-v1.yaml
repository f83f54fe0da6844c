op: segment_argmax
doc: The position of each segment's first maximum, or -1 if it is empty. Sorted ids are fastest.
types: {T: [f16, bf16, f32, f64, i32, i64], I: [i32, i64]}
args:
  input: T[N, D...]
  ids: I[N] sorted
  out: i64[S, D...]
formula: out[s, d] = argmax(input[n, d] for n in N if ids[n] == s)
examples:
  - {input: [5, 7], ids: [0, 2], out: [0, -1, 1]}
  - {input: [[1, 6], [3, 6], [3, 2]], ids: [0, 0, 0], out: [[1, 0]]}
