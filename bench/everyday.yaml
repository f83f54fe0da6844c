# These are calls that PyTorch's users make every day. The form is described in workloads.yaml.
#
#   python -m bench --workloads bench/everyday.yaml --peer eager,compile

gather:
  args:
    src:     {shape: $from, dtype: $dtype, at: indices, axis: $axis}
    axis:    $axis
    indices: {shape: $index, expanded: $shape, dtype: i64, below: $below, draw: $draw, axis: $axis}
    out:     {shape: $shape, dtype: $dtype}
  defaults: {dtype: f32, draw: uniform, index: $shape, nodes: 170000}
  scaled: [n, nodes]
  cases:
    labels:        {n: 8192, from: [$n, 50257], axis: 1, shape: [$n, 1], below: 50257, dtype: bf16}
    sorted-order:  {n: 16384, from: [$n, 2048], axis: 1, shape: [$n, 2048], below: 2048, draw: distinct}
    expanded-rows: {n: 4000000, from: [$nodes, 64], axis: 0, shape: [$n, 64], index: [$n, 1], below: $nodes}

gather_backward:
  args:
    grad_out: {shape: [$n, $picks], dtype: f32}
    axis:     1
    indices:  {shape: [$n, $picks], dtype: i64, below: $width, draw: distinct, axis: 1}
    grad_src: {shape: [$n, $width], dtype: f32}
  scaled: [n]
  cases:
    labels: {n: 4096,   picks: 1, width: 50257}
    top-8:  {n: 262144, picks: 8, width: 256}

scatter:
  zeroed: true
  args: &scatter
    src:     {shape: $shape, dtype: $dtype}
    axis:    $axis
    indices: {shape: $index, expanded: $shape, dtype: i64, below: $below, draw: $draw, axis: $axis}
    out:     {shape: $into, dtype: $dtype}
  defaults: &usual {dtype: f32, draw: uniform, index: $shape, axis: 0, into: [$bins], below: $bins, bins: 170000}
  scaled: [n]
  cases:
    unsort: {n: 512, shape: [$n, 50257], axis: 1, into: $shape, below: 50257, draw: distinct}

scatter_add:
  zeroed: true
  args: *scatter
  defaults: *usual
  scaled: [n, bins]
  cases:
    expanded-rows: &rows {n: 4000000, shape: [$n, 64], index: [$n, 1], into: [$bins, 64]}
    per-element:   {n: 8192, shape: [$n, 4096], axis: 1, into: [$n, 1024], below: 1024}
    degree:        {n: 32000000, shape: [$n], bins: 1700000}
    histogram:     {n: 32000000, shape: [$n], into: [256], below: 256, dtype: i64}

scatter_max:
  zeroed: true
  args: {<<: *scatter, include_self: $include_self}
  defaults: *usual
  scaled: [n, bins]
  cases:
    expanded-rows: {<<: *rows, include_self: false}
    z-buffer:      {n: 8000000, shape: [$n], bins: 2073600, include_self: true}

index_add:
  zeroed: true
  args:
    src:     {shape: $shape, dtype: f32}
    axis:    $axis
    indices: {shape: [$terms], dtype: i64, below: $below}
    out:     {shape: $into, dtype: f32}
  defaults: {nodes: 170000}
  scaled: [n, nodes]
  cases:
    last-axis: {n: 8192, shape: [$n, 4096], axis: 1, terms: 4096, into: [$n, 8192], below: 8192}
    forces:    {n: 8000000, shape: [$n, 3], axis: 0, terms: $n, into: [$nodes, 3], below: $nodes}

index_copy:
  args:
    src:     {shape: [$n, 1024], dtype: bf16}
    axis:    0
    indices: {shape: [$n], dtype: i64, below: $slots, draw: distinct}
    out:     {shape: [$slots, 1024], dtype: bf16, at: indices}
  defaults: {slots: 500000}
  scaled: [n, slots]
  cases:
    kv-decode:  {n: 256}
    kv-prefill: {n: 16384}

unsorted_sum:
  op: unsorted_segment_sum
  args:
    input: {shape: [$n, $dim], dtype: f32}
    ids:   {shape: [$n], dtype: i64, below: $nodes}
    out:   {shape: [$nodes, $dim], dtype: f32}
  scaled: [n, nodes]
  cases:
    mini-batch: {n: 60000,   dim: 128, nodes: 12000}
    heads:      {n: 4000000, dim: 8,   nodes: 170000}

softmax:
  op: segment_softmax
  args:
    input: &heads {shape: [$n, 8], dtype: f32}
    ids:   &targets {shape: [$n], dtype: i64, below: $nodes, draw: zipf 0.6, sorted: true}
    num_segments: $nodes
    out:   *heads
  scaled: [n, nodes]
  cases: &graph
    heads: {n: 4000000, nodes: 170000}

softmax_backward:
  op: segment_softmax_backward
  args: {grad_out: *heads, out: *heads, ids: *targets, num_segments: $nodes, grad_input: *heads}
  scaled: [n, nodes]
  cases: *graph

bag_mean:
  op: embedding_bag_mean
  args: &bags
    weight:  &table {shape: [$rows, 128], dtype: f32, at: indices}
    indices: &words {shape: [$n], dtype: i64, below: $rows, draw: zipf 1.0}
    offsets: &ends {segments: $bags, terms: $n, dtype: i64, draw: fixed}
    out:     &pooled {shape: [$bags, 128], dtype: f32}
  scaled: [rows, n, bags]
  cases: &twenty
    twenty: {rows: 1000000, bags: 65536, n: 1310720}

bag_max:
  op: embedding_bag_max
  args: *bags
  scaled: [rows, n, bags]
  cases: *twenty

bag_backward:
  op: embedding_bag_sum_backward
  args: {grad_out: *pooled, indices: *words, offsets: *ends, grad_weight: {shape: [$rows, 128], dtype: f32}}
  scaled: [rows, n, bags]
  cases: *twenty

bag_scale_backward:
  op: embedding_bag_weighted_backward
  args:
    grad_out:   *pooled
    weight:     *table
    indices:    *words
    offsets:    *ends
    scale:      {shape: [$n], dtype: f32}
    grad_scale: {shape: [$n], dtype: f32}
  scaled: [rows, n, bags]
  cases: *twenty

max_backward:
  op: unsorted_segment_max_backward
  args:
    grad_out:   {shape: [$nodes, 64], dtype: f32}
    input:      {shape: [$n, 64], dtype: f32}
    out:        {shape: [$nodes, 64], dtype: f32, result_of: unsorted_segment_max}
    ids:        {shape: [$n], dtype: i64, below: $nodes}
    grad_input: {shape: [$n, 64], dtype: f32}
  scaled: [n, nodes]
  cases:
    graph: {n: 4000000, nodes: 170000}

masked_fill:
  args:
    input: {shape: [$n, 1024, 1024], dtype: bf16, unless: mask}
    mask:  {shape: [1024, 1024], dtype: bool, draw: triangle}
    value: -10000.0
    out:   {shape: [$n, 1024, 1024], dtype: bf16}
  scaled: [n]
  cases:
    causal: {n: 64}

one_hot:
  args:
    indices: {shape: [$n], dtype: i64, below: 64}
    out:     {shape: [$n, 64], dtype: i64}
  scaled: [n]
  cases:
    experts: {n: 500000}
