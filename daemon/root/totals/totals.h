/* One card's counters since acud started. They only grow, and only in coarse steps. */
#pragma once

#include <glib.h>

#include "monitoring.pb-c.h"

struct totals {
	/* Of Acu__CounterTotal. */
	GPtrArray *shown;
	/* By name: what has been read but not yet shown. */
	GHashTable *withheld;
};

void totals_init(struct totals *totals);
void totals_finish(struct totals *totals);

/*
 * One value for each name. One that is no count is left out, with its time. A step under a second
 * stays back: a user can cut a reading short by asking for the lease.
 */
void totals_add(struct totals *totals, char **names, const double *values, double seconds);
