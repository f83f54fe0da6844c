op: raised_overwrite
doc: Each term reads the old value of the element that it replaces, so it must not see an earlier term's store.
types: {T: [f32], I: [i64]}
args:
  steps: T[N]
  ids: I[N]
  out: T[S] inout
formula: out[s] = last((out[s] + steps[n] for n in N if ids[n] == s), default=keep)
examples:
  - {steps: [1, 2, 4], ids: [0, 2, 0], before: {out: [10, 20, 30]}, out: [14, 20, 32]}
