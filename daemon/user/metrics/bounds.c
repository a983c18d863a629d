#include "daemon/user/metrics/bounds.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

/* Of the maximum: a percentage that is this far over it is still printed as 100.00. */
#define ROUNDING 5e-5

/* The busiest unit's count is divided by the mean unit's cycles, so it can pass the peak. */
static bool is_of_busiest_unit(const char *name)
{
	return strstr(name, ".max.");
}

const char *bounds_maximum_of(const char *name)
{
	if (strstr(name, ".pct_of_peak_"))
		return is_of_busiest_unit(name) ? NULL : "100";
	/* Other names in .pct are a hundred times a ratio that has no limit, such as a latency. */
	if (!strstr(name, "_hit_rate.") && !strstr(name, "_per_warp_active."))
		return NULL;
	return g_str_has_suffix(name, ".pct")     ? "100"
	       : g_str_has_suffix(name, ".ratio") ? "1"
						  : NULL;
}

char *bounds_peak_of(const char *name)
{
	const char *rate = strstr(name, ".per_cycle_");

	return rate && !is_of_busiest_unit(name)
		       ? g_strdup_printf("%.*s.peak_sustained", (int)(rate - name), name)
		       : NULL;
}

double bounds_apply(double value, double maximum)
{
	double bounded = CLAMP(value, 0, maximum);

	return fabs(value - bounded) <= ROUNDING * maximum ? bounded : NAN;
}
