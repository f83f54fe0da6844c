#include "suite.h"

#include "report.h"

#include <stdlib.h>
#include <string.h>

static const suite_table **suites; /* By name, since the order of constructors is the linker's choice. */
static int suite_count;

void suite_register(const suite_table *suite) {
  suites = must_have(realloc(suites, (size_t)(suite_count + 1) * sizeof(const suite_table *)));
  int at = suite_count++;
  for (; at > 0 && strcmp(suites[at - 1]->name, suite->name) > 0; at--) suites[at] = suites[at - 1];
  suites[at] = suite;
}

const suite_table *suite_at(int number) {
  return number < suite_count ? suites[number] : NULL;
}

const suite_table *suite_find(const char *op) {
  for (int i = 0; i < suite_count; i++)
    if (!strcmp(suites[i]->name, op)) return suites[i];
  return NULL;
}
