#include "client/report/clock_summary.h"

#include <glib.h>
#include <math.h>

static void explain(struct gauge_span *span, const char *absence)
{
	if (!*absence)
		return;
	g_free(span->absence);
	span->absence = g_strdup(absence);
}

static void widen(struct gauge_span *span, const Acu__GaugeSeries *series)
{
	explain(span, series->absence);
	for (size_t i = 0; i < series->n_values; i++) {
		double value = series->values[i];

		if (!isfinite(value))
			continue;
		span->least = span->count ? MIN(span->least, value) : value;
		span->greatest = span->count ? MAX(span->greatest, value) : value;
		span->count++;
	}
}

static void count_throttles(struct clock_summary *summary, const Acu__GaugeSeries *series)
{
	for (size_t i = 0; i < series->n_values; i++) {
		double value = series->values[i];
		unsigned reasons = isfinite(value) ? (unsigned)CLAMP(value, 0, UINT16_MAX) : 0;

		for (unsigned throttle = 0; throttle < THROTTLE_COUNT; throttle++)
			summary->throttled_counts[throttle] += reasons >> throttle & 1;
	}
}

void clock_summary_add(struct clock_summary *summary, const Acu__Telemetry *samples)
{
	explain(&summary->core_mhz, samples->absence);
	explain(&summary->memory_mhz, samples->absence);
	explain(&summary->throttles, samples->absence);
	for (size_t i = 0; i < samples->n_series; i++) {
		const Acu__GaugeSeries *series = samples->series[i];

		if (series->gauge == ACU__GAUGE__GAUGE_CORE_MHZ) {
			widen(&summary->core_mhz, series);
		} else if (series->gauge == ACU__GAUGE__GAUGE_MEMORY_MHZ) {
			widen(&summary->memory_mhz, series);
		} else if (series->gauge == ACU__GAUGE__GAUGE_THROTTLES) {
			widen(&summary->throttles, series);
			count_throttles(summary, series);
		}
	}
}

void clock_summary_finish(struct clock_summary *summary)
{
	g_free(summary->core_mhz.absence);
	g_free(summary->memory_mhz.absence);
	g_free(summary->throttles.absence);
}

bool clock_summary_was_forced_down(const struct clock_summary *summary)
{
	for (unsigned throttle = 0; throttle < THROTTLE_COUNT; throttle++)
		if (THROTTLES_FORCED >> throttle & 1 && summary->throttled_counts[throttle])
			return true;
	return false;
}
