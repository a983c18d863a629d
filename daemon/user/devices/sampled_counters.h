/* The device route as a counter source: its passes are lists of names for the sampler. */
#pragma once

#include "daemon/user/devices/platform.h"

struct counter_source *sampled_counters_open(const struct backend_setup *usable,
					     const Acu__DeviceReport *device, GError **error);

/* Before the plan, for series: each pass starts with this name, which must last, and has no guard.
 */
void sampled_counters_lead_with(struct counter_source *source, const char *name);

/* The names of a planned pass. */
const GPtrArray *sampled_counters_pass(const struct counter_source *source, unsigned pass);

/* Adds the sampler's values of a pass to counter data. False if they are not whole launches. */
bool sampled_counters_append(const struct counter_source *source, GByteArray *data, unsigned pass,
			     const double *values, size_t count);
