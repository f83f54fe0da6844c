op: integer_means
doc: Means of integers whose sums do not fit in 64 bits, on each schedule.
args:
  input: i64[N, D]
  ranks: u32[N] sorted
  ids: i32[N]
  ends: i32[S + 1] sorted
  by_rank: f64[S, D]
  by_id: f64[S, D]
  by_offsets: f64[S, D]
  by_row: f64[N]
formula: |
  by_rank[s, d] = mean(input[n, d] for n in N if ranks[n] == s)
  by_id[s, d] = mean(input[n, d] for n in N if ids[n] == s and input[n, d] != 0)
  by_offsets[s, d] = mean(input[n, d] for n in N if ends[s] <= n < ends[s + 1] and ids[n] >= 0)
  by_row[n] = mean(input[n, d] for d in D)
examples:
  - {input: [&big [1700000000000000000], *big, *big, *big, *big, *big], ranks: [0, 0, 0, 0, 0, 0],
     ids: [0, 0, 0, 0, 0, 0], ends: [0, 6], by_rank: [[1.7e18]], by_id: [[1.7e18]], by_offsets: [[1.7e18]],
     by_row: [1.7e18, 1.7e18, 1.7e18, 1.7e18, 1.7e18, 1.7e18]}
  - {input: [[9000000000000000000, 9000000000000000000], [-9000000000000000000, -9000000000000000000],
             [-9000000000000000000, 0], [9000000000000000002, 3000000000000000000]],
     ranks: [0, 1, 1, 1], ids: [0, 1, 1, 0], ends: [0, 4, 4],
     by_rank: [[9e18, 9e18], [-3e18, -2e18]], by_id: [[9e18, 6e18], [-9e18, -9e18]],
     by_offsets: [[0.5, 7.5e17], [0, 0]], by_row: [9e18, -9e18, -4.5e18, 6e18]}
