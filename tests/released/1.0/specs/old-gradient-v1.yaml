op: old_gradient
types: {T: [f64], I: [i64]}
args: {grad_out: "T[S, D...]", ids: "I[N] sorted", grad_input: "T[N, D...]"}
formula: grad_input[n, d] = grad_out[ids[n], d]
bad_index: zero
properties: [finite]
gradient_of: segment_sum
examples: {grad_out: [3, 4], ids: [0, 1, 2], grad_input: [3, 4, 0]}
