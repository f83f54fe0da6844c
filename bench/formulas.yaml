# These workloads time formulas as users write them. The form is described in workloads.yaml.
#
#   python configure.py --specs bench/specs --specs examples/recipes && ninja
#   python -m bench --workloads bench/formulas.yaml --peer eager,compile

expert_combine:
  args:
    rows:  {shape: [$m, 4096], dtype: bf16}
    picks: {shape: [$n, 8], dtype: i64, below: $m, draw: permutation}
    gain:  {shape: [$n, 8], dtype: bf16}
    out:   {shape: [$n, 4096], dtype: bf16}
  scaled: [m, n]
  cases: {eight: {m: 65536, n: 8192}}

fixed_bag:
  args:
    weight:  {shape: [$rows, 128], dtype: f32, at: indices}
    indices: {shape: [$bags, 20], dtype: i64, below: $rows}
    out:     {shape: [$bags, 128], dtype: f32}
  scaled: [rows, bags]
  cases: {twenty: {rows: 4000000, bags: 65536}}

edge_sum:
  args:
    x:      &nodes {shape: [$nodes, 8, 32], dtype: f32}
    gain:   {shape: [$edges, 8], dtype: f32}
    source: &ends {shape: [$edges], dtype: i64, below: $nodes}
    target: *ends
    out:    *nodes
  scaled: [nodes, edges]
  cases: &graph {graph: {nodes: 170000, edges: 2500000}}

edge_dot:
  args:
    keys:    *nodes
    queries: *nodes
    source:  *ends
    target:  &sorted {<<: *ends, sorted: true}
    out:     {shape: [$edges, 8], dtype: f32}
  scaled: [nodes, edges]
  cases: *graph

rotate_pairs:
  args:
    x:        &heads {shape: [$n, 32, 64, 2], dtype: bf16}
    cosine:   &angles {shape: [8192, 64], dtype: f32}
    sine:     *angles
    position: {shape: [$n], dtype: i64, below: 8192}
    out:      *heads
  scaled: [n]
  cases: {prefill: {n: 16384}}

label_log_prob:
  args:
    logits: {shape: [$n, 128256], dtype: bf16}
    labels: {shape: [$n], dtype: i64, below: 128256}
    out:    {shape: [$n], dtype: f32}
  scaled: [n]
  cases: {llm: {n: 2048}}

block_lookup:
  args:
    codes:   {shape: [$rows, 128, 32], dtype: i8, at: indices}
    scale:   {shape: [$rows, 128], dtype: f16, at: indices}
    indices: {shape: [$n], dtype: i64, below: $rows}
    out:     {shape: [$n, 128, 32], dtype: bf16}
  scaled: [rows, n]
  cases: {llm: {rows: 128256, n: 32768}}

pad_sequences:
  args:
    x:       {shape: [$n, 256], dtype: f32}
    offsets: {segments: $batch, terms: $n, dtype: i64}
    out:     {shape: [$batch, 512, 256], dtype: f32}
  scaled: [n, batch]
  cases: {half-full: {n: 262144, batch: 1024}}

edge_length:
  args:
    points: {shape: [$nodes, 3], dtype: f32}
    source: *ends
    target: *sorted
    out:    {shape: [$edges], dtype: f32}
  scaled: [nodes, edges]
  cases: {atoms: {nodes: 850000, edges: 20000000}}

segment_spread:
  args:
    input: {shape: [$edges, 64], dtype: f32}
    ids:   *sorted
    out:   {shape: [$nodes, 64], dtype: f32}
  scaled: [nodes, edges]
  cases: *graph
