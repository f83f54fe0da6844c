op: lazy_decay
doc: A line that adds visits only the elements that have terms, whatever stands beside its reducer.
args:
  grad: f32[N]
  ids: i32[N]
  weight: f32[V] inout
formula: weight[v] += sum(grad[n] for n in N if ids[n] == v) - 0.5 * weight[v]
examples:
  - {grad: [1, 2], ids: [1, 1], before: {weight: [8, 4]}, weight: [8, 5]}
