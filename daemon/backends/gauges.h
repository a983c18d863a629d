/* What a device tells of its own state at one moment. proto/trace.proto gives the units. */
#pragma once

#include <stdbool.h>

#include "trace.pb-c.h"

#define GAUGE_COUNT (ACU__GAUGE__GAUGE_LINK_RECEIVED + 1)
#define GAUGE(NAME) ACU__GAUGE__GAUGE_##NAME

/* The least pause between two readings. NVML renews the counters behind its means no sooner. */
#define GAUGE_PAUSE_MS 100

struct gauge_reading {
	/* NaN if absent. */
	double value;
	/* Why, as a clause that lasts. NULL too for a mean that lacks only an earlier reading. */
	const char *absence;
	/* Since the reading before. */
	bool is_mean;
};
