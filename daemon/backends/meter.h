/* Reads one device's gauges again and again on a thread of its own, as a getter can block. */
#pragma once

#include "daemon/backends/backend.h"

struct meter_reading {
	/* Since 1970. */
	int64_t time_ns;
	struct gauge_reading gauges[GAUGE_COUNT];
	struct device_memory memory;
};

struct clock_change {
	int64_t time_ns;
	double mhz;
};

enum meter_scope {
	METER_ALL,
	/* Those, and each change of the core clock between two readings. */
	METER_TRACE,
	/* The clocks and their throttles. All else is NaN, without a reason. */
	METER_CLOCKS,
};

/* With `needs_user` it reads nothing until the driver lists one of its users on the device. */
struct meter *meter_start(enum meter_scope scope, const struct backend *backend, const char *uuid,
			  pid_t user, bool needs_user, unsigned pause_ms);
void meter_add_user(struct meter *meter, pid_t pid);

/* Of struct meter_reading, for g_array_unref(): those since the last call. */
GArray *meter_take(struct meter *meter);
/* Likewise, of struct clock_change. */
GArray *meter_take_clock_changes(struct meter *meter);

/* The thread ends after the reading that it is taking, or its first. */
void meter_ask_to_stop(struct meter *meter);

/*
 * Waits for that, at most until this g_get_monotonic_time(). Returns why there has not been a
 * single reading, or NULL.
 */
const char *meter_await(struct meter *meter, int64_t deadline_us);

/* Does not wait: a thread that is stuck in the driver frees the meter when it returns. */
void meter_destroy(struct meter *meter);
