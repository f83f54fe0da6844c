op: crowded_argmin
doc: So many loads in a term that a GPU's batch of terms spills out of the registers.
args:
  first: f8e4m3[N, D...]
  switches: f8e4m3[V, D...]
  switch_ids: i16[N]
  second: f8e4m3[N, D...]
  shift: f8e4m3[N]
  is_shifted: bool[D...]
  centres: f8e4m3[V, D...]
  centre_ids: u32[N]
  ids: i64[N] sorted
  limits: i64[V, D...]
  limit_ids: i64[N]
  level: u8[N]
  out: f8e4m3[S, D...] inout
formula: >-
  out[s, d] += argmin(((first[n, d] if 0 == switches[switch_ids[n], d] else second[n, d])
  - (shift[n] if is_shifted[d] else centres[centre_ids[n], d])
  for n in N if ids[n] == s if limits[limit_ids[n], d] > level[n]), default=keep)
bad_index: drop
examples:
  - first: [[0, 1], [1, 1]]
    switches: [[1, 1], [1, 1]]
    switch_ids: [0, 1]
    second: [[0, 0], [1, 1]]
    shift: [0, 1]
    is_shifted: [0, 1]
    centres: [[0, 0], [1, 1]]
    centre_ids: [0, 1]
    ids: [0, 1]
    limits: [[1, 1], [1, 1]]
    limit_ids: [0, 1]
    level: [0, 0]
    before: {out: [[0, 0], [0, 1]]}
    out: [[0, 0], [1, 2]]
