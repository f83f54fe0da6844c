#include "core/variants.h"

#include <string.h>

int ixs_variant_count(void) {
  return IXSI_VARIANT_COUNT;
}

const ixs_variant *ixs_variant_at(int number) {
  return number >= 0 && number < IXSI_VARIANT_COUNT ? &ixsi_variants[number].info : NULL;
}

ixs_variants ixs_variant_find(const char *name) {
  for (int number = 0; name && number < IXSI_VARIANT_COUNT; number++) {
    if (!strcmp(ixsi_variants[number].info.name, name)) return IXS_VARIANT_BIT(number);
  }
  return 0;
}

ixs_status ixsi_restrict_variants(ixsi_call *call, ixs_variants forced, ixs_variants excluded) {
  if ((forced | excluded) >> IXSI_VARIANT_COUNT)
    return IXSI_REFUSE(call, IXS_INVALID, "forced or excluded has a bit that stands for no variant");
  ixs_variants rivals = 0;
  for (ixs_variants left = forced | excluded; left; left &= left - 1) {
    const int number = __builtin_ctzll(left);
    const ixsi_variant_row *row = &ixsi_variants[number];
    if (forced & excluded & IXS_VARIANT_BIT(number))
      return IXSI_REFUSE(call, IXS_INVALID, "%s is both forced and excluded", row->info.name);
    if (forced & IXS_VARIANT_BIT(number)) {
      rivals |= row->rivals;
    } else if (!row->info.is_optional) {
      return IXSI_REFUSE(call, IXS_INVALID, "%s cannot be excluded, since no other variant does all its work",
                         row->info.name);
    }
  }
  call->forced = forced;
  call->excluded = excluded | (rivals & ~forced);
  return IXS_OK;
}

ixs_status ixsi_dry_run(ixsi_call *call, ixs_variants *launched) {
  void *const nowhere = (void *)((uintptr_t)1 << (8 * sizeof(uintptr_t) - 2)); /* Stands for the workspace. */
  memset(launched, 0, (size_t)call->op->stage_count * sizeof *launched);
  call->dry_run = launched;
  return ixsi_run_stages(call, nowhere);
}
