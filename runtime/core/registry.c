/* Ops by name. Nothing else refers to this file, so only its callers link every op. */
#include "core/op.h"

#include <string.h>

int ixs_op_count(void) {
  return ixsi_registry_size;
}

const ixs_op *ixs_op_at(int number) {
  return number >= 0 && number < ixsi_registry_size ? &ixsi_registry[number]->info : NULL;
}

const ixs_op *ixs_op_find(const char *name) {
  for (int number = 0; name && number < ixsi_registry_size; number++) {
    if (!strcmp(ixsi_registry[number]->info.name, name)) return &ixsi_registry[number]->info;
  }
  return NULL;
}
