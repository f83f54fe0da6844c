op: segment_lengths
doc: Offsets that a map reads as plain values.
types: {I: [i32]}
args:
  offsets: I[S + 1] sorted
  out: I[S] accumulable
formula: out[s] = offsets[s + 1] - offsets[s]
bad_index: zero
examples:
  - {offsets: [0, 3, 3, 4], out: [3, 0, 1]}
