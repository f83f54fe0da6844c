/* The scenarios that every cell goes through. */
#ifndef DRIVER_SURVEY_H
#define DRIVER_SURVEY_H

#include "call.h"

/* Stops at the first failure. */
bool survey_cell(subject *t);

#endif
