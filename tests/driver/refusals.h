/* Calls with one thing wrong. Each must get the right status and message, and write nothing. */
#ifndef DRIVER_REFUSALS_H
#define DRIVER_REFUSALS_H

#include "call.h"

bool check_refusals(subject *t);

#endif
