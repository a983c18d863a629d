/*
 * The counters of a live session. acud samples only counts, which can be shared out among launches.
 * Rates and shares of a peak follow from those, from the launch's duration and from steady values.
 */
#pragma once

#include "daemon/backends/backend.h"

/* The row of a launch has a value for each of these names. */
struct live_columns {
	/* The counts, of which the first is the compute units' activity; then the steady values. */
	GPtrArray *names;
	size_t counts;
};

/* What is known of one launch, or of one sample. */
struct live_reading {
	const double *row;
	double duration_ns;
	/* 0 for a sample. */
	double warps;
	/* The share of its time in samples that held no other work. NaN if no burst held it. */
	double resolution_pct;
	/* The launches that an estimate rests on; 0 if the row is its own. */
	unsigned estimated_from;
};

struct counter_source *live_counters_open(const struct backend_setup *usable,
					  const Acu__DeviceReport *device, GError **error);

/* Both after planning. The second gives one value for each planned name; `row` may be NULL. */
const struct live_columns *live_counters_columns(const struct counter_source *source);
void live_counters_evaluate(const struct counter_source *source, const struct live_reading *reading,
			    double *values);
