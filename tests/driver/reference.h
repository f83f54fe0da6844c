/* The naive loops around a generated reference's expressions. */
#ifndef DRIVER_REFERENCE_H
#define DRIVER_REFERENCE_H

#include "problem.h"
#include "report.h"

enum { MAX_TIED_FAULTS = 32 };

typedef struct {
  uint64_t negative, too_large;
  int64_t position;
  int tie_count; /* Several indices may be bad at the lowest position, and the record may hold any of them. */
  struct {
    int64_t value, bound;
  } ties[MAX_TIED_FAULTS];
} reference_faults;

/* Replaces the old contents of the problem's outputs with the right ones. */
reference_faults reference_run(problem *p);

/* Holds the reference itself against the Python reference's evaluation of a case. */
bool reference_check_case(const suite_table *suite, const suite_types *types, const suite_case *c,
                          test_report *report);

#endif
