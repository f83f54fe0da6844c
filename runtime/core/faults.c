/* Reports the fault record. */
#include "core/faults.h"
#include "core/backend.h"

#include <inttypes.h>

ixs_status ixs_faults_check(const ixs_context *ctx) {
  const char *who = "ixs_faults_check";
  if (!ctx || !ctx->faults) return ixsi_fail(IXS_INVALID, who, "ctx.faults is NULL");
  if ((uintptr_t)ctx->faults % sizeof(uint64_t)) {
    return ixsi_fail(IXS_MISALIGNED, who, "ctx.faults is at %p, but needs a multiple of 8",
                     (void *)ctx->faults);
  }
  ixs_status status = IXS_OK;
  const ixsi_backend *backend = ixsi_backend_for(who, ctx->device, &status);
  if (!backend) return status;
  ixs_faults seen;
  IXSI_TRY(backend->take_faults(who, ctx, &seen));
  if (seen.reserved[IXSI_FAULT_KIND] == IXSI_OUT_OF_ORDER) {
    if (!seen.position) {
      return ixsi_fail(IXS_BAD_INDEX, who, "ids that cannot be sorted wrap at position 0: value %" PRId64,
                       seen.value);
    }
    return ixsi_fail(IXS_BAD_INDEX, who,
                     "offsets or ids decrease at position %" PRId64 ": value %" PRId64 " after %" PRId64,
                     seen.position, seen.value, seen.bound);
  }
  if (!seen.negative && !seen.too_large) return IXS_OK;
  return ixsi_fail(IXS_BAD_INDEX, who,
                   "bad index at position %" PRId64 ": value %" PRId64 ", bound %" PRId64 " (in all %" PRIu64
                   " negative, %" PRIu64 " too large)",
                   seen.position, seen.value, seen.bound, seen.negative, seen.too_large);
}
