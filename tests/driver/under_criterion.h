/* The body of each generated Criterion test. */
#ifndef DRIVER_UNDER_CRITERION_H
#define DRIVER_UNDER_CRITERION_H

#include "cell.h"

void run_under_criterion(const suite_table *suite, const char *name);

#endif
