/* Runs one test of a suite. Nothing at or below this level knows Criterion. */
#ifndef DRIVER_CELL_H
#define DRIVER_CELL_H

#include "report.h"
#include "suite.h"

#define GRADIENT_TEST "gradient"

/* `name` is a cell's, or GRADIENT_TEST. If `tight`, buffers have no guard bytes.
 *
 * IXS_TEST_REQUIRE_GPU=1 fails a CUDA cell if no GPU is found that can run any cell of the op.
 * IXS_TEST_SEED=text draws other scenarios. */
test_report run_cell_test(const suite_table *suite, const char *name, bool tight);

/* Makes so many random calls of a cell in place of its test. They are the same for its types on every arch.
 */
test_report run_random_calls(const suite_table *suite, const char *name, bool tight, long calls);

#endif
