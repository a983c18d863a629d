/*
 * Samples and user ranges cover idle time around a launch. Values that depend on the elapsed time
 * are then scaled to the time in which the GPU was busy.
 */
#pragma once

#include "daemon/backends/cupti/cupti_host.h"

#define BUSY_COUNTER_COUNT 2

/* The plan must have them. */
extern const char *const busy_counters[BUSY_COUNTER_COUNT];

bool busy_time_scales(const char *name);

/* No scaling takes the idle time out of such a counter. */
bool busy_time_spoils(const char *name);

/* As cupti_host_evaluate(), with NaN for what is not finite. */
bool busy_time_evaluate(const struct cupti_host *host, const struct counter_data *data,
			size_t range, const char *const *names, size_t count, double *values);
