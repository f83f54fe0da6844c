/* Which kernel variants a call may launch, and which it has launched. generator/codegen/variants.py lists
 * them. */
#ifndef IXSI_VARIANTS_H
#define IXSI_VARIANTS_H

#include "core/call.h"

typedef struct ixsi_variant_row {
  ixs_variant info;
  ixs_variants rivals; /* The alternatives that may not run while this one is forced. */
} ixsi_variant_row;

extern const ixsi_variant_row ixsi_variants[IXSI_VARIANT_COUNT]; /* Generated. */

/* The one that takes any call, which the manifest lists first. */
static inline ixsi_variant ixsi_general_variant(const ixsi_program *program) {
  return (ixsi_variant)__builtin_ctzll(program->variants);
}

static inline bool ixsi_is_forced(const ixsi_call *call, ixsi_variant variant) {
  return call->forced & IXS_VARIANT_BIT(variant);
}

/* Whether the program has the variant, and the call's plan has not ruled it out. */
static inline bool ixsi_may_launch(const ixsi_call *call, const ixsi_program *program, ixsi_variant variant) {
  return program->variants & call->cell->info.variants & ~call->excluded & IXS_VARIANT_BIT(variant);
}

/* The same, for a variant that should run only where it `pays`, unless it is forced. Whether it can run at
 * all is the caller's to test. */
static inline bool ixsi_should_launch(const ixsi_call *call, const ixsi_program *program,
                                      ixsi_variant variant, bool pays) {
  return ixsi_may_launch(call, program, variant) && (pays || ixsi_is_forced(call, variant));
}

/* A back end calls this before it runs a stage's kernel, and leaves that out unless the answer is true. */
static inline bool ixsi_note_launch(const ixsi_call *call, const ixsi_stage *stage, ixsi_variant variant) {
  if (call->dry_run) call->dry_run[stage - call->op->stages] |= IXS_VARIANT_BIT(variant);
  return !call->dry_run;
}

/* Sets the call's forced and excluded variants, or refuses them. */
ixs_status ixsi_restrict_variants(ixsi_call *call, ixs_variants forced, ixs_variants excluded);

/* For a call whose data is bound. `launched` gets the variants of each stage. Nothing is read or written. */
ixs_status ixsi_dry_run(ixsi_call *call, ixs_variants *launched);

/* The same for a call of one cell, with no need of its hardware. It serves the tests. */
ixs_status ixsi_dry_run_cell(const ixsi_op *op, int cell, const ixs_context *ctx, const void *args,
                             ixs_variants forced, ixs_variants *launched);

#endif
