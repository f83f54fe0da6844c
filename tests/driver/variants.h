/* Makes sure that no kernel escapes the tests. */
#ifndef DRIVER_VARIANTS_H
#define DRIVER_VARIANTS_H

#include "call.h"

/* Whether a variant that no call would launch fails the test. That is a waste of build time, and no fault of
 * the spec, so only the library's own tests ask for it. */
bool variants_are_required(void);

/* Forces each variant of each stage in turn, and searches for a few calls that launch it. The search
 * needs no hardware. If `runs`, those calls are also compared with the reference. */
bool try_every_variant(subject *t, bool runs);

#endif
