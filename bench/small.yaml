# These reductions are so small that launches decide their time. The form is described in workloads.yaml.
#
#   python -m bench --workloads bench/small.yaml --peer eager --repeats 51

segment_sum:
  args:
    input: {shape: [$n, $dim], dtype: $dtype}
    ids:   {shape: [$n], dtype: i64, below: $segments, draw: $draw, sorted: true}
    out:   {shape: [$segments, $dim], dtype: $dtype}
  cases: &cases
    n16:          {n: 16,   dim: 64,  segments: 4,    dtype: f32,  draw: uniform}
    n256:         {n: 256,  dim: 128, segments: 32,   dtype: f32,  draw: uniform}
    n1024-bf16:   {n: 1024, dim: 768, segments: 64,   dtype: bf16, draw: uniform}
    n4096:        {n: 4096, dim: 64,  segments: 256,  dtype: f32,  draw: uniform}
    n4096-scalar: {n: 4096, dim: 1,   segments: 256,  dtype: f32,  draw: uniform}
    n4096-skewed: {n: 4096, dim: 128, segments: 4096, dtype: f32,  draw: zipf 1.0}
    n4096-one:    {n: 4096, dim: 64,  segments: 1,    dtype: f32,  draw: uniform}

unsorted_segment_sum:
  args:
    input: {shape: [$n, $dim], dtype: $dtype}
    ids:   {shape: [$n], dtype: i64, below: $segments, draw: $draw}
    out:   {shape: [$segments, $dim], dtype: $dtype}
  cases: *cases

embedding_bag:
  op: embedding_bag_sum
  args:
    weight:  {shape: [100000, $dim], dtype: $dtype, at: indices}
    indices: {shape: [$n], dtype: i64, below: 100000}
    offsets: {segments: $segments, terms: $n, dtype: i64, draw: $draw}
    out:     {shape: [$segments, $dim], dtype: $dtype}
  cases: *cases

embedding_backward:
  args:
    grad_out:    {shape: [$n, $dim], dtype: $dtype}
    indices:     {shape: [$n], dtype: i64, below: $segments, draw: $draw}
    grad_weight: {shape: [$segments, $dim], dtype: $dtype}
  cases:
    <<: *cases
    n512-vocabulary: {n: 512, dim: 128, segments: 30000, dtype: f32, draw: zipf 1.0}
