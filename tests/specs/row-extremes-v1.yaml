op: row_extremes
doc: The row reduce with each reducer that picks a term, and a filter.
types: {T: [f32, i32]}
args:
  input: T[N..., D]
  mask: bool[N..., D] broadcast
  top: T[N...]
  bottom: T[N...]
  top_at: i64[N...]
  bottom_at: i64[N...] optional
  final: T[N...]
formula: |
  top[n] = max(input[n, d] for d in D if mask[n, d])
  bottom[n] = min(input[n, d] for d in D if mask[n, d])
  top_at[n] = argmax(input[n, d] for d in D if mask[n, d])
  bottom_at[n] = argmin(input[n, d] for d in D if mask[n, d])
  final[n] = last(input[n, d] for d in D if mask[n, d])
examples:
  - {input: [[3, 9, 1, 3, 2], [4, 5, 6, 7, 8]], mask: [[1, 0, 1, 1, 1], [0, 0, 0, 0, 0]],
     top: [3, 0], bottom: [1, 0], top_at: [0, -1], bottom_at: [2, -1], final: [2, 0]}
