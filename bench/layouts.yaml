# These cases have layouts and formulas that the sweep lacks. The form is described in workloads.yaml.
#
#   python -m bench --workloads bench/layouts.yaml

transposed_table:
  op: embedding
  args:
    weight:  {shape: [$rows, $dim], dtype: $dtype, column_major: true, at: indices}
    indices: {shape: [$n], dtype: i64, below: $rows}
    out:     {shape: [$n, $dim], dtype: $dtype}
  scaled: [rows, n]
  cases:
    vocabulary-bf16: {rows: 50257,   dim: 768, n: 65536,  dtype: bf16}
    few-rows:        {rows: 1000,    dim: 512, n: 131072, dtype: f32}
    many-rows:       {rows: 1000000, dim: 64,  n: 500000, dtype: f32}

transposed_output:
  op: embedding
  args:
    weight:  {shape: [$rows, $dim], dtype: $dtype, column_major: $both, at: indices}
    indices: {shape: [$n], dtype: i64, below: $rows}
    out:     {shape: [$n, $dim], dtype: $dtype, column_major: true}
  scaled: [rows, n]
  cases:
    alone:      {rows: 100000, dim: 128,  n: 262144, dtype: f32, both: false}
    with-table: {rows: 10000,  dim: 1024, n: 32768,  dtype: f32, both: true}

transposed_choice:
  op: where
  args:
    cond: {shape: [$n, 4096], dtype: bool}
    a:    {shape: [$n, 4096], dtype: $dtype, where: cond}
    b:    {shape: [$n, 4096], dtype: $dtype, column_major: true, unless: cond}
    out:  {shape: [$n, 4096], dtype: $dtype}
  scaled: [n]
  cases:
    bf16: {n: 16384, dtype: bf16}
    f32:  {n: 8192,  dtype: f32}

small_gather:
  op: embedding
  args:
    weight:  {shape: [50000, $dim], dtype: $dtype, at: indices}
    indices: {shape: [$n], dtype: i64, below: 50000}
    out:     {shape: [$n, $dim], dtype: $dtype}
  cases:
    one-token: {dim: 4096, n: 1,    dtype: bf16}
    n32:       {dim: 768,  n: 32,   dtype: f32}
    n512:      {dim: 768,  n: 512,  dtype: bf16}
    n4096:     {dim: 64,   n: 4096, dtype: f32}

row_dot:
  op: embedding_bag_weighted_backward
  args:
    grad_out:   {shape: [$bags, $dim], dtype: $dtype}
    weight:     {shape: [$rows, $dim], dtype: $dtype, at: indices}
    indices:    {shape: [$n], dtype: i64, below: $rows}
    offsets:    {segments: $bags, terms: $n, dtype: i64}
    scale:      {shape: [$n], dtype: $dtype}
    grad_scale: {shape: [$n], dtype: $dtype}
  scaled: [rows, bags, n]
  cases:
    f32x128:  {rows: 1000000, dim: 128, bags: 16384, n: 524288, dtype: f32}
    bf16x256: {rows: 1000000, dim: 256, bags: 16384, n: 524288, dtype: bf16}
