# These workloads spread one sum's terms in three ways, to compare how each scales with threads.
# The form is described in workloads.yaml.
#
#   python -m bench --device cpu --workloads bench/threads.yaml --threads 1
#   python -m bench --device cpu --workloads bench/threads.yaml --threads 16

segment_sum:
  args:
    input: {shape: [2097152, 128], dtype: f32}
    ids:   {shape: [2097152], dtype: i32, below: 131072, draw: $draw, sorted: true}
    out:   {shape: [131072, 128], dtype: f32}
  cases:
    even:   {draw: uniform}
    skewed: {draw: zipf 1.0}
    single: {draw: single}
