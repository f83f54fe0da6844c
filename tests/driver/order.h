/* What a call must do where offsets decrease, or where ids do and cannot be sorted. */
#ifndef DRIVER_ORDER_H
#define DRIVER_ORDER_H

#include "call.h"

/* The lowest position at which such an argument is out of order, or -1. */
int64_t order_first_fault(const call *c);

/* For an op of one line: whether a GPU must check offsets other than its key before it updates the output. */
bool order_needs_workspace(const call *c);

/* Makes NaN, or 0 for integers, the wanted value of each output that the call overwrites. */
void order_want_poisoned(call *c);

#endif
