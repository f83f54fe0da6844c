/* The scenarios that every cell goes through. */
#ifndef DRIVER_SURVEY_H
#define DRIVER_SURVEY_H

#include "call.h"

/* Stops at the first failure. */
bool survey_cell(subject *t);

/* Draws everything at random, until so many calls have been compared with the reference. */
bool survey_at_random(subject *t, long calls);

#endif
