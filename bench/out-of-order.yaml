# These workloads give shuffled ids to a sum that declares them sorted, and to the op for unsorted ids.
# The form is described in workloads.yaml.
#
#   python -m bench --workloads bench/out-of-order.yaml

unsorted_segment_sum:
  args: &args
    input: {shape: [$n, $dim], dtype: $dtype}
    ids:   {shape: [$n], dtype: i32, below: $segments, draw: $draw}
    out:   {shape: [$segments, $dim], dtype: $dtype}
  scaled: [n, segments]
  cases: &cases
    even-128:     {n: 2097152,  dim: 128,  segments: 131072,   dtype: f32,  draw: uniform}
    skewed-128:   {n: 2097152,  dim: 128,  segments: 131072,   dtype: f32,  draw: zipf 1.0}
    pooling:      {n: 2097152,  dim: 64,   segments: 8,        dtype: f32,  draw: uniform}
    scalar:       {n: 33554432, dim: 1,    segments: 1048576,  dtype: f32,  draw: uniform}
    histogram:    {n: 33554432, dim: 1,    segments: 8,        dtype: f32,  draw: uniform}
    heads:        {n: 4194304,  dim: 8,    segments: 170000,   dtype: f32,  draw: uniform}
    sparse:       {n: 1048576,  dim: 64,   segments: 2097152,  dtype: f32,  draw: uniform}
    sparse-bf16:  {n: 262144,   dim: 256,  segments: 2097152,  dtype: bf16, draw: uniform}
    very-sparse:  {n: 65536,    dim: 4,    segments: 16777216, dtype: f32,  draw: uniform}
    singles-bf16: {n: 1048576,  dim: 256,  segments: 1048576,  dtype: bf16, draw: uniform}
    tokens-bf16:  {n: 262144,   dim: 1024, segments: 1024,     dtype: bf16, draw: uniform}
    mini-batch:   {n: 60000,    dim: 128,  segments: 12000,    dtype: f32,  draw: uniform}
    few-long:     {n: 8192,     dim: 64,   segments: 4,        dtype: f32,  draw: uniform}

segment_sum:
  args: *args
  defaults: {baseline: unsorted_segment_sum}
  scaled: [n, segments]
  cases: *cases
