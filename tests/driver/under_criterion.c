#include "under_criterion.h"

#include <criterion/criterion.h>

void run_under_criterion(const suite_table *suite, const char *name) {
  const test_report report = run_cell_test(suite, name, false);
  if (report.outcome == TEST_SKIPPED) cr_skip_test("%s", report.text);
  cr_assert(report.outcome == TEST_PASSED, "%s", report.text);
}
