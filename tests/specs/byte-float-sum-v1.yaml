op: byte_float_sum
doc: Arithmetic on 8-bit floats.
types: {T: [f8e4m3, f8e5m2], I: [i64]}
args:
  input: T[N, D]
  scale: T[N]
  ids: I[N]
  out: T[S, D]
formula: out[s, d] = sum(scale[n] * input[n, d] for n in N if ids[n] == s)
examples:
  - {input: [[1, 2], [4, 1]], scale: [2, 1], ids: [1, 1], out: [[0, 0], [6, 5]]}
