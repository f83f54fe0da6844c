#include "each_arch.h"

#include "arrays.h"
#include "driver/device.h"

#include <stdlib.h>
#include <string.h>

/* All ops are built for the same archs, so any one can tell. */
static bool is_present(ixs_device device, const char *arch) {
  const ixs_op *op = ixs_op_at(0);
  for (int i = 0; i < op->cell_count; i++) {
    const ixs_cell *cell = ixs_op_cell(op, i);
    const bool matches = cell->device == device && (device == IXS_CUDA || !strcmp(cell->arch, arch));
    if (matches && device_hardware(op, cell) == HARDWARE_PRESENT) return true;
  }
  return false;
}

bool wants_large_tests(void) {
  const char *asked = getenv("IXS_TEST_LARGE");
  return asked && !strcmp(asked, "1");
}

void run_on_arch(const char *arch, void (*body)(ixs_context *ctx)) {
  const ixs_device device = strcmp(arch, "cuda") == 0 ? IXS_CUDA : IXS_CPU;
  if (!is_present(device, arch)) {
    const char *required = getenv("IXS_TEST_REQUIRE_GPU");
    cr_assert(device == IXS_CPU || !required || strcmp(required, "1") != 0,
              "IXS_TEST_REQUIRE_GPU is set, but this build or machine lacks a GPU");
    cr_skip_test("this build or machine lacks %s", arch);
  }
  ixs_context ctx = {
      .device = device, .stream = device_stream(device), .arch = device == IXS_CPU ? arch : NULL};
  arrays_use(device);
  body(&ctx);
  arrays_release();
}

void expect_status(ixs_status given, ixs_status wanted, const char *words, const char *file, int line) {
#ifdef IXSI_HAS_FEWER_DTYPES
  if (given == IXS_UNSUPPORTED && given != wanted) cr_skip_test("%s", ixs_last_error());
#endif
  cr_assert(given == wanted, "%s:%d: %s, not %s: %s", file, line, ixs_status_name(given),
            ixs_status_name(wanted), given ? ixs_last_error() : "");
  cr_assert(strstr(ixs_last_error(), words), "%s:%d: \"%s\" lacks \"%s\"", file, line, ixs_last_error(),
            words);
}
