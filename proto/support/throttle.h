/* The words for each Throttle of proto/trace.proto. */
#pragma once

#include "trace.pb-c.h"

#define THROTTLE(NAME) ACU__THROTTLE__THROTTLE_##NAME
#define THROTTLE_COUNT (THROTTLE(OTHER) + 1)

/* Those that nobody chose. Locked clocks count as throttled by a setting. */
#define THROTTLES_FORCED                                                                  \
	(1U << THROTTLE(POWER_CAP) | 1U << THROTTLE(HEAT) | 1U << THROTTLE(POWER_BRAKE) | \
	 1U << THROTTLE(HARDWARE))

/* Follows "throttled". */
static inline const char *throttle_cause(Acu__Throttle throttle)
{
	static const char *const causes[THROTTLE_COUNT] = {
		[THROTTLE(POWER_CAP)] = "by the power cap",
		[THROTTLE(HEAT)] = "by heat",
		[THROTTLE(POWER_BRAKE)] = "by the power brake",
		[THROTTLE(HARDWARE)] = "by the hardware",
		[THROTTLE(CLOCK_SETTING)] = "by a clock setting",
		[THROTTLE(OTHER)] = "for another reason",
	};

	return causes[throttle];
}
