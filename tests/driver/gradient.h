/* Holds an op that has `gradient_of` against finite differences of its forward op, in f64 on the CPU. */
#ifndef DRIVER_GRADIENT_H
#define DRIVER_GRADIENT_H

#include "report.h"
#include "rng.h"
#include "suite.h"

bool check_gradient(const suite_table *backward, rng random, test_report *report);

#endif
