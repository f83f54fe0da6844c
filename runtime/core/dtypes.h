/* What the runtime knows about each dtype. */
#ifndef IXSI_DTYPES_H
#define IXSI_DTYPES_H

#include "core/nest.h"

typedef struct ixsi_dtype {
  const char *name;
  int32_t size;
  bool is_signed;
  int32_t fraction; /* Stored bits of it; 0 for integers and bool. */
} ixsi_dtype;

enum { IXSI_DTYPE_COUNT = IXS_F64 + 1 };

extern const ixsi_dtype ixsi_dtypes[IXSI_DTYPE_COUNT];

#endif
