op: branching_keep
doc: A reducer keeps an element only where it is reached, which is never after a test that meets a bad index.
args:
  input: f32[N]
  ids: i32[N] sorted
  flag: i32[S]
  pick: i32[S]
  chosen: f32[S]
  either: f32[S]
  chained: u8[S]
  picked: f32[S]
formula: |
  chosen[s] = last((input[n] for n in N if ids[n] == s), default=keep) if flag[s] else 0
  either[s] = flag[s] or max((input[n] for n in N if ids[n] == s), default=keep)
  chained[s] = 0 < flag[s] < sum((input[n] for n in N if ids[n] == s), default=keep)
  picked[s] = 3 if flag[pick[s]] else last((input[n] for n in N if ids[n] == s), default=keep)
bad_index: zero
examples:
  - {input: [5, 6], ids: [0, 1], flag: [1, 0, 1, 0, 0], pick: [1, 0, 0, 1, 7],
     before: {chosen: [9, 9, 9, 9, 9], either: [9, 9, 9, 9, 9], chained: [9, 9, 9, 9, 9], picked: [9, 9, 9, 9, 9]},
     chosen: [5, 0, 9, 0, 0], either: [1, 6, 1, 9, 9], chained: [1, 0, 9, 0, 0], picked: [5, 3, 3, 9, 0]}
