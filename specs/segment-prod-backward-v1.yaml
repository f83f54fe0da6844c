op: segment_prod_backward
doc: The gradient of segment_prod. It is exact at zeros.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  grad_out: T[S, D...]
  input: T[N, D...]
  ids: I[N] sorted
  grad_input: T[N, D...]
formula: |
  zeros[s, d] = sum(1 for n in N if ids[n] == s and input[n, d] == 0)
  rest[s, d] = prod(input[n, d] for n in N if ids[n] == s and input[n, d] != 0)
  grad_input[n, d] = (grad_out[ids[n], d] * (rest[ids[n], d] / input[n, d]) if zeros[ids[n], d] == 0
                      else grad_out[ids[n], d] * rest[ids[n], d] if zeros[ids[n], d] == 1 and input[n, d] == 0
                      else 0)
bad_index: zero
gradient_of: segment_prod
examples:
  - {grad_out: [1, 1], input: [2, 0, 3, 0, 0, 3], ids: [0, 0, 0, 1, 1, 1], grad_input: [0, 6, 0, 0, 0, 0]}
  - {grad_out: [2, 3], input: [2, 4, 5, 7], ids: [0, 0, 1, 2], grad_input: [8, 4, 3, 0]}
