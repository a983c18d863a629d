#include "daemon/backends/cupti/busy_time.h"

#include <math.h>

enum {
	BUSY_CYCLES,
	ALL_CYCLES
};

const char *const busy_counters[BUSY_COUNTER_COUNT] = {
	[BUSY_CYCLES] = "gr__cycles_active.sum",
	[ALL_CYCLES] = "gr__cycles_elapsed.sum",
};

static bool has_any(const char *text, const char *const *parts)
{
	while (*parts && !strstr(text, *parts))
		parts++;
	return *parts != NULL;
}

/* The power of the elapsed time in a value. */
static int time_exponent(const char *name)
{
	const char *suffix = cupti_suffix_of(name);
	bool counts_time = strstr(name, "__cycles_elapsed.") || strstr(name, "__time_duration.");

	if (strstr(suffix, ".peak_sustained"))
		counts_time = strstr(suffix, ".peak_sustained_elapsed") != NULL;
	return counts_time -
	       has_any(suffix, (const char *[]){ ".pct_of_peak_sustained_elapsed",
						 ".per_cycle_elapsed", ".per_second", NULL });
}

bool busy_time_scales(const char *name)
{
	return time_exponent(name) != 0;
}

bool busy_time_spoils(const char *name)
{
	return has_any(name, (const char *[]){ "idle", "inactive", "_frame", "_region",
					       "__time_start", "__time_end", "_measured_", NULL });
}

bool busy_time_evaluate(const struct cupti_host *host, const struct counter_data *data,
			size_t range, const char *const *names, size_t count, double *values)
{
	double cycles[BUSY_COUNTER_COUNT];

	if (!cupti_host_evaluate(host, data, range, busy_counters, BUSY_COUNTER_COUNT, cycles) ||
	    !cupti_host_evaluate(host, data, range, names, count, values))
		return false;

	double share = cycles[BUSY_CYCLES] > 0 ? cycles[BUSY_CYCLES] / cycles[ALL_CYCLES] : NAN;
	for (size_t i = 0; i < count; i++) {
		double value = values[i] * pow(share, time_exponent(names[i]));

		values[i] = isfinite(value) ? value : NAN;
	}
	return true;
}
