/* How a metric of one kernel differs between two reports. */
#pragma once

#include "client/format/format.h"
#include "client/output/diff/compared_report.h"

struct change {
	const char *name;
	/* The means, or why there is none. */
	struct metric_value values[REPORT_COUNT];
	/* The launches behind each mean. */
	uint64_t counts[REPORT_COUNT];
	/* B less A. Both are NAN if a value is absent or the units differ. */
	double difference;
	/* Of A's magnitude; infinite for a step away from 0. */
	double percent;
};

/* `name` may be LAUNCHES_METRIC or TIME_METRIC. */
struct change change_of(const struct pair *pair, const char *name);

/* Of the time that sums take. */
struct change change_of_time(const struct pair *pair);

/* Of a launch's wasted accesses. */
struct change change_of_waste(const struct compared_report reports[REPORT_COUNT],
			      const struct pair *pair, enum waste waste);

/* Of a part of a trace's time, or of all its steady work for TIME_PART_COUNT. */
struct change change_of_part(const struct compared_report reports[REPORT_COUNT],
			     enum time_part part);

/* Whether a pair has two different values for `name`, which may be LAUNCHES_METRIC. */
bool change_is_in_any(const GArray *pairs, const char *name);

/* The sum of all durations. It has no difference unless the reports have the same launches. */
struct change change_of_total(const struct compared_report reports[REPORT_COUNT],
			      const GArray *pairs);

/* The sum of the mean durations, each taken as often as both reports have timed the kernel. */
struct change change_of_matched(const GArray *pairs);

/* Of struct change, for g_array_unref(): every metric that either report has for the kernel. */
GArray *change_list(const struct pair *pair);

/* B's unit, or else A's. */
const char *change_unit(const struct change *change);

/* Both return `text`. It is "n/a" for an absent value, and "+5.20%", "from 0" or "" for a change.
 */
char *change_format_value(const struct change *change, int which, char text[FORMATTED_BYTES]);
char *change_format_percent(const struct change *change, char text[FORMATTED_BYTES]);
