/* The version of the library, as opposed to that of the header which a program was compiled with. */
#include "core/nest.h"

int ixs_version(void) {
  return IXS_VERSION;
}
