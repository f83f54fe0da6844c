/* The per-thread error message. */
#include "core/call.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[768];
static _Thread_local size_t reason_start;

const char *ixs_last_error(void) {
  return message;
}

const char *ixs_last_reason(void) {
  return message + reason_start;
}

const char *ixs_status_name(ixs_status status) {
  switch (status) {
  case IXS_OK: return "IXS_OK";
  case IXS_MISALIGNED: return "IXS_MISALIGNED";
  case IXS_INVALID: return "IXS_INVALID";
  case IXS_UNSUPPORTED: return "IXS_UNSUPPORTED";
  case IXS_WORKSPACE_TOO_SMALL: return "IXS_WORKSPACE_TOO_SMALL";
  case IXS_CUDA_ERROR: return "IXS_CUDA_ERROR";
  case IXS_BUFFER_TOO_SMALL: return "IXS_BUFFER_TOO_SMALL";
  case IXS_NO_DEVICE: return "IXS_NO_DEVICE";
  case IXS_BAD_INDEX: return "IXS_BAD_INDEX";
  case IXS_OUT_OF_MEMORY: return "IXS_OUT_OF_MEMORY";
  }
  return "unknown status";
}

ixs_status ixsi_fail(ixs_status status, const char *who, const char *format, ...) {
  reason_start = (size_t)snprintf(message, sizeof message, "%.100s: ", who);
  va_list values;
  va_start(values, format);
  (void)vsnprintf(message + reason_start, sizeof message - reason_start, format, values);
  va_end(values);
  return status;
}

void ixsi_append(ixsi_text *to, const char *format, ...) {
  const size_t start = strlen(to->text);
  va_list values;
  va_start(values, format);
  (void)vsnprintf(to->text + start, sizeof to->text - start, format, values);
  va_end(values);
}

ixsi_text ixsi_shape_text(int rank, const int64_t *shape) {
  ixsi_text result = {"["};
  for (int axis = 0; axis < rank; axis++) ixsi_append(&result, "%s%" PRId64, axis ? ", " : "", shape[axis]);
  ixsi_append(&result, "]");
  return result;
}
