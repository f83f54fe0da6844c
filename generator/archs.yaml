# One row for each arch. A new one needs nothing else.

# From the plainest to the best. `machines` is as `uname -m` gives it, and left out for portable code.
# `features` are what __builtin_cpu_supports must confirm at run time.
# A simple reduction keeps its accumulators in registers, `held_bytes` of them at a time.
# Some fields shorten a build of several archs. An arch that is built beside its `fallback_of` serves few CPUs, and
# gets its `fallback_flags`. One that is built beside its `lender` uses that one's kernels for single elements.
cpu:
  scalar:
    flags: []
    features: []
    fallback_of: avx2
    fallback_flags: [-O1, -ftree-vectorize]
    tuning: {held_bytes: 0}
  avx2:
    machines: [x86_64]
    flags: [-mavx2, -mfma, -mf16c]
    features: [avx2, fma]
    tuning: {held_bytes: 256}
  avx512:
    machines: [x86_64]
    flags: [-mavx512f, -mavx512vl, -mavx512bw, -mavx512dq, -mfma, -mf16c, -mprefer-vector-width=512]
    features: [avx512f, avx512vl, avx512bw, avx512dq]
    lender: avx2
    tuning: {held_bytes: 512}

# An sm that is missing takes the nearest older row, and a row takes what it leaves out from the one before.
# Only sm90 has been measured. A count marked "each" is for one multiprocessor, and the GPU is asked how many it has.
cuda:
  75:
    # These shape the kernels; see codegen/cuda.py.
    kernels:
      # Threads in a block.
      map_threads: 256
      row_threads: 128
      reduce_threads: 64
      long_bag_threads: 128
      element_threads: 64
      tile_threads: 256    # From 128 to 256.
      bin_threads: 128     # At least 64.
      row_bin_threads: 192 # Rows wait longer for their terms, so more threads share a block's bins.
      overwrite_threads: 512
      small_threads: 512   # No fewer.
      # Loads in flight in a thread.
      vectors: 3           # For a map with one input. With more inputs there are fewer.
      elements: 4          # For a map of any layout.
      row_elements: 16     # For a map whose threads share rows.
      terms: 8             # For a reduction. It is a power of two, from 4 to 32.
      bag_words: 32        # For a fold of bags in windows, in registers.
      turn_words: 16       # The same in a loop over distinct ids, whose other stages need more.
      round_vectors: 4     # For a map in such a loop, all inputs together.
      window_warps: 32     # On a multiprocessor, for kernels that take windows. Fewer have more registers.

    # These choose among the kernels at run time, as the fields of ixsi_gpu_tuning.
    launch:
      shared_bytes: 49152          # Every GPU that can run this arch's code allows a block this much.
      l2_parts: 4                  # One part in so many of L2 stays there while other data streams through.
      busy_threads: 4096           # Each. This many keep it busy.

      large_map_elements: 4194304  # From here on, a map may be tiled, and its leftovers get a launch of their own.
      small_map_vectors: 1024      # Each. Up to here, the shortest kernel is the fastest.
      repeating_threads: 8192      # Each. A thread repeats its row only as often as leaves this many.
      copying_threads: 1024        # Each. The same in an overwrite.
      lead_blocks: 8               # Each. So many blocks start while an index is on its way from memory.
      shortest_burst: 512          # Pieces of a row below this many bytes waste memory's time.
      page_bytes: 2097152          # Leaving a page before its end costs more than reading a row again.
      fewest_picks: 2048           # A block is worth starting for this many picks from a copy in shared memory,
      fewest_slices: 2             # each, if there are this many slices to copy.
      busy_part_blocks: 16         # Each. With more, a block does several tiles of a transposed table.

      tile_elements: 160           # Tiles take groups of up to this many elements on average, if read in order,
      tagged_tile_elements: 24     # or this many, if a partial result is wider than 8 bytes.
      busy_tiles: 4                # Each. Tiles shrink rather than be fewer,
      least_tile_leaves: 4         # down to this size.
      merged_terms: 2048           # From this length on, a small subwarp's merges outlast its gain.
      long_bag_terms: 16           # From this average length on, a bag keeps a subwarp busy with no list.
      run_terms: 24                # Short groups share a work item until it has about this many terms.
      run_slots: 8                 # Slots are often idle, so this many share a work item.
      lead_bytes: 4194304          # So many bytes of rows move while an index is on its way from memory.
      filled_bytes: 1048576        # From this size on, filling an output first is worth a launch.
      longest_gap: 65536           # One warp writes this many offsets in the time of a search for long gaps.
      checking_blocks: 4           # Each. With no workspace, every block reads all ids to check their order.
      fallback_blocks: 2           # Each. Both kernels for ids out of order then fit at once, and leave quickly.

      bin_bytes: 192               # Of shared memory for each thread of a block that has bins,
      bin_threads: 1024            # so that a multiprocessor holds this many.
      row_bin_bytes: 128           # The same where a bin holds a row.
      lone_chunks: 6               # A block walks this many chunks of a list in the time that a sort takes to start.
      bucket_terms: 12288          # Each. From here on, a sort into buckets pays for its further launches.
      crowded_parts: 128           # A block may take one in so many of all elements, and still beat a full sort.

      round_bytes: 4096            # Of temporaries, for the turns that a warp takes together.
      bag_windows: 128             # Each. Windows of bags shrink rather than be fewer,
      turn_windows: 256            # and so do those of a loop, whose work is less even.
      window_blocks: 32            # Each. They take one window after the other.
      roomy_blocks: 16             # Each. With temporaries in the workspace, a loop has no more blocks.

      atomic_columns: 8            # Atomics beat the sort on rows up to this wide,
      atomic_elements: 1048576     # and on sums too small to pay for its launches,
      atomic_crowd: 4096           # unless the average output has more terms than this to queue up.
      unscanned_tiles: 64          # Up to here, each block of the sort adds up the counts, which saves a launch.
      gated_count_blocks: 8        # Each. A count that may be called off has no more.
      busy_pairs: 11718            # Each. With this many ids, the sort takes larger tiles, which write longer runs.
  80:
    launch: {shared_bytes: 98304}
  89: {}
  90: {}
  100: {}
  120: {}
