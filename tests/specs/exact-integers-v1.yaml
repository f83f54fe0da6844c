op: exact_integers
doc: Integers beside reals, in an op that computes in f32. Each test sets one bit of `tests`.
args:
  x: i64[N]
  y: f32[N]
  tests: u8[N]
  past: f32[N]
formula: |
  sixteenth[n] = x[n] / 16
  tests[n] = ((x[n] == 1e10) + 2 * (sixteenth[n] == 1048576) + 4 * (x[n] > y[n])
              + 8 * (9007199254740992.0 < x[n]) + 16 * (y[n] == 0.1) + 32 * (x[n] / 3 == 3002399751580331))
  past[n] = x[n] - 1e10 if x[n] < 2e10 else y[n]
examples:
  - {x: [10000000500, 10000000000, 16777217, 16777216, 9007199254740993, 0],
     y: [1e10, 1e10, 16777216, 16777216, 9007199254740992, 0.1],
     tests: [4, 1, 4, 2, 44, 16], past: [500, 0, -9983222783, -9983222784, 9007199254740992, -1e10]}
