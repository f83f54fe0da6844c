# One row for each arch. A new one needs nothing else.

# From the plainest to the best. `machines` is as `uname -m` gives it, and left out for portable code.
# `features` are what __builtin_cpu_supports must confirm at run time.
cpu:
  scalar: {flags: [], features: []}
  avx2:
    machines: [x86_64]
    flags: [-mavx2, -mf16c]
    features: [avx2]
  avx512:
    machines: [x86_64]
    flags: [-mavx512f, -mavx512vl, -mavx512bw, -mavx512dq, -mf16c, -mprefer-vector-width=512]
    features: [avx512f, avx512vl, avx512bw, avx512dq]

# An sm that is missing takes the nearest older row, and a row takes what it leaves out from the one before.
# Only sm90 has been measured.
cuda:
  75:
    map_threads: 256     # In a block.
    vectors: 2           # In flight in a thread of a map,
    elements: 4          # or of a strided one,
    row_bytes: 32        # or of one whose threads share rows; at most 16 elements.
    row_threads: 128
    reduce_threads: 128
    narrow_threads: 64
    reduce_registers: 0
    map_registers: 0
    vector_terms: 8      # In flight in a thread of a reduction. Powers of two, up to 32.
    element_terms: 16
  80: {}
  89: {}
  90: {}
  100: {}
  120: {}
