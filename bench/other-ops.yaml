# These give one case to each shipped op that no other file has. The form is described in workloads.yaml.
#
#   python -m bench --workloads bench/other-ops.yaml

csr_sum:
  args:
    input:   &terms {shape: [$n, 64], dtype: f32}
    offsets: &offsets {segments: $segments, terms: $n, dtype: i64}
    out:     &rows {shape: [$segments, 64], dtype: f32}
  scaled: &sizes [n, segments]
  cases: &graph
    graph: {n: 1048576, segments: 65536}

segment_mean:
  args: {input: *terms, ids: &sorted {shape: [$n], dtype: i64, below: $segments, sorted: true}, out: *rows}
  scaled: *sizes
  cases: *graph

unsorted_segment_mean:
  args: {input: *terms, ids: &ids {shape: [$n], dtype: i64, below: $segments}, out: *rows}
  scaled: *sizes
  cases: *graph

csr_mean:
  args: {input: *terms, offsets: *offsets, out: *rows}
  scaled: *sizes
  cases: *graph

csr_max:
  args: {input: *terms, offsets: *offsets, out: *rows}
  scaled: *sizes
  cases: *graph

segment_min:
  args: {input: *terms, ids: *sorted, out: *rows}
  scaled: *sizes
  cases: *graph

segment_prod:
  args: {input: *terms, ids: *sorted, out: *rows}
  scaled: *sizes
  cases: *graph

unsorted_segment_min:
  args: {input: *terms, ids: *ids, out: *rows}
  scaled: *sizes
  cases: *graph

unsorted_segment_prod:
  args: {input: *terms, ids: *ids, out: *rows}
  scaled: *sizes
  cases: *graph

segment_argmax:
  args: {input: *terms, ids: *sorted, out: {shape: [$segments, 64], dtype: i64}}
  scaled: *sizes
  cases: *graph

csr_sum_backward:
  args: {grad_out: *rows, offsets: *offsets, grad_input: *terms}
  scaled: *sizes
  cases: *graph

csr_mean_backward:
  args: {grad_out: *rows, offsets: *offsets, grad_input: *terms}
  scaled: *sizes
  cases: *graph

segment_sum_backward:
  args: {grad_out: *rows, ids: *sorted, grad_input: *terms}
  scaled: *sizes
  cases: *graph

segment_mean_backward:
  args: {grad_out: *rows, ids: *sorted, grad_input: *terms}
  scaled: *sizes
  cases: *graph

unsorted_segment_sum_backward:
  args: {grad_out: *rows, ids: *ids, grad_input: *terms}
  scaled: *sizes
  cases: *graph

unsorted_segment_mean_backward:
  args: {grad_out: *rows, ids: *ids, grad_input: *terms}
  scaled: *sizes
  cases: *graph

csr_max_backward:
  args: {grad_out: *rows, input: *terms, out: *rows, offsets: *offsets, grad_input: *terms}
  scaled: *sizes
  cases: *graph

segment_max_backward:
  args: {grad_out: *rows, input: *terms, out: *rows, ids: *sorted, grad_input: *terms}
  scaled: *sizes
  cases: *graph

segment_min_backward:
  args: {grad_out: *rows, input: *terms, out: *rows, ids: *sorted, grad_input: *terms}
  scaled: *sizes
  cases: *graph

unsorted_segment_min_backward:
  args: {grad_out: *rows, input: *terms, out: *rows, ids: *ids, grad_input: *terms}
  scaled: *sizes
  cases: *graph

segment_prod_backward:
  args: {grad_out: *rows, input: *terms, ids: *sorted, grad_input: *terms}
  scaled: *sizes
  cases: *graph

unsorted_segment_prod_backward:
  args: {grad_out: *rows, input: *terms, ids: *ids, grad_input: *terms}
  scaled: *sizes
  cases: *graph

embedding_bag_weighted:
  args: {weight: *rows, indices: *ids, offsets: *offsets, scale: {shape: [$n], dtype: f32}, out: *rows}
  scaled: *sizes
  cases: *graph

embedding_bag_mean_backward:
  args: {grad_out: *rows, indices: *ids, offsets: *offsets, grad_weight: *rows}
  scaled: *sizes
  cases: *graph

embedding_bag_max_backward:
  args:
    grad_out: *rows
    indices: *ids
    offsets: *offsets
    argmax: {shape: [$segments, 64], dtype: i64, below: $n}
    grad_weight: *rows
  scaled: *sizes
  cases: *graph

embedding_int8:
  args:
    weight: {shape: [$segments, 64], dtype: i8}
    scale: {shape: [$segments], dtype: f32}
    bias: {shape: [$segments], dtype: f32}
    indices: *ids
    out: *terms
  scaled: *sizes
  cases: *graph

embedding_with_position:
  args: {weight: *rows, indices: *ids, position_weight: *rows, positions: *sorted, out: *terms}
  scaled: *sizes
  cases: *graph

index_select_backward:
  args: {grad_out: *terms, axis: 0, indices: *ids, grad_src: *rows}
  scaled: *sizes
  cases: *graph

index_add_backward:
  args: {grad_out: *rows, axis: 0, indices: *ids, grad_src: *terms}
  scaled: *sizes
  cases: *graph

scatter_add_backward:
  args:
    grad_out: *rows
    axis: 0
    indices: &each {shape: [$n, 1], expanded: [$n, 64], dtype: i64, below: $segments}
    grad_src: *terms
  scaled: *sizes
  cases: *graph

scatter_min:
  args: {src: *terms, axis: 0, indices: *each, out: *rows}
  scaled: *sizes
  cases: *graph

scatter_prod:
  args: {src: *terms, axis: 0, indices: *each, out: *rows}
  scaled: *sizes
  cases: *graph

masked_fill_backward:
  args: {grad_out: *terms, mask: &mask {shape: [$n, 64], dtype: bool}, grad_input: *terms}
  scaled: *sizes
  cases: *graph

where_backward:
  args: {grad_out: *terms, cond: *mask, grad_a: *terms, grad_b: *terms}
  scaled: *sizes
  cases: *graph

unsorted_segment_logsumexp:
  args: {input: *terms, ids: *ids, out: *rows}
  scaled: *sizes
  cases: *graph

scatter_argmax:
  args:
    src:     *terms
    axis:    0
    indices: {shape: [$n, 1], expanded: [$n, 64], dtype: i64, below: $segments, axis: 0}
    out:     {shape: [$segments, 64], dtype: i64}
  scaled: *sizes
  cases: *graph

edge_attention:
  args:
    source_score: &scores {shape: [$segments, 8], dtype: f32}
    target_score: *scores
    source:       *ids
    target:       *ids
    out:          {shape: [$n, 8], dtype: f32}
  scaled: *sizes
  cases: *graph

embedding_sparse_gradient:
  args:
    grad_out: *terms
    indices: *ids
    table_rows: $segments
    ids: &distinct {shape: [$segments], dtype: i64}
    rows: *rows
    count: &count {shape: [], dtype: i64}
  scaled: *sizes
  cases: *graph

embedding_bag_sparse_gradient:
  args:
    grad_out: *rows
    indices: *ids
    offsets: *offsets
    scale: {shape: [$n], dtype: f32}
    table_rows: $segments
    ids: *distinct
    rows: *rows
    count: *count
  scaled: *sizes
  cases: *graph
