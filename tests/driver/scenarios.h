/* The scenarios that every cell goes through. */
#ifndef DRIVER_SCENARIOS_H
#define DRIVER_SCENARIOS_H

#include "call.h"

/* Stops at the first failure. */
bool run_all_scenarios(subject *t);

/* Draws everything at random, until so many calls have been compared with the reference. */
bool run_random_scenarios(subject *t, long calls);

#endif
