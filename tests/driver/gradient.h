/* Holds an op that has `gradient_of` against finite differences of its forward op, in f64 on the CPU. */
#ifndef DRIVER_GRADIENT_H
#define DRIVER_GRADIENT_H

#include "dice.h"
#include "report.h"
#include "suite.h"

bool check_gradient(const suite_table *backward, dice d, test_report *report);

#endif
