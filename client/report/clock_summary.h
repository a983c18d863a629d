/* What a device's clocks did during a session, from its Telemetry records. */
#pragma once

#include <stdbool.h>

#include "proto/support/throttle.h"

struct gauge_span {
	/* Of readings. Without any, the other numbers mean nothing. */
	uint64_t count;
	double least;
	double greatest;
	/* The last reason that a reading was missing, or NULL. */
	char *absence;
};

struct clock_summary {
	struct gauge_span core_mhz;
	struct gauge_span memory_mhz;
	struct gauge_span throttles;
	/* Of the readings of `throttles`, those at which each held. */
	uint64_t throttled_counts[THROTTLE_COUNT];
};

/* A summary starts as zeros. */
void clock_summary_add(struct clock_summary *summary, const Acu__Telemetry *samples);
void clock_summary_finish(struct clock_summary *summary);

/* By power, heat or the hardware, and not by a setting. */
bool clock_summary_was_forced_down(const struct clock_summary *summary);
