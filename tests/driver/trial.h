/* One call of the library, compared with the reference. Each answers false if it fails. */
#ifndef DRIVER_TRIAL_H
#define DRIVER_TRIAL_H

#include "call.h"

bool trial_drawn(subject *t, const scenario *s);

/* Takes sizes, values and flags from the case, and the rest from the scenario. */
bool trial_case(subject *t, const scenario *s, const suite_case *c);

#endif
