/* How a test ended, and why. */
#ifndef DRIVER_REPORT_H
#define DRIVER_REPORT_H

#include <stdbool.h>

typedef enum { TEST_PASSED, TEST_FAILED, TEST_SKIPPED } test_outcome;

typedef struct {
  test_outcome outcome;
  char text[4096];
} test_report;

/* These append to the text. The last two answer false, which stops the test. */
__attribute__((format(printf, 2, 3))) void report_add(test_report *report, const char *format, ...);
__attribute__((format(printf, 2, 3))) bool report_failure(test_report *report, const char *format, ...);
__attribute__((format(printf, 2, 3))) bool report_skip(test_report *report, const char *format, ...);

/* Ends the process if an allocation failed. */
void *must_have(void *memory);

#endif
