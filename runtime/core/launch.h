/* What a kernel is told: the loops to run, and where each operand lies along them. For C and CUDA. */
#ifndef IXSI_LAUNCH_H
#define IXSI_LAUNCH_H

#define IXSI_WITHOUT_OPS 1
#include <indexsmith.h>

#ifdef __CUDACC__
#define IXSI_INLINE static __device__ __forceinline__
#elif defined(__SANITIZE_ADDRESS__) /* Each inlined copy would get its own checks, and triple the build. */
#define IXSI_INLINE static inline
#else
#define IXSI_INLINE static inline __attribute__((always_inline))
#endif

/* The generator refuses a spec that passes these. */
enum {
  IXSI_MAX_ARGS = 25, /* `accumulate` is one of them, and of the scalars. */
  IXSI_MAX_SCALARS = 9,
  IXSI_MAX_TEMPORARIES = 24,
  IXSI_MAX_SIZES = 12,
  IXSI_MAX_LINES = 12,
  IXSI_MAX_INDICES = 4,
  IXSI_MAX_OPERANDS = 24
};

enum {
  IXSI_MAX_LOOPS = IXS_MAX_RANK + 1,
  IXSI_LEAF = 128,             /* Terms that are folded left to right. Part of the numerical contract. */
  IXSI_ROW_ACCUMULATORS = 128, /* Accumulators of a row reduction. Part of it too. */
  IXSI_LEVELS = 6,             /* Of the merge tree, which allows 2^42 terms. */
  IXSI_TILE_VECTORS = 8,       /* Across a tile of a GPU map with a transposed input, */
  IXSI_TILE_ROWS = 64,         /* and down it. */
  IXSI_GATE_BYTES = 128,       /* A warp reads them with one load. */
  IXSI_SLOT = 64,              /* Terms per partial result; see cuda/reduce/partition.cuh. */
  IXSI_SMALL_TERMS = 4096      /* The most that a GPU block sorts for itself. */
};

/* An integer, so that it may wrap on a bad index that is then not followed, and may count an axis. */
typedef uint64_t ixsi_address;

/* One load or store of a formula. Strides are in bytes. An axis used as a value has base 0 and unit steps. */
typedef struct ixsi_operand {
  ixsi_address base;
  int64_t stride[IXSI_MAX_LOOPS];
  int64_t term_stride;                    /* Along the axis that is reduced. */
  int64_t index_stride[IXSI_MAX_INDICES]; /* Along each indirect subscript. */
  ixsi_address low, high;                 /* The view's reach. */
  ixs_dtype dtype;
  int16_t size;   /* Of an element; 0 for an axis. */
  bool is_vector; /* Its lanes are adjacent, and aligned for the GPU's vectors. */
  union {
    uint8_t store_mode; /* Of writing it, on the CPU. */
    bool is_transposed; /* On the GPU: loop 1 runs down its columns, in whole tiles. */
  };
} ixsi_operand;

/* A vector of i32, u32 or i64. */
typedef struct ixsi_ids {
  ixsi_address base;
  int64_t stride;
  ixs_dtype dtype;
} ixsi_ids;

/* Divides numbers below 2^31 with a multiplication. */
typedef struct ixsi_divisor {
  uint32_t by, magic, shift;
} ixsi_divisor;

/* Which terms belong to which output. A group is one position along all of the loops past the columns. */
typedef struct ixsi_groups {
  int64_t count, terms;
  ixsi_ids ids;       /* Each term's group, in rising order. Either of these two may be absent: no dtype. */
  ixsi_ids offsets;   /* Group g holds the terms from offsets[g] to offsets[g + 1]. */
  ixsi_address pairs; /* If the terms had to be sorted; see sort.h. */
  bool skips_empty;
  bool ids_wrap; /* Those of the caller. */

  /* For the GPU; see cuda/reduce/partition.cuh. A unit is the columns of one thread. */
  bool checks_order;  /* With no memory for a gate, each block checks the ids or offsets for itself. */
  bool by_heads;      /* Runs are made of terms, each standing for the group that starts there, if any. */
  bool has_wide_rows; /* Neighbouring threads read neighbouring columns, and not terms. */
  bool is_short;      /* Terms, groups and subwarps can be counted in 31 bits. */
  int32_t subwarp_bits;
  int32_t lead;   /* How many groups ahead offsets are prefetched. */
  int32_t run[2]; /* Groups, and slots, that one subwarp looks at. */
  int32_t tile;   /* Terms, for cuda/reduce/tiles.cuh. */
  int64_t runs[2], slots;
  int64_t units, row_units, subwarps, row_subwarps; /* In an item, and in one of its rows. */
  ixsi_divisor by_subwarps, by_row_subwarps;
  uint32_t slot_blocks, run_blocks;
  ixsi_ids owners; /* The group that holds the last term of each slot; plus 1 if there are offsets. */
  ixsi_address partials, arrivals;
  int64_t arrival_vectors; /* Of 16 bytes. */
  ixsi_address verdict;    /* An ixsi_verdict on ids that are declared sorted; see cuda/device/order.h. */
} ixsi_groups;

/* The table of a GPU gather whose picks cover most of it, one slice after the other. */
typedef struct ixsi_table {
  int32_t operand, loops; /* A slice serves the loops below `loops`. */
  bool is_sampled;        /* Its picks are so few that they may leave most of a slice unread. */
  uint32_t picks, slice_bytes;
  int32_t slice_stride; /* In memory, where a block has several slices. */
  uint32_t tiles;       /* Of loop 0. */
  uint32_t parts;       /* For a transposed table, whose slice is one of its columns. */
  uint32_t strips;      /* A block takes every so-manyth tile. */
} ixsi_table;

/* A part of a transposed table has this many bytes of each of this many columns. */
enum {
  IXSI_PART_BYTES = 2048,
  IXSI_PART_COLUMNS = 32,
  IXSI_PART_PICKS = 2048, /* That a block lists at a time. */
  IXSI_PART_ROOM = IXSI_PART_COLUMNS * (IXSI_PART_BYTES + 16) + 4 * IXSI_PART_PICKS
};

typedef struct ixsi_frame {
  int64_t size[IXSI_MAX_SIZES];      /* The spec's sizes; for `A...` the product of its axes. */
  uint64_t scalar[IXSI_MAX_SCALARS]; /* The bits of each, in its own dtype. */
  bool is_set[IXSI_MAX_SCALARS];
  bool wraps;

  /* Loops, innermost first. Lanes run along loop 0. In a reduction, groups start at loop `columns`. */
  int32_t loops, columns, segment_loop;
  int64_t extent[IXSI_MAX_LOOPS];
  ixsi_divisor divisor[IXSI_MAX_LOOPS];
  uint32_t elements;    /* Of a GPU map. */
  uint32_t row_inverse; /* 2^32 over the elements of one row that fit in a block, rounded up. */

  bool holds_terms;  /* On the CPU: the lanes of every term are adjacent, and not too many. */
  bool touches_held; /* On the CPU: such terms' rows are touched before they are folded. */
  bool splits_lines; /* On the CPU: a row that is read may end in a line in which no chunk starts. */
  bool fetches_near; /* On the CPU: prefetches go to the first cache, and not the second. */
  bool is_dense;     /* The lanes of every input are adjacent. In a GPU reduction, so are the terms. */
  int32_t lead;      /* How many rows, strips or terms ahead a kernel prefetches. */

  ixs_faults *faults;
  ixsi_address gate; /* If set, a GPU kernel leaves at once unless all IXSI_GATE_BYTES there are 0. */
  union {
    ixsi_groups groups;
    ixsi_table table;
  };
} ixsi_frame;

/* A GPU kernel declares only as many operands as it uses, so only those are sent. */
typedef struct ixsi_launch {
  ixsi_frame frame;
  ixsi_operand operand[IXSI_MAX_OPERANDS];
} ixsi_launch;

typedef void (*ixsi_function)(void);

typedef struct ixsi_kernel {
  ixsi_function function; /* NULL if the formula has no such variant. */
  int32_t threads, units; /* On the GPU: threads in a block; units of work in a thread. */
} ixsi_kernel;

/* Variants of a GPU map, of a GPU reduction, of a CPU map; and the parts of a CPU reduction. */
enum {
  IXSI_ELEMENTS,
  IXSI_VECTORS,
  IXSI_STRIDED,
  IXSI_SHARED_ROWS,
  IXSI_ACROSS,
  IXSI_SLICES,
  IXSI_PARTS,
  IXSI_ROW_WORDS,
  IXSI_BRIEF,
  IXSI_STACKS,
  IXSI_CLIPPED
};
enum {
  IXSI_SPREAD,
  IXSI_NARROW = IXSI_VECTORS + 1,
  IXSI_SOLO,
  IXSI_SMALL,
  IXSI_WORDS,
  IXSI_DEFAULTS,
  IXSI_TILES,
  IXSI_SINGLY,
  IXSI_FALLBACK
};
enum { IXSI_STRIPS = IXSI_ELEMENTS + 1 };
enum { IXSI_MERGE, IXSI_FOLD_ONE, IXSI_FINISH_ONE, IXSI_FOLD, IXSI_FINISH };

/* The kernels of one stage, for one choice of types on one arch. */
typedef struct ixsi_program {
  ixsi_kernel kernel[IXSI_CLIPPED + 1];
  int32_t lanes;        /* Elements in a GPU vector; the most in a CPU strip. */
  int32_t state_size;   /* Bytes of a partial result for one element; in a GPU map, of what a row shares. */
  int32_t tag_size;     /* On the CPU, where a result's tag is not in state_size. */
  bool has_one_default; /* On the CPU: every element of an empty group gets the same value. */
} ixsi_program;

#endif
