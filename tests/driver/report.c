#include "report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 2, 0))) static void append(test_report *report, const char *format,
                                                         va_list values) {
  const size_t used = strlen(report->text);
  vsnprintf(report->text + used, sizeof report->text - used, format, values);
}

void report_add(test_report *report, const char *format, ...) {
  va_list values;
  va_start(values, format);
  append(report, format, values);
  va_end(values);
}

bool report_failure(test_report *report, const char *format, ...) {
  va_list values;
  va_start(values, format);
  append(report, format, values);
  va_end(values);
  report->outcome = TEST_FAILED;
  return false;
}

bool report_skip(test_report *report, const char *format, ...) {
  va_list values;
  va_start(values, format);
  append(report, format, values);
  va_end(values);
  report->outcome = TEST_SKIPPED;
  return false;
}

void *must_have(void *memory) {
  if (memory) return memory;
  fputs("the test driver is out of memory\n", stderr);
  abort();
}
