/* What a session is to do, once the command line is checked. */
#pragma once

#include "client/cli/streams.h"
#include "client/run/top_metrics.h"
#include "client/sections/selection.h"

/* With --top, two sessions share their files. */
struct session_plan {
	const struct options *options;
	Acu__Settings *settings;
	/* These two are NULL for a trace. */
	const struct section_library *library;
	const struct selection *selection;
	struct streams *streams;
	/* The first session claims it and the streams, and each empties it. */
	struct output_file *report;
	/* Another session follows, whose results are the ones to show. */
	bool is_preliminary;
	/* Only under --top. */
	struct top_metrics *top_metrics;
	/* Set if acu runs no program, but holds the session of one host for another acu. */
	const Acu__HostPlan *served;
	/* When --timeout ends the program, or 0. */
	int64_t deadline_ns;
};
