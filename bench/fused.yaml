# These workloads time formulas that the library does not ship, beside shipped ops that move the same bytes.
# The form is described in workloads.yaml.
#
#   python configure.py --specs bench/specs && ninja
#   python -m bench --workloads bench/fused.yaml

embedding:
  args: &lookup
    weight:  {shape: [$rows, $dim], dtype: $dtype, at: indices}
    indices: {shape: [$n], dtype: $index, below: $rows, draw: $draw}
    out:     {shape: [$n, $dim], dtype: $dtype}
  scaled: [rows, n]
  cases: &lookups
    wide-bf16: {rows: 32000,   dim: 4096, n: 16384,   dtype: bf16, index: i64, draw: zipf 1.0}
    wide-f32:  {rows: 50257,   dim: 768,  n: 65536,   dtype: f32,  index: i32, draw: zipf 1.0}
    narrow:    {rows: 4000000, dim: 16,   n: 2097152, dtype: f32,  index: i32, draw: uniform}
    odd-bf16:  {rows: 1000000, dim: 101,  n: 524288,  dtype: bf16, index: i64, draw: uniform}

scaled_lookup_with_bias:
  args:
    <<: *lookup
    alpha: 0.3
    bias: {shape: [$dim], dtype: $dtype}
  defaults: {baseline: embedding}
  scaled: [rows, n]
  cases: *lookups

segment_sum:
  args: &sum
    input: {shape: [$n, $dim], dtype: $dtype}
    ids:   {shape: [$n], dtype: $index, below: $segments, draw: $draw, sorted: true}
    out:   {shape: [$segments, $dim], dtype: $dtype}
  scaled: [n, segments]
  cases: &sums
    even-128:    {n: 524288,   dim: 128,  segments: 32768,  dtype: f32,  index: i32, draw: uniform}
    skewed-128:  {n: 524288,   dim: 128,  segments: 32768,  dtype: f32,  index: i32, draw: zipf 1.0}
    tokens-bf16: {n: 131072,   dim: 1024, segments: 512,    dtype: bf16, index: i64, draw: uniform}
    scalar:      {n: 16777216, dim: 1,    segments: 524288, dtype: f32,  index: i32, draw: uniform}

segment_sum_of_squares:
  args: *sum
  defaults: {baseline: segment_sum}
  scaled: [n, segments]
  cases: *sums
