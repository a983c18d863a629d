/* Which source passes a device gets in a session. */
#pragma once

#include "daemon/user/devices/route.h"

struct source_offer {
	/* If false, its launches have no source counters, and need no reason. */
	bool is_made;
	/* NULL where the pass is planned. These last. */
	const char *why_no_counts;
	const char *why_no_samples;
};

/* `settings` may be NULL. `why_no_counters` is NULL if the route is open. */
struct source_offer source_offer_make(const struct route_question *route,
				      const Acu__Settings *settings, const char *why_no_counters);

bool source_offer_counts(const struct source_offer *offer);
bool source_offer_samples(const struct source_offer *offer);
