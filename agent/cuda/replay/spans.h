/*
 * Replays a window one launch at a time, on the private stream. A pass counts a span of
 * neighbouring launches, after the work that comes before it has run uncounted.
 *
 * One replay only times the launches. Repeats get the fast counters. Only those whose
 * fingerprint is new get all counters, and only the first few of each kernel and shape get the
 * source passes.
 */
#pragma once

#include "agent/cuda/replay/measurement.h"

struct spans_request {
	/* Launches from this place on are left alone. */
	size_t launch_end;
	/* How long all the work took in the program's own run, at most. */
	int64_t expected_ns;
	bool are_nodes;
};

/* Returns why launches may lack their source counters. The log must be staged. */
enum reason spans_replay(struct measurement *measurement, struct spans_request request);
