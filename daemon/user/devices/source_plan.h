/* Which source passes a device gets in a session. */
#pragma once

#include "daemon/user/devices/route.h"

struct source_plan {
	/* If false, its launches have no source counters, and need no reason. */
	bool is_made;
	/* NULL where the pass is planned. These last. */
	const char *why_no_counts;
	const char *why_no_warp_samples;
};

/* `settings` may be NULL. `why_no_counters` is NULL if the route is open. */
struct source_plan source_plan_make(const struct route_question *route,
				    const Acu__Settings *settings, const char *why_no_counters);

bool source_plan_counts(const struct source_plan *plan);
bool source_plan_samples_warps(const struct source_plan *plan);
