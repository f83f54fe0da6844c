op: selected_integers
doc: An integer that is selected against a real is rounded once by a store, and is f64 in arithmetic.
args:
  x: i64[N]
  c: bool[N]
  ids: i32[N] sorted
  chosen: f32[N]
  either: f32[N]
  computed: f32[N]
  added: f32[N] accumulable
  top: f32[S]
  latest: f32[S]
formula: |
  chosen[n] = x[n] if c[n] else 0.5
  either[n] = x[n] or 0.5
  computed[n] = (x[n] if c[n] else 0.5) * 1
  added[n] = x[n] if c[n] else 0.5
  top[s] = max((x[n] for n in N if ids[n] == s), default=0.5)
  latest[s] = last(x[n] if c[n] else 0.5 for n in N if ids[n] == s)
examples:
  # 2^60 + 2^36 + 1 is just above a tie between two f32, and as an f64 it is that tie.
  - {x: [1152921573326323713, 0], c: [1, 0], ids: [0, 0], chosen: [1152921642045800448, 0.5],
     either: [1152921642045800448, 0.5], computed: [1152921504606846976, 0.5],
     added: [1152921642045800448, 0.5], top: [1152921642045800448, 0.5], latest: [0.5, 0]}
  - {x: [1152921573326323713], c: [1], ids: [0], accumulate: 1, before: {added: [0]},
     chosen: [1152921642045800448], either: [1152921642045800448], computed: [1152921504606846976],
     added: [1152921504606846976], top: [1152921642045800448], latest: [1152921642045800448]}
