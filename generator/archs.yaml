# One row for each arch. A new one needs nothing else.

# From the plainest to the best. `machines` is as `uname -m` gives it, and left out for portable code.
# `features` are what __builtin_cpu_supports must confirm at run time.
# A simple reduction keeps its accumulators in registers, `held_bytes` of them at a time.
cpu:
  scalar: {flags: [], features: [], tuning: {held_bytes: 0}}
  avx2:
    machines: [x86_64]
    flags: [-mavx2, -mf16c]
    features: [avx2]
    tuning: {held_bytes: 256}
  avx512:
    machines: [x86_64]
    flags: [-mavx512f, -mavx512vl, -mavx512bw, -mavx512dq, -mf16c, -mprefer-vector-width=512]
    features: [avx512f, avx512vl, avx512bw, avx512dq]
    tuning: {held_bytes: 512}

# An sm that is missing takes the nearest older row, and a row takes what it leaves out from the one before.
# Only sm90 has been measured.
cuda:
  75:
    map_threads: 256     # In a block.
    row_threads: 128
    reduce_threads: 64
    long_bag_threads: 128
    element_threads: 64
    tile_threads: 256    # From 128 to 256.
    small_threads: 512   # No fewer.
    vectors: 3           # Loads in flight in a thread of a map, if it has one input, and fewer with more;
    elements: 4          # of a strided map;
    row_elements: 16     # of one whose threads share rows;
    terms: 8             # and of a reduction. This one is a power of two, from 4 to 32.
  80: {}
  89: {}
  90: {}
  100: {}
  120: {}
