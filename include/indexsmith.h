/* indexsmith: tensor indexing ops with the same bits on every CPU and GPU.
 *
 * This header holds the types that all ops share, and includes the generated prototypes. It is C99, and
 * also compiles as C++. In every struct that the caller fills, a zeroed field means "default" or "absent".
 */
#ifndef INDEXSMITH_H
#define INDEXSMITH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define IXS_API __attribute__((visibility("default")))
#else
#define IXS_API
#endif

/* ---- Version ---- */

/* IXS_VERSION is 10000 * major + 100 * minor + patch. ixs_version gives that of the library in use. */
#define IXS_VERSION_STRING "1.0.0"
#define IXS_VERSION 10000
IXS_API int ixs_version(void);

/* ---- Statuses ---- */

typedef enum ixs_status {
  IXS_OK = 0,
  IXS_MISALIGNED = 1,          /* A pointer is not aligned for its dtype. */
  IXS_INVALID = 2,             /* The arguments break a rule of the op. */
  IXS_UNSUPPORTED = 3,         /* They are sound, but this build, cell or plan cannot serve them. */
  IXS_WORKSPACE_TOO_SMALL = 4, /* ctx.workspace_size is less than the call needs. */
  IXS_CUDA_ERROR = 5,          /* The CUDA runtime refused; the message has its words. */
  IXS_BUFFER_TOO_SMALL = 6,    /* A view reaches past its capacity. */
  IXS_NO_DEVICE = 7,           /* There is no GPU, or the build holds no code for it. */
  IXS_BAD_INDEX = 8,           /* From ixs_faults_check alone. */
  IXS_OUT_OF_MEMORY = 9        /* Scratch memory could not be borrowed. */
} ixs_status;

/* Why this thread's latest failed call failed. Valid until its next failure; "" before the first. */
IXS_API const char *ixs_last_error(void);

/* The same message, less the name of the op or function that it starts with. */
IXS_API const char *ixs_last_reason(void);

/* "IXS_INVALID", for example. */
IXS_API const char *ixs_status_name(ixs_status status);

/* ---- Tensors ---- */

#define IXS_MAX_RANK 8

typedef enum ixs_dtype {
  IXS_NO_DTYPE = 0, /* An absent tensor. */
  IXS_BOOL = 1,     /* One byte; any value but 0 is true. */
  IXS_I8 = 2,
  IXS_U8 = 3,
  IXS_I16 = 4,
  IXS_U16 = 5,
  IXS_I32 = 6,
  IXS_U32 = 7,
  IXS_I64 = 8,
  IXS_U64 = 9,
  IXS_F8E4M3 = 10, /* The kind with no infinity (float8_e4m3fn). */
  IXS_F8E5M2 = 11,
  IXS_F16 = 12,
  IXS_BF16 = 13,
  IXS_F32 = 14,
  IXS_F64 = 15,
  IXS_LAST_DTYPE =
      32767 /* Packed dtypes lie between. Their constants are generated, in indexsmith/dtypes.h. */
} ixs_dtype;

/* A packed dtype holds its values in blocks, and a plain one's block is one element. These give a block's
 * bytes, its values, and the name that specs use ("bf16"); 0 and NULL for what is not a dtype. */
IXS_API size_t ixs_dtype_size(ixs_dtype dtype);
IXS_API int64_t ixs_dtype_block(ixs_dtype dtype);
IXS_API const char *ixs_dtype_name(ixs_dtype dtype);
IXS_API ixs_dtype ixs_dtype_find(const char *name); /* IXS_NO_DTYPE if this build knows none of that name. */

/* A view of memory that the caller owns. With a packed dtype, shape and strides count values. The last axis
 * is then dense, and it and the other strides are whole blocks. */
typedef struct ixs_tensor {
  void *data; /* The element whose subscripts are all 0. May be NULL if there are no elements. */
  ixs_dtype dtype;
  int32_t rank; /* 0 to IXS_MAX_RANK. */
  int64_t shape[IXS_MAX_RANK];
  int64_t strides[IXS_MAX_RANK]; /* In elements. 0 and negative strides are honoured. */
  size_t capacity;               /* Bytes from `data` on. Unless 0, the view must end within them. */
} ixs_tensor;

/* Row-major views with no gaps. */
IXS_API ixs_tensor ixs_dense(const void *data, ixs_dtype dtype, int rank, const int64_t *shape);
IXS_API ixs_tensor ixs_vector(const void *data, ixs_dtype dtype, int64_t length);
IXS_API ixs_tensor ixs_matrix(const void *data, ixs_dtype dtype, int64_t rows, int64_t columns);

/* ---- Scalars ---- */

typedef enum ixs_scalar_kind {
  IXS_SCALAR_UNSET = 0,
  IXS_SCALAR_INTEGER = 1,
  IXS_SCALAR_REAL = 2,
  IXS_SCALAR_BITS = 3 /* `integer` holds the bits of an element, such as a NaN with a payload. */
} ixs_scalar_kind;

/* A scalar that is optional, has a default, or takes its dtype from a tensor. Set it with IXS_SOME. */
typedef struct ixs_scalar {
#if defined(__GNUC__) && !defined(__cplusplus)
  /* C would put a bare number, as in `.alpha = 1`, into the first member. This one takes no room and no
   * value, so the compiler objects. */
  __extension__ struct {
  } set_it_with_IXS_SOME;
#endif
  ixs_scalar_kind kind;
  int64_t integer;
  double real;
} ixs_scalar;

IXS_API ixs_scalar ixs_scalar_integer(int64_t value);
IXS_API ixs_scalar ixs_scalar_real(double value);
IXS_API ixs_scalar ixs_scalar_bits(uint64_t bits);
IXS_API ixs_scalar ixs_scalar_unset(void); /* The same as a field that is left zeroed. */

/* Takes any arithmetic type, and evaluates `x` once: 1 / 2 is above 0 only in a floating type. */
#define IXS_SOME(x) ((1 ? 1 : (x)) / 2 > 0 ? ixs_scalar_real((double)(x)) : ixs_scalar_integer((int64_t)(x)))

/* ---- Contexts ---- */

typedef enum ixs_device { IXS_CPU = 0, IXS_CUDA = 1 } ixs_device;

/* Counts bad indices. It lives in memory that the context's device can write, and starts zeroed. A GPU also
 * notes here the first offset that decreases, with the offset before it as its `bound`. */
typedef struct ixs_faults {
  uint64_t negative;  /* Indices below 0, or below -bound with wrap_negative. */
  uint64_t too_large; /* Indices at or above their bound. */
  int64_t position;   /* The lowest row-major position of a bad index within its tensor, */
  int64_t value;      /* that index, */
  int64_t bound;      /* and the size that it had to stay below. */
  uint32_t reserved[6];
} ixs_faults;

/* Lets a program run CPU calls on its own threads. It must call task(data, number) once for each number below
 * `count`, and return when all are done. Tasks never wait for each other, so they may run in any order. */
typedef void ixs_task(void *data, int32_t number);
typedef void ixs_parallel_for(void *pool, int32_t count, ixs_task *task, void *data);

/* Where and how a call runs. {0}, like a NULL context, is the CPU with every default. */
typedef struct ixs_context {
  ixs_device device;              /* IXS_CUDA is the calling thread's current GPU. */
  void *stream;                   /* A cudaStream_t. */
  void *workspace;                /* Scratch memory on the device, of any alignment and contents. */
  size_t workspace_size;          /* In bytes. */
  ixs_faults *faults;             /* If set, bad indices are counted here. */
  const char *arch;               /* Use this arch ("scalar", "avx2", "sm90"), not the best that can run. */
  int32_t threads;                /* The most CPU threads that a call may use. */
  bool wrap_negative;             /* Read an index of -1 as the last position. */
  bool no_workspace;              /* Choose kernels that need no scratch memory, or answer IXS_UNSUPPORTED. */
  bool allow_atomics;             /* Permit float atomics, whose results vary from run to run. */
  ixs_parallel_for *parallel_for; /* Runs CPU work in place of OpenMP, */
  void *pool;                     /* and is given this. */
} ixs_context;

/* Waits for the context's stream, then reads and zeroes ctx->faults. IXS_BAD_INDEX if it held a fault. */
IXS_API ixs_status ixs_faults_check(const ixs_context *ctx);

/* ---- Plans ---- */

/* Filled by ixs_<op>_plan. It owns nothing, may be copied, and may be run from many threads at once. */
typedef struct ixs_plan {
  uint64_t opaque[1024];
} ixs_plan;

/* Which kernels a plan chose. The strings last as long as the library is loaded. */
typedef struct ixs_sku {
  const char *op;       /* "embedding" */
  const char *types;    /* "bf16_i64" */
  const char *arch;     /* "sm90" */
  const char *schedule; /* "gather"; one for each line of the formula, joined by "+". */
  const char *name;     /* "embedding_bf16_i64_sm90", for cache keys. */
} ixs_sku;

typedef struct ixs_precision {
  ixs_dtype math;        /* IXS_NO_DTYPE if the op only moves bits. */
  ixs_dtype accumulator; /* IXS_NO_DTYPE if it reduces nothing. */
  bool deterministic;    /* The same bits on every run. */
  bool bit_stable;       /* And on every CPU and GPU. */
} ixs_precision;

/* These answer 0 or NULL for a plan that is zeroed, or that ixs_<op>_plan refused to fill. */
IXS_API size_t ixs_plan_workspace_size(const ixs_plan *plan);
IXS_API const ixs_sku *ixs_plan_sku(const ixs_plan *plan);
IXS_API const ixs_precision *ixs_plan_precision(const ixs_plan *plan);

/* ---- Grouping ---- */

/* Each dtype is i32, i64 or u32, and the two outputs share theirs. */
typedef struct ixs_group_args {
  ixs_tensor ids;     /* [N] */
  ixs_tensor order;   /* [N], written: the positions of the ids, by rising id and then rising position. */
  ixs_tensor offsets; /* [S + 1], written: id s has order[offsets[s]] up to order[offsets[s + 1]]. */
} ixs_group_args;

/* The stable sort behind the unsorted reductions. Bad ids go last, from offsets[S] on. */
IXS_API ixs_status ixs_group(const ixs_context *ctx, const ixs_group_args *args);

/* Reads dtypes and shapes alone. Given this much in ctx->workspace, ixs_group does not allocate. */
IXS_API ixs_status ixs_group_workspace_size(const ixs_context *ctx, const ixs_group_args *args, size_t *size);

/* A sort of some ids, which reductions can use in place of their own; see ixs_op_run_with. */
typedef struct ixs_kept_sort {
  ixs_tensor ids;     /* [N], of i32, i64 or u32. They must not change while the sort is in use. */
  int64_t segments;   /* The length of the axis that they index. */
  bool wrap_negative; /* As in the contexts of those calls. */
  /* N words of id << 32 | position, rising, at a multiple of 16 bytes. Bad ids are `segments`. */
  uint64_t *pairs;
} ixs_kept_sort;

/* Fills sorted->pairs, on the context's device. Given the workspace below, it does not allocate. */
IXS_API ixs_status ixs_kept_sort_fill(const ixs_context *ctx, const ixs_kept_sort *sorted);
IXS_API ixs_status ixs_kept_sort_workspace_size(const ixs_context *ctx, const ixs_kept_sort *sorted,
                                                size_t *size);

/* ---- The registry: ops by name ----
 *
 * The library owns these structs. Later versions may append fields, kinds and flags.
 */

typedef struct ixs_op {
  const char *name;
  const char *doc;
  const char *formula;     /* Its lines are joined by "\n". */
  const char *gradient_of; /* The forward op, or NULL. */
  size_t args_size;        /* sizeof(ixs_<op>_args) */
  int32_t arg_count;
  int32_t cell_count;
  int32_t type_count;            /* Of type variables. */
  const char *const *type_names; /* "T", "I" */
  int32_t size_count;
  /* The text of each spec that its formula follows from, with no examples; then NULL. */
  const char *const *specs;
} ixs_op;

/* One step of a rule. A number or a size is pushed on a stack. The others replace its top two values. */
typedef struct ixs_size_step {
  enum {
    IXS_STEP_NUMBER,
    IXS_STEP_SIZE,
    IXS_STEP_ADD,
    IXS_STEP_SUBTRACT,
    IXS_STEP_MULTIPLY,
    IXS_STEP_DIVIDE
  } kind;
  int64_t value; /* The number, or which of the op's sizes it is. That one has no rule itself. */
} ixs_size_step;

/* How a size such as "V // 32" follows from others. A quotient rounds down, and is 0 if the divisor is. A
 * negative result counts as 0. */
typedef struct ixs_size_rule {
  const ixs_size_step *steps;
  int32_t step_count; /* 0 if the arguments give the size. */
} ixs_size_rule;

/* A size of the spec, such as the N of "T[N..., D]". */
typedef struct ixs_size {
  const char *name;
  bool variadic; /* It stands for any number of axes. */
  ixs_size_rule rule;
} ixs_size;

/* One entry between a declaration's brackets. These come in arrays, so the struct never grows. */
typedef struct ixs_dim {
  int32_t size;  /* Which of the op's sizes it is, or -1 for a plain number. */
  int32_t extra; /* Is added to the size: the 1 of "B + 1", or the plain number. */
} ixs_dim;

typedef enum ixs_arg_kind {
  IXS_ARG_TENSOR = 0,   /* The field is an ixs_tensor. */
  IXS_ARG_SCALAR = 1,   /* An ixs_scalar. */
  IXS_ARG_NUMBER = 2,   /* The plain C type of `dtype`: bool, int32_t, uint32_t, int64_t, float or double. */
  IXS_ARG_POSITION = 3, /* An int64_t: an axis, counted from the end if negative. */
  IXS_ARG_SIZE = 4      /* An int64_t: a size, or 0 to take it from the tensors. */
} ixs_arg_kind;

enum {
  IXS_ARG_OUTPUT = 1,       /* The op writes it. */
  IXS_ARG_OPTIONAL = 2,     /* It may be left zeroed. */
  IXS_ARG_BROADCAST = 4,    /* It broadcasts by NumPy's rules. An output is summed to its shape. */
  IXS_ARG_SORTED = 8,       /* As ids, it is fastest in rising order. As offsets, it must never decrease. */
  IXS_ARG_INOUT = 16,       /* The op may read its old contents. */
  IXS_ARG_ACCUMULABLE = 32, /* The `accumulate` argument adds to it. */
  IXS_ARG_UPDATED = 64,     /* Its old contents may show in the result, even without `accumulate`. */
  IXS_ARG_ADDED_TO = 128,   /* The op adds to its old contents, and reads it nowhere else. */
  IXS_ARG_PACKED = 256,     /* Its spec allows it a packed dtype. */
  IXS_ARG_DIFFERENTIABLE = 512 /* The op has a derivative with respect to it. */
};

typedef struct ixs_arg {
  const char *name;
  const char *declaration; /* As in the spec: "T[N..., D]". */
  ixs_arg_kind kind;
  uint32_t flags;
  size_t offset;         /* Of its field in ixs_<op>_args. */
  int32_t type_variable; /* Which of the op's type variables gives its dtype, or -1. */
  ixs_dtype dtype;       /* Its dtype, where no variable gives it. */
  const ixs_dim *dims;   /* A tensor's. */
  int32_t dim_count;
  int32_t size;            /* Which of the op's sizes a position or a size argument names, or -1. */
  const char *gradient_of; /* "x" for a derivative of the forward op's x, such as grad_x; else NULL. */
  /* For an output, these have a bit for each argument. */
  uint32_t reads; /* Those whose contents it depends on. */
  uint32_t needs; /* The tensors that must be given with it. Of some, only the shape is used. */
} ixs_arg;

/* A set of kernel variants. See "Kernel variants" below. */
typedef uint64_t ixs_variants;

/* One choice of types on one arch. */
typedef struct ixs_cell {
  const char *name; /* "bf16_i64_sm90" */
  const char *arch;
  ixs_device device;
  const ixs_dtype *types;                                       /* One for each type variable. */
  ixs_status (*call)(const ixs_context *ctx, const void *args); /* Calls ixs_<op>_<name>. */
  ixs_variants variants;                                        /* Those that its calls can launch. */
} ixs_cell;

/* These three link every op into the program. The last two answer NULL if there is no such op. */
IXS_API int ixs_op_count(void);
IXS_API const ixs_op *ixs_op_at(int number);
IXS_API const ixs_op *ixs_op_find(const char *name);

/* NULL if `number` is out of range. */
IXS_API const ixs_arg *ixs_op_arg(const ixs_op *op, int number);
IXS_API const ixs_size *ixs_op_size(const ixs_op *op, int number);
IXS_API const ixs_cell *ixs_op_cell(const ixs_op *op, int number);

/* As ixs_<op>, ixs_<op>_plan, ixs_<op>_can_implement and ixs_<op>_run; `args` is an ixs_<op>_args. */
IXS_API ixs_status ixs_op_call(const ixs_op *op, const ixs_context *ctx, const void *args);
IXS_API ixs_status ixs_op_plan(const ixs_op *op, const ixs_context *ctx, const void *args, ixs_plan *plan);
IXS_API ixs_status ixs_op_can_implement(const ixs_op *op, const ixs_plan *plan, const ixs_context *ctx,
                                        const void *args);
IXS_API ixs_status ixs_op_run(const ixs_op *op, const ixs_plan *plan, const ixs_context *ctx,
                              const void *args);

/* As ixs_op_run, or with no plan, as ixs_op_call. A reduction whose key is the very view of one of the
 * `count` sorts, into as many segments, does not sort again. The results are the same. */
IXS_API ixs_status ixs_op_run_with(const ixs_op *op, const ixs_plan *plan, const ixs_context *ctx,
                                   const void *args, const ixs_kept_sort *sorts, int count);

/* ---- Kernel variants ----
 *
 * Most stages of an op have several kernels, which give the same bits unless they use atomics. The library
 * picks one by the shapes, strides and alignment. These functions let tests and benchmarks see that choice,
 * and change it. The variants' names and numbers may differ from one version to the next.
 */

#define IXS_VARIANT_BIT(number) ((ixs_variants)1 << (number))

typedef struct ixs_variant {
  const char *name; /* "map_vectors" */
  const char *doc;
  ixs_device device;
  bool is_optional; /* Others can do its work, so it may be excluded. */
} ixs_variant;

IXS_API int ixs_variant_count(void);
IXS_API const ixs_variant *ixs_variant_at(int number);   /* NULL if `number` is out of range. */
IXS_API ixs_variants ixs_variant_find(const char *name); /* The set of that one, or 0 if there is none. */

/* As ixs_op_plan. The plan launches a forced variant wherever that can run, and else its stage's most general
 * one. It never launches an excluded variant. */
IXS_API ixs_status ixs_op_plan_with(const ixs_op *op, const ixs_context *ctx, const void *args,
                                    ixs_variants forced, ixs_variants excluded, ixs_plan *plan);

/* Tells which variants ixs_op_run would launch, if ids that are declared sorted are in order. It needs the
 * data pointers for their alignment, but reads no data and needs no workspace. */
IXS_API ixs_status ixs_op_variants(const ixs_op *op, const ixs_plan *plan, const ixs_context *ctx,
                                   const void *args, ixs_variants *launched);

/* ---- The shapes of outputs ----
 *
 * In these two functions' `args`, any tensor may be left zeroed. They read no data, and refuse ranks and
 * positions that do not fit. Whether lengths agree is left to the call.
 */

/* Gives the rank of the output that is argument `number`, and its shape, which needs room for IXS_MAX_RANK
 * lengths. A length that no argument tells is -1, and is the caller's to choose. */
IXS_API ixs_status ixs_op_output_shape(const ixs_op *op, const void *args, int number, int32_t *rank,
                                       int64_t *shape);

/* Says that an axis of a size is as long as an axis of a tensor, less `extra`. The struct never grows. */
typedef struct ixs_source {
  int32_t size;      /* Which of the op's sizes. */
  int32_t size_axis; /* 0, unless the size is variadic. */
  int32_t arg;       /* Which of the op's arguments. */
  int32_t axis;      /* -1 if a broadcast input lacks the axis, which then counts as having the length 1. */
  int32_t extra;
} ixs_source;

/* Tells where to look up each size. The answer depends on ranks and positions alone, so it can be cached, and
 * holds for lengths that are symbols: pass -1 for those.
 *
 * `ranks` has an entry for each size. Set it to -1, or to the rank of a variadic size that the caller
 * chooses. It gets the size's rank, or stays -1 if nothing tells that.
 *
 * `sources` needs room for op->arg_count * IXS_MAX_RANK, and is filled in order of size and size_axis. An
 * axis has several if only broadcast inputs give it: take the first whose tensor's length is not 1, or else
 * the last. It has none if no tensor gives it. */
IXS_API ixs_status ixs_op_size_sources(const ixs_op *op, const void *args, int32_t *ranks,
                                       ixs_source *sources, int32_t *source_count);

#ifdef __cplusplus
}
#endif

/* The library's own sources leave the ops out, so that one spec's change rebuilds that op alone. */
#ifndef IXSI_WITHOUT_OPS
#include <indexsmith/ops.h>
#endif

#endif
