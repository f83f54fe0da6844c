/* A stage's loop nest, and where each operand lies along it. Each back end adds what its own kernels need:
 * see cpu/launch.h and cuda/parameters.h. For C and CUDA. */
#ifndef IXSI_NEST_H
#define IXSI_NEST_H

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
  IXSI_MAX_TEMPORARIES = 80,
  IXSI_MAX_SIZES = 12,
  IXSI_MAX_OUTPUTS = 12,
  IXSI_MAX_SORTS = 12,
  IXSI_MAX_INDICES = 4,
  IXSI_MAX_OPERANDS = 24,
  IXSI_MAX_PASS_STAGES = 6, /* A longer body of a loop is cut into several passes. */
  IXSI_MAX_PASS_OPERANDS = 20
};

enum {
  IXSI_MAX_LOOPS = IXS_MAX_RANK + 1,
  IXSI_LEAF = 128,             /* Terms that are folded left to right. Part of the numerical contract. */
  IXSI_ROW_ACCUMULATORS = 128, /* Accumulators of a row reduction. Part of it too. */
  IXSI_WHOLE_ROW = 16384,      /* A longer row is reduced in pieces, */
  IXSI_ROW_PIECE = 2048,       /* of a multiple of so many terms, and there are no more pieces than that. */
  IXSI_LEVELS = 6,             /* The depth of the merge tree, which allows 2^42 terms. */
  IXSI_BIN_LEVELS = 4,         /* The same above a bin, which has fewer than 2^32. */
  IXSI_SLOT = 64,              /* Terms per partial result; see cuda/reduce/partition.cuh. */
  IXSI_WIDEST_TURN = 1 << 30,  /* Elements that a stage of a loop writes for one id. */
  IXSI_GATE_BYTES = 128        /* A warp reads them with one load. */
};

/* An integer, so that it may wrap on a bad index that is then not followed, and may count an axis. */
typedef uint64_t ixsi_address;

/* One load or store of a formula. Strides are in bytes. An axis used as a value has base 0 and unit steps.
 * The base and strides of a packed dtype count values from `low`, and its size is 1; see math/blocks.h. */
typedef struct ixsi_operand {
  ixsi_address base;
  int64_t stride[IXSI_MAX_LOOPS];
  int64_t term_stride;                    /* Along the axis that is reduced. */
  int64_t index_stride[IXSI_MAX_INDICES]; /* Along each indirect subscript. */
  ixsi_address low, high;                 /* The view's reach. */
  ixs_dtype dtype;
  int16_t size;       /* Of an element; 0 for an axis. */
  bool is_vector;     /* A back end has found its lanes to be adjacent, and aligned for its vectors. */
  bool is_transposed; /* A back end has made loop 1 run down its columns, in whole tiles. */
} ixsi_operand;

/* A vector of i32, u32 or i64. */
typedef struct ixsi_ids {
  ixsi_address base;
  int64_t stride;
  ixs_dtype dtype;
} ixsi_ids;

/* Which terms belong to which output. A group is one position along all of the loops past the columns. */
typedef struct ixsi_groups {
  int64_t count, terms;
  int64_t readable_terms; /* A kernel may read on past a group's end, up to here. */
  int64_t length;         /* Of every group, if there are neither ids nor offsets. */
  ixsi_ids ids;       /* Each term's group, in rising order. Either of these two may be absent: no dtype. */
  ixsi_ids offsets;   /* Group g holds the terms from offsets[g] to offsets[g + 1]. */
  ixsi_address pairs; /* If the terms had to be sorted; see sort.h. */
  bool skips_empty;
  bool ids_wrap; /* Those of the caller. */
} ixsi_groups;

/* What a formula reads of its call, and the loops. */
typedef struct ixsi_frame {
  int64_t size[IXSI_MAX_SIZES];      /* The spec's sizes; for `A...` the product of its axes. */
  uint64_t scalar[IXSI_MAX_SCALARS]; /* The bits of each, in its own dtype. */
  bool is_set[IXSI_MAX_SCALARS];
  bool wraps;

  /* Loops, innermost first. Lanes run along loop 0. In a reduction, groups start at loop `columns`. */
  int32_t loops, columns, segment_loop;
  int64_t extent[IXSI_MAX_LOOPS];

  ixs_faults *faults;
} ixsi_frame;

typedef struct ixsi_nest {
  ixsi_frame frame;
  ixsi_operand operand[IXSI_MAX_OPERANDS];
} ixsi_nest;

/* A stage uses only its first few operands, so only those are copied. */
static inline size_t ixsi_nest_bytes(int operands) {
  return offsetof(ixsi_nest, operand) + (size_t)operands * sizeof(ixsi_operand);
}

#endif
