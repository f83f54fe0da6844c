op: edge_attention
doc: >
  The weights of graph attention. An edge's score is a leaky ReLU of the sum of its two ends' scores, and its weight
  is the softmax of that among the edges with the same target. An edge with a bad end gets 0.
types: {T: [f16, bf16, f32, f64], I: [i32, i64]}
args:
  source_score: T[U, H]
  target_score: T[V, H]
  source: I[E]
  target: I[E]
  slope: T = 0.2
  out: T[E, H]
formula: |
  both[e, h] = source_score[source[e], h] + target_score[target[e], h]
  score[e, h] = both[e, h] * (1 if both[e, h] > 0 else slope)
  top[v, h] = max(score[e, h] for e in E if target[e] == v and valid(source[e], U))
  total[v, h] = sum(exp(score[e, h] - top[v, h]) for e in E if target[e] == v and valid(source[e], U))
  out[e, h] = exp(score[e, h] - top[target[e], h]) / total[target[e], h] if valid(source[e], U) else 0
bad_index: drop
differentiable: [source_score, target_score]
examples:
  - {source_score: [[1], [-3]], target_score: [[1], [0]], source: [0, 1, 1, 5], target: [0, 0, 1, 1], slope: 0.5,
     out: [[0.9526], [0.04743], [1], [0]]}
