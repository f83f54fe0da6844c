/* Plans, scalars, contexts and messages. */
#include "each_arch.h"
#include "naive.h"

#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static ixs_segment_sum_args small_sum(void) {
  return (ixs_segment_sum_args){F32(1, 2, 4), I64(0, 0, 1), new_vector(IXS_F32, 2)};
}

/* ---- Plans ---- */

ON_EACH_ARCH(plans, tell_their_sku_and_precision) {
  const ixs_tensor rows = ixs_matrix(NULL, IXS_BF16, 9, 4), ids = ixs_vector(NULL, IXS_I32, 9);
  ixs_plan plan;
  MUST(ixs_segment_sum_plan(ctx, ARGS(segment_sum, rows, ids, rows), &plan));
  const ixs_sku *sku = ixs_plan_sku(&plan);
  const ixs_precision *precision = ixs_plan_precision(&plan);
  char name[64];
  snprintf(name, sizeof name, "segment_sum_bf16_i32_%s", sku->arch);
  cr_expect_str_eq(sku->name, name);
  cr_expect_str_eq(sku->op, "segment_sum");
  cr_expect_str_eq(sku->types, "bf16_i32");
  cr_expect_str_eq(sku->schedule, "segment_reduce");
  cr_expect(ctx->arch ? !strcmp(sku->arch, ctx->arch) : !strncmp(sku->arch, "sm", 2), "%s", sku->arch);
  cr_expect(precision->math == IXS_F32 && precision->accumulator == IXS_F32);
  cr_expect(precision->deterministic && precision->bit_stable);

  MUST(ixs_embedding_plan(ctx, ARGS(embedding, .weight = rows, .indices = ids, .out = rows), &plan));
  cr_expect_str_eq(ixs_plan_sku(&plan)->schedule, "gather");
  cr_expect(!ixs_plan_precision(&plan)->math && !ixs_plan_precision(&plan)->accumulator);
  cr_expect(ixs_plan_workspace_size(&plan) == 0);

  const ixs_tensor wide = ixs_matrix(NULL, IXS_F64, 9, 4);
  MUST(ixs_segment_softmax_plan(ctx, ARGS(segment_softmax, wide, ids, 3, wide), &plan));
  cr_expect_str_eq(ixs_plan_sku(&plan)->schedule, "segment_reduce+segment_reduce+gather");
  cr_expect(ixs_plan_precision(&plan)->math == IXS_F64);
  cr_expect(ixs_plan_workspace_size(&plan) >= sizeof(double[2][3][4]));
}

ON_EACH_ARCH(plans, that_are_zeroed_or_refused_are_empty) {
  ixs_segment_sum_args args = small_sum(), wrong = args;
  ixs_plan zeroed = {{0}}, refused;
  wrong.ids.shape[0] = 2;
  MUST(ixs_segment_sum_plan(ctx, &args, &refused));
  REFUSED(IXS_INVALID, "ids", ixs_segment_sum_plan(ctx, &wrong, &refused));
  REFUSED(IXS_INVALID, "plan", ixs_segment_sum_plan(ctx, &args, NULL));
  const ixs_plan *plans[] = {&zeroed, &refused, NULL};
  for (int i = 0; i < 3; i++) {
    cr_expect(!ixs_plan_sku(plans[i]) && !ixs_plan_precision(plans[i]) && !ixs_plan_workspace_size(plans[i]));
    REFUSED(IXS_INVALID, "plan", ixs_segment_sum_run(plans[i], ctx, &args));
  }
  EXPECT_POISON(args.out);
}

ON_EACH_ARCH(plans, serve_only_their_op_shapes_types_and_device) {
  const ixs_segment_sum_args args = small_sum();
  ixs_plan plan;
  MUST(ixs_segment_sum_plan(ctx, &args, &plan));
  give_workspace(ctx, ixs_plan_workspace_size(&plan));
  REFUSED(IXS_INVALID, "ixs_segment_max_plan",
          ixs_segment_max_run(&plan, ctx, ARGS(segment_max, args.input, args.ids, args.out)));
  const ixs_segment_sum_args others[] = {
      {F32(1, 2), I64(0, 1), args.out},
      {args.input, args.ids, sliced(args.out, 0, 0, 1, 1)},
      {column_of(args.input), args.ids, column_of(args.out)},
      {args.input, VECTOR(IXS_I32, 0, 0, 1), args.out},
  };
  const char *const words[] = {"N = [2]", "S = [1]", "D = [1]", "ids has i32"};
  for (int i = 0; i < COUNT_OF(others); i++) {
    REFUSED(IXS_INVALID, words[i], ixs_segment_sum_can_implement(&plan, ctx, &others[i]));
    REFUSED(IXS_INVALID, words[i], ixs_segment_sum_run(&plan, ctx, &others[i]));
  }
  const ixs_context elsewhere = {.device = ctx->device == IXS_CPU ? IXS_CUDA : IXS_CPU};
  REFUSED(IXS_INVALID, "ctx.device", ixs_segment_sum_run(&plan, &elsewhere, &args));
  EXPECT_POISON(args.out);

  const ixs_plan copy = plan;
  memset(&plan, 0, sizeof plan);
  MUST(ixs_segment_sum_run(&copy, ctx,
                           ARGS(segment_sum, sliced(args.input, 0, 2, 3, -1), args.ids, args.out)));
  EXPECT(args.out, 6, 1);
}

ON_EACH_ARCH(plans, never_borrow_a_workspace) {
  const ixs_unsorted_segment_sum_args args = {F32(1, 2, 4), I64(1, 0, 1), new_vector(IXS_F32, 2)};
  ixs_plan plan;
  MUST(ixs_unsorted_segment_sum_plan(ctx, &args, &plan));
  REFUSED(IXS_WORKSPACE_TOO_SMALL, "has 0 bytes", ixs_unsorted_segment_sum_run(&plan, ctx, &args));
  give_workspace(ctx, ixs_plan_workspace_size(&plan) - 1);
  REFUSED(IXS_WORKSPACE_TOO_SMALL, "workspace", ixs_unsorted_segment_sum_run(&plan, ctx, &args));
  EXPECT_POISON(args.out);
  ctx->no_workspace = true;
  REFUSED(IXS_UNSUPPORTED, "no_workspace", ixs_unsorted_segment_sum_plan(ctx, &args, &plan));
}

/* ---- Scalars ---- */

Test(scalars, some_keeps_the_kind_and_evaluates_once) {
  int calls = 0;
  /* NOLINTNEXTLINE(bugprone-macro-repeated-side-effects): that they are not is what is tested. */
  const ixs_scalar counted = IXS_SOME(++calls), large = IXS_SOME(INT64_MAX), half = IXS_SOME(0.5F);
  cr_expect(calls == 1 && counted.kind == IXS_SCALAR_INTEGER && counted.integer == 1);
  cr_expect(large.kind == IXS_SCALAR_INTEGER && large.integer == INT64_MAX);
  cr_expect(half.kind == IXS_SCALAR_REAL && half.real == 0.5);
  cr_expect(IXS_SOME(0).kind == IXS_SCALAR_INTEGER && IXS_SOME(0.0).kind == IXS_SCALAR_REAL);
}

static ixs_status fill(const ixs_context *ctx, ixs_tensor out, ixs_scalar value) {
  return CALL(ctx, masked_fill, .input = out, .mask = VECTOR(IXS_BOOL, 1), .value = value, .out = out);
}

ON_EACH_ARCH(scalars, are_rounded_once) {
  const struct {
    ixs_dtype dtype;
    ixs_scalar value;
    uint64_t bits;
  } cases[] = {
      {IXS_F16, IXS_SOME(2049), 0x6800},
      {IXS_F16, IXS_SOME(2051), 0x6802},
      {IXS_F16, IXS_SOME(2049 + 0x1p-30), 0x6801}, /* A tie, once it is an f32. */
      {IXS_F16, IXS_SOME(65519), 0x7bff},
      {IXS_F16, IXS_SOME(-65520), 0xfc00},
      {IXS_F16, IXS_SOME(0x1p-25), 0},
      {IXS_F16, IXS_SOME(0x1.01p-25), 1},
      {IXS_F16, ixs_scalar_bits(0xfd01), 0xfd01},
      {IXS_BF16, IXS_SOME(-0.0), 0x8000},
      {IXS_BF16, IXS_SOME(-NAN), 0x7fc0},
      {IXS_F32, IXS_SOME(0.1), 0x3dcccccd},
      {IXS_F32, IXS_SOME((1LL << 60) + (1LL << 36) + 1), 0x5d800001}, /* A tie, once it is an f64. */
      {IXS_F64, IXS_SOME(0x1p-1074), 1},
      {IXS_U8, IXS_SOME(255.0), 255},
      {IXS_I32, IXS_SOME(INT32_MIN), 0x80000000},
      {IXS_I64, IXS_SOME(INT64_MAX), INT64_MAX},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const ixs_tensor out = new_vector(cases[i].dtype, 1);
    describe_case("case %d", i);
    MUST(fill(ctx, out, cases[i].value));
    EXPECT_BYTES(out, &cases[i].bits);
  }
}

ON_EACH_ARCH(scalars, that_an_integer_cannot_hold_are_refused) {
  const ixs_tensor byte = new_vector(IXS_U8, 1), word = new_vector(IXS_I32, 1), wide = new_vector(IXS_I64, 1);
  REFUSED(IXS_INVALID, "value is 256, which u8", fill(ctx, byte, IXS_SOME(256)));
  REFUSED(IXS_INVALID, "value is -1, which u8", fill(ctx, byte, IXS_SOME(-1)));
  REFUSED(IXS_INVALID, "value is 2147483648, which i32", fill(ctx, word, IXS_SOME(1LL << 31)));
  REFUSED(IXS_INVALID, "value is 1.5, which i32", fill(ctx, word, IXS_SOME(1.5)));
  REFUSED(IXS_INVALID, "which i64", fill(ctx, wide, IXS_SOME(0x1p63)));
  REFUSED(IXS_INVALID, "which i64", fill(ctx, wide, IXS_SOME(INFINITY)));
  REFUSED(IXS_INVALID, "which i64", fill(ctx, wide, IXS_SOME(NAN)));
  REFUSED(IXS_INVALID, "value is not set", fill(ctx, wide, ixs_scalar_unset()));
  EXPECT_POISON(byte);
  EXPECT_POISON(word);
  EXPECT_POISON(wide);
}

/* ---- Contexts and messages ---- */

Test(contexts, null_is_the_cpu) {
  const ixs_segment_sum_args args = small_sum();
  MUST(ixs_segment_sum(NULL, &args));
  EXPECT(args.out, 3, 4);
  REFUSED(IXS_INVALID, "args is NULL", ixs_segment_sum(NULL, NULL));
  REFUSED(IXS_INVALID, "ctx.faults", ixs_faults_check(NULL));
  arrays_release();
}

Test(contexts, bad_fields_are_named) {
  const ixs_segment_sum_args args = small_sum();
  REFUSED(IXS_INVALID, "ctx.device", ixs_segment_sum(&(ixs_context){.device = (ixs_device)7}, &args));
  REFUSED(IXS_INVALID, "ctx.threads", ixs_segment_sum(&(ixs_context){.threads = -1}, &args));
  REFUSED(IXS_UNSUPPORTED, "this build has: ", ixs_segment_sum(&(ixs_context){.arch = "avx9"}, &args));
  const ixs_context shifted = {.faults = (ixs_faults *)(HOST(char, 2 * sizeof(ixs_faults)) + 4)};
  REFUSED(IXS_MISALIGNED, "ctx.faults", ixs_segment_sum(&shifted, &args));
  REFUSED(IXS_MISALIGNED, "ctx.faults", ixs_faults_check(&shifted));
  EXPECT_POISON(args.out);
  arrays_release();
}

static void *fail_in_another_thread(void *verdict) {
  const bool starts_empty = !*ixs_last_error();
  const bool fails = ixs_where(NULL, NULL) == IXS_INVALID;
  *(bool *)verdict = starts_empty && fails && strstr(ixs_last_error(), "where");
  return NULL;
}

Test(messages, belong_to_their_thread_and_outlast_a_success) {
  REFUSED(IXS_INVALID, "embedding", ixs_embedding(NULL, NULL));
  pthread_t thread;
  bool had_its_own = false;
  cr_assert(pthread_create(&thread, NULL, fail_in_another_thread, &had_its_own) == 0);
  cr_assert(pthread_join(thread, NULL) == 0);
  cr_expect(had_its_own);
  const ixs_segment_sum_args args = small_sum();
  MUST(ixs_segment_sum(NULL, &args));
  cr_expect_str_eq(ixs_last_error(), "embedding: args is NULL");
  arrays_release();
}

ON_EACH_ARCH(faults, add_up_until_they_are_checked) {
  const ixs_tensor table = column_of(F32(1, 2, 3, 4)), out = new_matrix(IXS_F32, 3, 1);
  REFUSED(IXS_INVALID, "ctx.faults", ixs_faults_check(ctx));
  give_faults(ctx);
  MUST(ixs_faults_check(ctx));
  RUN(ctx, embedding, .weight = table, .indices = I64(0, 1, -5), .out = out);
  RUN(ctx, embedding, .weight = table, .indices = I64(0, 9, 4), .out = out);
  REFUSED(IXS_BAD_INDEX, "position 1: value 9, bound 4 (in all 1 negative, 2 too large)",
          ixs_faults_check(ctx));
  EXPECT_BYTES(ixs_vector(ctx->faults, IXS_U8, sizeof(ixs_faults)), &(ixs_faults){0});
  MUST(ixs_faults_check(ctx));
}

/* ---- The caller's floating-point mode ---- */

ON_EACH_ARCH(float_mode, rounding_upward_changes_nothing) {
  const ixs_segment_sum_args args = {F32(1, 0x1p-30), I64(0, 0), new_vector(IXS_F32, 1)};
  cr_assert(fesetround(FE_UPWARD) == 0);
  const ixs_status status = ixs_segment_sum(ctx, &args);
  fesetround(FE_TONEAREST);
  MUST(status);
  EXPECT(args.out, 1);
}

#if defined(__x86_64__)
/* It is what linking with -ffast-math sets. */
ON_EACH_ARCH(float_mode, flush_to_zero_changes_nothing_and_is_kept) {
  enum { FLUSHES = 0x8040 };
  const ixs_segment_sum_args sum = {F32(0x1p-149, 0x1p-148), I64(0, 0), new_vector(IXS_F32, 1)};
  const ixs_index_add_args scaled = {
      .src = F32(2), .indices = I64(0), .alpha = IXS_SOME(0x1p-140), .out = F32(0)};
  const unsigned usual = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(usual | FLUSHES);
  const ixs_status summed = ixs_segment_sum(ctx, &sum), added = ixs_index_add(ctx, &scaled);
  const unsigned after = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(usual);
  MUST(summed);
  MUST(added);
  cr_expect((after & FLUSHES) == FLUSHES);
  EXPECT(sum.out, 3 * 0x1p-149);
  EXPECT(scaled.out, 0x1p-139);
}
#endif
